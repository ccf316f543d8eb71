SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA espalier;


CREATE SCHEMA espalier_memory;


CREATE SCHEMA espalier_queue;


CREATE TYPE espalier_queue.job_state AS ENUM (
    'created',
    'retry',
    'active',
    'completed',
    'cancelled',
    'failed'
);


CREATE FUNCTION espalier_queue.create_queue(queue_name text, options jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    DECLARE
      tablename varchar := CASE WHEN options->>'partition' = 'true'
                            THEN 'j' || encode(sha224(queue_name::bytea), 'hex')
                            ELSE 'job_common'
                            END;
      queue_created_on timestamptz;
    BEGIN

      WITH q as (
        INSERT INTO espalier_queue.queue (
          name,
          policy,
          retry_limit,
          retry_delay,
          retry_backoff,
          retry_delay_max,
          expire_seconds,
          retention_seconds,
          deletion_seconds,
          warning_queued,
          dead_letter,
          partition,
          table_name,
          heartbeat_seconds,
          notify,
          created_on,
          updated_on
        )
        VALUES (
          queue_name,
          options->>'policy',
          COALESCE((options->>'retryLimit')::int, 2),
          COALESCE((options->>'retryDelay')::int, 0),
          COALESCE((options->>'retryBackoff')::bool, false),
          (options->>'retryDelayMax')::int,
          COALESCE((options->>'expireInSeconds')::int, 900),
          COALESCE((options->>'retentionSeconds')::int, 1209600),
          COALESCE((options->>'deleteAfterSeconds')::int, 604800),
          COALESCE((options->>'warningQueueSize')::int, 0),
          options->>'deadLetter',
          COALESCE((options->>'partition')::bool, false),
          tablename,
          (options->>'heartbeatSeconds')::int,
          COALESCE((options->>'notify')::bool, false),
          espalier_queue.job_now(),
          espalier_queue.job_now()
        )
        ON CONFLICT DO NOTHING
        RETURNING created_on
      )
      SELECT created_on into queue_created_on from q;

      IF queue_created_on IS NULL OR options->>'partition' IS DISTINCT FROM 'true' THEN
        RETURN;
      END IF;

      EXECUTE format('CREATE TABLE espalier_queue.%I (LIKE espalier_queue.job INCLUDING DEFAULTS)', tablename);

      EXECUTE espalier_queue.job_table_format($cmd$ALTER TABLE espalier_queue.job ADD PRIMARY KEY (name, id)$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$ALTER TABLE espalier_queue.job ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES espalier_queue.queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$ALTER TABLE espalier_queue.job ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES espalier_queue.queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);

      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i11 ON espalier_queue.job (name, priority DESC, created_on, start_after) WHERE state < 'active' AND NOT blocked$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i4 ON espalier_queue.job (name, singleton_on, COALESCE(singleton_key, '')) WHERE state <> 'cancelled' AND singleton_on IS NOT NULL$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i7 ON espalier_queue.job (name, group_id) WHERE state = 'active' AND group_id IS NOT NULL$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i9 ON espalier_queue.job (name, id) WHERE blocking AND state = 'completed'$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i12 ON espalier_queue.job (source_root_id) WHERE source_root_id IS NOT NULL$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i13 ON espalier_queue.job (name, singleton_key) WHERE state = 'created' AND upsert_by_key$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i14 ON espalier_queue.job (name, state, blocked, start_after) WHERE state IN ('created', 'retry', 'active', 'failed')$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i15 ON espalier_queue.job (name, created_on)$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i16 ON espalier_queue.job (name, completed_on) WHERE completed_on IS NOT NULL$cmd$, tablename);
      EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i17 ON espalier_queue.job (name, singleton_key, created_on) WHERE state < 'active' AND singleton_key IS NOT NULL$cmd$, tablename);

      IF options->>'policy' = 'short' THEN
        EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i1 ON espalier_queue.job (name, COALESCE(singleton_key, '')) WHERE state = 'created' AND policy = 'short'$cmd$, tablename);
      ELSIF options->>'policy' = 'singleton' THEN
        EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i2 ON espalier_queue.job (name, COALESCE(singleton_key, '')) WHERE state = 'active' AND policy = 'singleton'$cmd$, tablename);
      ELSIF options->>'policy' = 'stately' THEN
        EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i3 ON espalier_queue.job (name, state, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'stately'$cmd$, tablename);
      ELSIF options->>'policy' = 'exclusive' THEN
        EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i6 ON espalier_queue.job (name, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'exclusive'$cmd$, tablename);
      ELSIF options->>'policy' = 'key_strict_fifo' THEN
        EXECUTE espalier_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i8 ON espalier_queue.job (name, singleton_key) WHERE state IN ('active', 'retry', 'failed') AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE espalier_queue.job_table_format($cmd$CREATE INDEX job_i10 ON espalier_queue.job (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE state < 'active' AND NOT blocked AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE espalier_queue.job_table_format($cmd$ALTER TABLE espalier_queue.job ADD CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK (NOT (policy = 'key_strict_fifo' AND singleton_key IS NULL))$cmd$, tablename);
      END IF;

      EXECUTE format('ALTER TABLE espalier_queue.%I ADD CONSTRAINT cjc CHECK (name=%L)', tablename, queue_name);
      EXECUTE format('ALTER TABLE espalier_queue.job ATTACH PARTITION espalier_queue.%I FOR VALUES IN (%L)', tablename, queue_name);
    END;
    $_$;


CREATE FUNCTION espalier_queue.delete_queue(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      v_table varchar;
      v_partition bool;
    BEGIN
      
      SELECT table_name, partition
      FROM espalier_queue.queue
      WHERE name = queue_name
      INTO v_table, v_partition;

      IF v_partition THEN
        EXECUTE format('DROP TABLE IF EXISTS espalier_queue.%I', v_table);
      ELSE
        EXECUTE format('DELETE FROM espalier_queue.%I WHERE name = %L', v_table, queue_name);
      END IF;
    
      DELETE FROM espalier_queue.queue WHERE name = queue_name;
    END;
    $$;


CREATE FUNCTION espalier_queue.job_now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
      SELECT pg_catalog.now();
    $$;


CREATE FUNCTION espalier_queue.job_table_format(command text, table_name text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
      SELECT format(
        regexp_replace(
          regexp_replace(command, '\.job\y', '.%1$I', 'g'),
          '\yjob_i(\d+)', '%1$s_i\1', 'g'
        ),
        table_name
      );
    $_$;


CREATE FUNCTION espalier_queue.job_table_run(command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      tbl RECORD;
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM espalier_queue.queue WHERE name = queue_name;
      END IF;

      IF tbl_name IS NOT NULL THEN
        EXECUTE espalier_queue.job_table_format(command, tbl_name);
        RETURN;
      END IF;

      EXECUTE espalier_queue.job_table_format(command, 'job_common');

      FOR tbl IN SELECT table_name FROM espalier_queue.queue WHERE partition = true
      LOOP
        EXECUTE espalier_queue.job_table_format(command, tbl.table_name);
      END LOOP;
    END;
    $$;


CREATE FUNCTION espalier_queue.job_table_run_async(command_name text, version integer, command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM espalier_queue.queue WHERE name = queue_name;
      END IF;

      IF tbl_name IS NOT NULL THEN
        INSERT INTO espalier_queue.bam (name, version, status, queue, table_name, command)
        VALUES (
          command_name,
          version,
          'pending',
          queue_name,
          tbl_name,
          espalier_queue.job_table_format(command, tbl_name)
        );
        RETURN;
      END IF;

      INSERT INTO espalier_queue.bam (name, version, status, queue, table_name, command)
      SELECT
        command_name,
        version,
        'pending',
        NULL,
        'job_common',
        espalier_queue.job_table_format(command, 'job_common')
      UNION ALL
      SELECT
        command_name,
        version,
        'pending',
        queue.name,
        queue.table_name,
        espalier_queue.job_table_format(command, queue.table_name)
      FROM espalier_queue.queue
      WHERE partition = true;
    END;
    $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE espalier.cache (
    key text NOT NULL,
    value text NOT NULL
);


CREATE TABLE espalier.events (
    run integer NOT NULL,
    seq integer NOT NULL,
    epoch integer NOT NULL,
    at bigint NOT NULL,
    body text NOT NULL
);


CREATE TABLE espalier.format (
    version integer NOT NULL
);


CREATE TABLE espalier.inbox (
    number bigint NOT NULL,
    run integer NOT NULL,
    subject text NOT NULL,
    message text NOT NULL
);


ALTER TABLE espalier.inbox ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier.inbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier.outbox (
    number bigint NOT NULL,
    run_id text NOT NULL,
    parcel text NOT NULL
);


ALTER TABLE espalier.outbox ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier.outbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier.runs (
    number integer NOT NULL,
    id text NOT NULL,
    started_at bigint NOT NULL,
    status text DEFAULT 'running'::text NOT NULL,
    epoch integer DEFAULT 1 NOT NULL,
    cancel_requested boolean DEFAULT false NOT NULL,
    spend text,
    job uuid,
    delivery integer DEFAULT 0 NOT NULL,
    worker text
);


ALTER TABLE espalier.runs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier.runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.copied (
    hash text NOT NULL COLLATE pg_catalog."C"
);


CREATE TABLE espalier_memory.format (
    format integer NOT NULL
);


CREATE TABLE espalier_memory.history (
    version bigint NOT NULL,
    "time" bigint NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL,
    id text NOT NULL,
    tags text NOT NULL,
    metadata text NOT NULL,
    text text NOT NULL
);


ALTER TABLE espalier_memory.history ALTER COLUMN version ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.history_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.memories (
    key bigint NOT NULL,
    scope bigint NOT NULL,
    "time" bigint NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    thread text COLLATE pg_catalog."C",
    run text,
    fingerprint text NOT NULL,
    id text NOT NULL,
    metadata text NOT NULL,
    terms text NOT NULL,
    text text NOT NULL
);


ALTER TABLE espalier_memory.memories ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.memories_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.postings (
    number bigint NOT NULL,
    key bigint NOT NULL
);


CREATE TABLE espalier_memory.primers (
    address text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    tags text NOT NULL,
    text text NOT NULL
);


CREATE TABLE espalier_memory.scopes (
    scope bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL COLLATE pg_catalog."C",
    tags text NOT NULL,
    memories bigint NOT NULL,
    length bigint NOT NULL
);


ALTER TABLE espalier_memory.scopes ALTER COLUMN scope ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.scopes_scope_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.terms (
    number bigint NOT NULL,
    scope bigint NOT NULL,
    memories bigint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');


ALTER TABLE espalier_memory.terms ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.terms_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.vectors (
    key bigint NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    vector real[] NOT NULL
);
ALTER TABLE ONLY espalier_memory.vectors ALTER COLUMN vector SET STORAGE EXTERNAL;


CREATE TABLE espalier_queue.bam (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    queue text,
    table_name text NOT NULL,
    command text NOT NULL,
    error text,
    created_on timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone
);


CREATE TABLE espalier_queue.instance (
    id uuid NOT NULL,
    name text,
    host text NOT NULL,
    pid integer NOT NULL,
    version text NOT NULL,
    node_version text NOT NULL,
    application_name text,
    heartbeat_seconds integer NOT NULL,
    supervise boolean NOT NULL,
    schedule boolean NOT NULL,
    migrate boolean NOT NULL,
    persist_queue_stats boolean NOT NULL,
    persist_warnings boolean NOT NULL,
    pool_max integer,
    pool_total integer,
    pool_idle integer,
    pool_waiting integer,
    workers jsonb DEFAULT '[]'::jsonb NOT NULL,
    metrics jsonb,
    config jsonb DEFAULT '{}'::jsonb NOT NULL,
    crash_restarts integer DEFAULT 0 NOT NULL,
    crash_restarts_since timestamp with time zone,
    started_on timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat_on timestamp with time zone DEFAULT now() NOT NULL,
    stopped_on timestamp with time zone
);


CREATE TABLE espalier_queue.job (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    data jsonb,
    state espalier_queue.job_state DEFAULT 'created'::espalier_queue.job_state NOT NULL,
    retry_limit integer DEFAULT 2 NOT NULL,
    retry_count integer DEFAULT 0 NOT NULL,
    retry_delay integer DEFAULT 0 NOT NULL,
    retry_backoff boolean DEFAULT false NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 NOT NULL,
    deletion_seconds integer DEFAULT 604800 NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false NOT NULL,
    blocking boolean DEFAULT false NOT NULL,
    pending_dependencies integer DEFAULT 0 NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean
)
PARTITION BY LIST (name);


CREATE TABLE espalier_queue.job_common (
    id uuid DEFAULT gen_random_uuid() CONSTRAINT job_id_not_null NOT NULL,
    name text CONSTRAINT job_name_not_null NOT NULL,
    priority integer DEFAULT 0 CONSTRAINT job_priority_not_null NOT NULL,
    data jsonb,
    state espalier_queue.job_state DEFAULT 'created'::espalier_queue.job_state CONSTRAINT job_state_not_null NOT NULL,
    retry_limit integer DEFAULT 2 CONSTRAINT job_retry_limit_not_null NOT NULL,
    retry_count integer DEFAULT 0 CONSTRAINT job_retry_count_not_null NOT NULL,
    retry_delay integer DEFAULT 0 CONSTRAINT job_retry_delay_not_null NOT NULL,
    retry_backoff boolean DEFAULT false CONSTRAINT job_retry_backoff_not_null NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 CONSTRAINT job_expire_seconds_not_null NOT NULL,
    deletion_seconds integer DEFAULT 604800 CONSTRAINT job_deletion_seconds_not_null NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() CONSTRAINT job_start_after_not_null NOT NULL,
    created_on timestamp with time zone DEFAULT now() CONSTRAINT job_created_on_not_null NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) CONSTRAINT job_keep_until_not_null NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false CONSTRAINT job_blocked_not_null NOT NULL,
    blocking boolean DEFAULT false CONSTRAINT job_blocking_not_null NOT NULL,
    pending_dependencies integer DEFAULT 0 CONSTRAINT job_pending_dependencies_not_null NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean,
    CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK ((NOT ((policy = 'key_strict_fifo'::text) AND (singleton_key IS NULL))))
);


CREATE TABLE espalier_queue.job_dependency (
    child_name text NOT NULL,
    child_id uuid NOT NULL,
    parent_name text NOT NULL,
    parent_id uuid NOT NULL
);


CREATE TABLE espalier_queue.queue (
    name text NOT NULL,
    policy text NOT NULL,
    retry_limit integer NOT NULL,
    retry_delay integer NOT NULL,
    retry_backoff boolean NOT NULL,
    retry_delay_max integer,
    expire_seconds integer NOT NULL,
    retention_seconds integer NOT NULL,
    deletion_seconds integer NOT NULL,
    dead_letter text,
    partition boolean NOT NULL,
    table_name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    blocked_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    warning_queued integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    retained_count integer,
    retained_on timestamp with time zone,
    created_delta integer DEFAULT 0 NOT NULL,
    completed_delta integer DEFAULT 0 NOT NULL,
    failed_delta integer DEFAULT 0 NOT NULL,
    delta_on timestamp with time zone,
    delta_seconds integer,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    ready_history integer[] DEFAULT '{}'::integer[] NOT NULL,
    heartbeat_seconds integer,
    notify boolean DEFAULT false NOT NULL,
    paused_on timestamp with time zone,
    singletons_active text[],
    monitor_claim_on timestamp with time zone,
    monitor_on timestamp with time zone,
    maintain_on timestamp with time zone,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT queue_check CHECK ((dead_letter IS DISTINCT FROM name))
);


CREATE TABLE espalier_queue.queue_stats (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
)
PARTITION BY RANGE (captured_on);


CREATE TABLE espalier_queue.queue_stats_20270101 (
    id uuid DEFAULT gen_random_uuid() CONSTRAINT queue_stats_id_not_null NOT NULL,
    name text CONSTRAINT queue_stats_name_not_null NOT NULL,
    deferred_count integer DEFAULT 0 CONSTRAINT queue_stats_deferred_count_not_null NOT NULL,
    queued_count integer DEFAULT 0 CONSTRAINT queue_stats_queued_count_not_null NOT NULL,
    ready_count integer DEFAULT 0 CONSTRAINT queue_stats_ready_count_not_null NOT NULL,
    active_count integer DEFAULT 0 CONSTRAINT queue_stats_active_count_not_null NOT NULL,
    failed_count integer DEFAULT 0 CONSTRAINT queue_stats_failed_count_not_null NOT NULL,
    total_count integer DEFAULT 0 CONSTRAINT queue_stats_total_count_not_null NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() CONSTRAINT queue_stats_captured_on_not_null NOT NULL
);


CREATE TABLE espalier_queue.queue_stats_20270102 (
    id uuid DEFAULT gen_random_uuid() CONSTRAINT queue_stats_id_not_null NOT NULL,
    name text CONSTRAINT queue_stats_name_not_null NOT NULL,
    deferred_count integer DEFAULT 0 CONSTRAINT queue_stats_deferred_count_not_null NOT NULL,
    queued_count integer DEFAULT 0 CONSTRAINT queue_stats_queued_count_not_null NOT NULL,
    ready_count integer DEFAULT 0 CONSTRAINT queue_stats_ready_count_not_null NOT NULL,
    active_count integer DEFAULT 0 CONSTRAINT queue_stats_active_count_not_null NOT NULL,
    failed_count integer DEFAULT 0 CONSTRAINT queue_stats_failed_count_not_null NOT NULL,
    total_count integer DEFAULT 0 CONSTRAINT queue_stats_total_count_not_null NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() CONSTRAINT queue_stats_captured_on_not_null NOT NULL
);


CREATE TABLE espalier_queue.schedule (
    name text NOT NULL,
    key text DEFAULT ''::text NOT NULL,
    kind text DEFAULT 'cron'::text NOT NULL,
    cron text NOT NULL,
    timezone text DEFAULT 'UTC'::text,
    data jsonb,
    options jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    last_job_id uuid,
    sent_on timestamp with time zone,
    CONSTRAINT schedule_kind_check CHECK ((kind = ANY (ARRAY['cron'::text, 'rrule'::text])))
);


CREATE TABLE espalier_queue.subscription (
    event text NOT NULL,
    name text NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE espalier_queue.version (
    version integer NOT NULL,
    cron_on timestamp with time zone,
    bam_on timestamp with time zone,
    flow_on timestamp with time zone,
    reindex_on timestamp with time zone,
    monitor_backoff_on timestamp with time zone
);


CREATE TABLE espalier_queue.warning (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    type text NOT NULL,
    message text NOT NULL,
    data jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL
);


ALTER TABLE ONLY espalier_queue.job ATTACH PARTITION espalier_queue.job_common DEFAULT;


ALTER TABLE ONLY espalier_queue.queue_stats ATTACH PARTITION espalier_queue.queue_stats_20270101 FOR VALUES FROM ('2027-01-01 00:00:00+00') TO ('2027-01-02 00:00:00+00');


ALTER TABLE ONLY espalier_queue.queue_stats ATTACH PARTITION espalier_queue.queue_stats_20270102 FOR VALUES FROM ('2027-01-02 00:00:00+00') TO ('2027-01-03 00:00:00+00');


INSERT INTO espalier.events VALUES
	(1, 1, 1, 1798841969043, '{"type":"run.started","workflow":"greet","input":{},"cwd":"/team/user/clone","maxConcurrency":4,"explicitConcurrency":false,"processTag":"73166755-812b-4749-89c4-2f8593ec2448","launch":{"kind":"file","file":"flow.tsx","sha256":"6154436d94454c7ed426c9dae2a063623ba0c4e2d0bbe3ef497bd0c09b6b645b"},"detached":{"folder":"","code":"17aa3006692818f984051c385727ae0e8ebfb740"}}'),
	(1, 2, 1, 1798841969043, '{"idle":true,"type":"workspace.created","snapshot":{"commit":"17aa3006692818f984051c385727ae0e8ebfb740","userHead":"17aa3006692818f984051c385727ae0e8ebfb740"}}'),
	(1, 3, 2, 1798841970986, '{"idle":true,"type":"run.resumed","accepted":[],"discarded":[],"processTag":"596c1858-5800-4ee4-8649-4ef5fc25f144"}'),
	(1, 4, 2, 1798841970992, '{"type":"task.started","id":"greet","iteration":0,"kind":"run","meta":{},"attempt":1}'),
	(1, 5, 2, 1798841970997, '{"type":"task.finished","id":"greet","iteration":0,"status":"succeeded","output":"Hello","fingerprint":{"inputs":{"function":"6772a2ee7169"}}}'),
	(1, 6, 2, 1798841971014, '{"type":"run.ended","status":"succeeded","output":"Hello","spend":{"inputTokens":0,"cachedInputTokens":0,"outputTokens":0,"usd":0,"unpricedCalls":0}}'),
	(2, 1, 1, 1798841971947, '{"type":"run.started","workflow":"greet","input":{},"cwd":"/team/user/clone","maxConcurrency":4,"explicitConcurrency":false,"processTag":"35ca98d6-9407-45fc-a305-404570894be4","launch":{"kind":"file","file":"flow.tsx","sha256":"6154436d94454c7ed426c9dae2a063623ba0c4e2d0bbe3ef497bd0c09b6b645b"},"detached":{"folder":"","code":"17aa3006692818f984051c385727ae0e8ebfb740"}}'),
	(2, 2, 1, 1798841971947, '{"idle":true,"type":"workspace.created","snapshot":{"commit":"17aa3006692818f984051c385727ae0e8ebfb740","userHead":"17aa3006692818f984051c385727ae0e8ebfb740"}}');


INSERT INTO espalier.format VALUES
	(1);


INSERT INTO espalier.runs OVERRIDING SYSTEM VALUE VALUES
	(1, 'ended', 1798841969043, 'succeeded', 2, false, '{"inputTokens":0,"cachedInputTokens":0,"outputTokens":0,"usd":0,"unpricedCalls":0}', NULL, 1, 'machine:25600'),
	(2, 'waiting', 1798841971947, 'running', 1, false, NULL, '8ee43b7c-8028-4976-be33-a32fe825cc47', 0, NULL);


INSERT INTO espalier_memory.format VALUES
	(1);


INSERT INTO espalier_memory.memories OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 1798841967106, 'Xd57wLeIEuS8_UDJEI_soSH74kEEWP0b', NULL, NULL, 'lqg8swW6HAVI5ZPJ', 'note-a388094c5d44fd41e780', '{"kind":"note","role":"user"}', '1 2 3 4 5 6', '"Sums are kept in cents."');


INSERT INTO espalier_memory.postings VALUES
	(1, 1),
	(2, 1),
	(3, 1),
	(4, 1),
	(5, 1),
	(6, 1);


INSERT INTO espalier_memory.scopes OVERRIDING SYSTEM VALUE VALUES
	(1, '33dQeUiQgNX4hTJp--UAUnZnocmploqG', 'shop', '[]', 1, 6);


INSERT INTO espalier_memory.terms OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 1, 'sum'),
	(2, 1, 1, 'keep'),
	(3, 1, 1, 'cent'),
	(4, 1, 1, '@01'),
	(5, 1, 1, '@2027-01'),
	(6, 1, 1, '@01-01');


INSERT INTO espalier_queue.instance VALUES
	('40dcc492-d2d2-46d6-aba2-24f6148bafeb', NULL, 'machine', 25600, '12.40.0', 'v20.20.2', 'espalier queue', 30, true, false, true, false, false, 3, 1, 1, 0, '[]', '{"cpu": null, "rss": 80912384, "cgroup": 1, "cpuLimit": 2, "heapUsed": 23586824, "heapLimit": 4345298944, "loopDelay": null, "memoryUsed": null, "memoryLimit": 25273536512, "cpuThrottled": null, "loopDelayMax": null, "loopUtilization": null}', '{"max": 3, "adapter": "pg", "backend": "postgres", "migrate": true, "reindex": true, "schedule": false, "supervise": true, "createSchema": true, "useListenNotify": false, "bamIntervalSeconds": 60, "flowIntervalSeconds": 5, "warningRetentionDays": 365, "monitorIntervalSeconds": 1, "queueStatRetentionDays": 7, "reindexIntervalSeconds": 86400, "instanceHeartbeatSeconds": 30, "superviseIntervalSeconds": 1, "queueCacheIntervalSeconds": 60, "cronMonitorIntervalSeconds": 30, "maintenanceIntervalSeconds": 86400, "clockMonitorIntervalSeconds": 600}', 0, NULL, '2027-01-01 22:19:29.903133+00', '2027-01-01 22:19:29.903133+00', '2027-01-01 22:19:31.195639+00');


INSERT INTO espalier_queue.job_common VALUES
	('754fc02a-fc12-4808-8084-018c902a644b', 'runs', 0, '{"after": 2, "runId": "ended"}', 'completed', 100000, 0, 0, false, NULL, 1209600, 86400, NULL, NULL, NULL, NULL, '2027-01-01 22:19:29.042586+00', '2027-01-01 22:19:29.042586+00', '2027-01-01 22:19:29.925238+00', '2027-01-01 22:19:31.063147+00', '2036-12-29 22:19:29.042586+00', NULL, NULL, 'standard', '2027-01-01 22:19:29.925238+00', 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	('8ee43b7c-8028-4976-be33-a32fe825cc47', 'runs', 0, '{"after": 2, "runId": "waiting"}', 'created', 100000, 0, 0, false, NULL, 1209600, 86400, NULL, NULL, NULL, NULL, '2027-01-01 22:19:31.946059+00', '2027-01-01 22:19:31.946059+00', NULL, NULL, '2036-12-29 22:19:31.946059+00', NULL, NULL, 'standard', NULL, 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO espalier_queue.queue VALUES
	('runs', 'standard', 2, 0, false, NULL, 900, 1209600, 604800, NULL, false, 'job_common', 0, 0, 0, 0, 0, 1, 0, 1, 0, '2027-01-01 22:19:20.911+00', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{0}', NULL, false, NULL, NULL, '2027-01-01 22:19:30.880218+00', '2027-01-01 22:19:30.882164+00', '2027-01-01 22:19:30.90926+00', '2027-01-01 22:19:28.457576+00', '2027-01-01 22:19:28.457576+00');


INSERT INTO espalier_queue.version VALUES
	(48, NULL, '2027-01-01 22:19:28.459744+00', '2027-01-01 22:19:29.87635+00', '2027-01-01 22:19:30.927256+00', NULL);


SELECT pg_catalog.setval('espalier.inbox_number_seq', 1, false);


SELECT pg_catalog.setval('espalier.outbox_number_seq', 1, false);


SELECT pg_catalog.setval('espalier.runs_number_seq', 2, true);


SELECT pg_catalog.setval('espalier_memory.history_version_seq', 1, false);


SELECT pg_catalog.setval('espalier_memory.memories_key_seq', 1, true);


SELECT pg_catalog.setval('espalier_memory.scopes_scope_seq', 1, true);


SELECT pg_catalog.setval('espalier_memory.terms_number_seq', 6, true);


ALTER TABLE ONLY espalier.cache
    ADD CONSTRAINT cache_pkey PRIMARY KEY (key);


ALTER TABLE ONLY espalier.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, seq);


ALTER TABLE ONLY espalier.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (run, subject);


ALTER TABLE ONLY espalier.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);


ALTER TABLE ONLY espalier.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);


ALTER TABLE ONLY espalier.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);


ALTER TABLE ONLY espalier_memory.copied
    ADD CONSTRAINT copied_pkey PRIMARY KEY (hash);


ALTER TABLE ONLY espalier_memory.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (version);


ALTER TABLE ONLY espalier_memory.memories
    ADD CONSTRAINT memories_address_key UNIQUE (address);


ALTER TABLE ONLY espalier_memory.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (key);


ALTER TABLE ONLY espalier_memory.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (number, key);


ALTER TABLE ONLY espalier_memory.primers
    ADD CONSTRAINT primers_pkey PRIMARY KEY (address);


ALTER TABLE ONLY espalier_memory.scopes
    ADD CONSTRAINT scopes_hash_key UNIQUE (hash);


ALTER TABLE ONLY espalier_memory.scopes
    ADD CONSTRAINT scopes_pkey PRIMARY KEY (scope);


ALTER TABLE ONLY espalier_memory.terms
    ADD CONSTRAINT terms_pkey PRIMARY KEY (number);


ALTER TABLE ONLY espalier_memory.terms
    ADD CONSTRAINT terms_scope_term_key UNIQUE (scope, term);


ALTER TABLE ONLY espalier_memory.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (key, model);


ALTER TABLE ONLY espalier_queue.bam
    ADD CONSTRAINT bam_pkey PRIMARY KEY (id);


ALTER TABLE ONLY espalier_queue.instance
    ADD CONSTRAINT instance_pkey PRIMARY KEY (id);


ALTER TABLE ONLY espalier_queue.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (name, id);


ALTER TABLE ONLY espalier_queue.job_common
    ADD CONSTRAINT job_common_pkey PRIMARY KEY (name, id);


ALTER TABLE ONLY espalier_queue.job_dependency
    ADD CONSTRAINT job_dependency_pkey PRIMARY KEY (child_name, child_id, parent_name, parent_id);


ALTER TABLE ONLY espalier_queue.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (name);


ALTER TABLE ONLY espalier_queue.queue_stats
    ADD CONSTRAINT queue_stats_pkey PRIMARY KEY (id, captured_on);


ALTER TABLE ONLY espalier_queue.queue_stats_20270101
    ADD CONSTRAINT queue_stats_20270101_pkey PRIMARY KEY (id, captured_on);


ALTER TABLE ONLY espalier_queue.queue_stats_20270102
    ADD CONSTRAINT queue_stats_20270102_pkey PRIMARY KEY (id, captured_on);


ALTER TABLE ONLY espalier_queue.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name, key);


ALTER TABLE ONLY espalier_queue.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (event, name);


ALTER TABLE ONLY espalier_queue.version
    ADD CONSTRAINT version_pkey PRIMARY KEY (version);


ALTER TABLE ONLY espalier_queue.warning
    ADD CONSTRAINT warning_pkey PRIMARY KEY (id);


CREATE INDEX runs_started_at_number_idx ON espalier.runs USING btree (started_at, number);


CREATE INDEX history_address_idx ON espalier_memory.history USING btree (address);


CREATE INDEX memories_scope_key_idx ON espalier_memory.memories USING btree (scope, key);


CREATE INDEX memories_thread_key_idx ON espalier_memory.memories USING btree (thread, key) WHERE (thread IS NOT NULL);


CREATE INDEX primers_bank_idx ON espalier_memory.primers USING btree (bank);


CREATE INDEX scopes_bank_idx ON espalier_memory.scopes USING btree (bank);


CREATE UNIQUE INDEX job_common_i1 ON espalier_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'created'::espalier_queue.job_state) AND (policy = 'short'::text));


CREATE INDEX job_common_i10 ON espalier_queue.job_common USING btree (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE ((state < 'active'::espalier_queue.job_state) AND (NOT blocked) AND (policy = 'key_strict_fifo'::text));


CREATE INDEX job_common_i11 ON espalier_queue.job_common USING btree (name, priority DESC, created_on, start_after) WHERE ((state < 'active'::espalier_queue.job_state) AND (NOT blocked));


CREATE INDEX job_common_i12 ON espalier_queue.job_common USING btree (source_root_id) WHERE (source_root_id IS NOT NULL);


CREATE UNIQUE INDEX job_common_i13 ON espalier_queue.job_common USING btree (name, singleton_key) WHERE ((state = 'created'::espalier_queue.job_state) AND upsert_by_key);


CREATE INDEX job_common_i14 ON espalier_queue.job_common USING btree (name, state, blocked, start_after) WHERE (state = ANY (ARRAY['created'::espalier_queue.job_state, 'retry'::espalier_queue.job_state, 'active'::espalier_queue.job_state, 'failed'::espalier_queue.job_state]));


CREATE INDEX job_common_i15 ON espalier_queue.job_common USING btree (name, created_on);


CREATE INDEX job_common_i16 ON espalier_queue.job_common USING btree (name, completed_on) WHERE (completed_on IS NOT NULL);


CREATE INDEX job_common_i17 ON espalier_queue.job_common USING btree (name, singleton_key, created_on) WHERE ((state < 'active'::espalier_queue.job_state) AND (singleton_key IS NOT NULL));


CREATE UNIQUE INDEX job_common_i2 ON espalier_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'active'::espalier_queue.job_state) AND (policy = 'singleton'::text));


CREATE UNIQUE INDEX job_common_i3 ON espalier_queue.job_common USING btree (name, state, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::espalier_queue.job_state) AND (policy = 'stately'::text));


CREATE UNIQUE INDEX job_common_i4 ON espalier_queue.job_common USING btree (name, singleton_on, COALESCE(singleton_key, ''::text)) WHERE ((state <> 'cancelled'::espalier_queue.job_state) AND (singleton_on IS NOT NULL));


CREATE UNIQUE INDEX job_common_i6 ON espalier_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::espalier_queue.job_state) AND (policy = 'exclusive'::text));


CREATE INDEX job_common_i7 ON espalier_queue.job_common USING btree (name, group_id) WHERE ((state = 'active'::espalier_queue.job_state) AND (group_id IS NOT NULL));


CREATE UNIQUE INDEX job_common_i8 ON espalier_queue.job_common USING btree (name, singleton_key) WHERE ((state = ANY (ARRAY['active'::espalier_queue.job_state, 'retry'::espalier_queue.job_state, 'failed'::espalier_queue.job_state])) AND (policy = 'key_strict_fifo'::text));


CREATE INDEX job_common_i9 ON espalier_queue.job_common USING btree (name, id) WHERE (blocking AND (state = 'completed'::espalier_queue.job_state));


CREATE INDEX job_dep_parent_idx ON espalier_queue.job_dependency USING btree (parent_name, parent_id);


CREATE INDEX queue_stats_i1 ON ONLY espalier_queue.queue_stats USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);


CREATE INDEX queue_stats_20270101_name_captured_on_deferred_count_queued_idx ON espalier_queue.queue_stats_20270101 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);


CREATE INDEX queue_stats_20270102_name_captured_on_deferred_count_queued_idx ON espalier_queue.queue_stats_20270102 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);


CREATE INDEX warning_i1 ON espalier_queue.warning USING btree (created_on DESC);


ALTER INDEX espalier_queue.job_pkey ATTACH PARTITION espalier_queue.job_common_pkey;


ALTER INDEX espalier_queue.queue_stats_i1 ATTACH PARTITION espalier_queue.queue_stats_20270101_name_captured_on_deferred_count_queued_idx;


ALTER INDEX espalier_queue.queue_stats_pkey ATTACH PARTITION espalier_queue.queue_stats_20270101_pkey;


ALTER INDEX espalier_queue.queue_stats_i1 ATTACH PARTITION espalier_queue.queue_stats_20270102_name_captured_on_deferred_count_queued_idx;


ALTER INDEX espalier_queue.queue_stats_pkey ATTACH PARTITION espalier_queue.queue_stats_20270102_pkey;


ALTER TABLE ONLY espalier_memory.vectors
    ADD CONSTRAINT vectors_key_fkey FOREIGN KEY (key) REFERENCES espalier_memory.memories(key) ON DELETE CASCADE;


ALTER TABLE ONLY espalier_queue.job_common
    ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES espalier_queue.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;


ALTER TABLE ONLY espalier_queue.job_common
    ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES espalier_queue.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;


ALTER TABLE ONLY espalier_queue.queue
    ADD CONSTRAINT queue_dead_letter_fkey FOREIGN KEY (dead_letter) REFERENCES espalier_queue.queue(name);


ALTER TABLE ONLY espalier_queue.schedule
    ADD CONSTRAINT schedule_name_fkey FOREIGN KEY (name) REFERENCES espalier_queue.queue(name) ON DELETE CASCADE;


ALTER TABLE ONLY espalier_queue.subscription
    ADD CONSTRAINT subscription_name_fkey FOREIGN KEY (name) REFERENCES espalier_queue.queue(name) ON DELETE CASCADE;


