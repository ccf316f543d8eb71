import { EspalierError } from "../../errors.js";
import { newerFormat } from "../refusals.js";
import type { Database, Query } from "./database.js";

/**
 * Entry N takes format N to format N + 1. Once released, an entry never changes. JSON is kept as text, since `jsonb`
 * refuses NUL and lone surrogates.
 */
export const migrations: readonly string[] = [
  `CREATE TABLE espalier.format (version integer NOT NULL);
   INSERT INTO espalier.format VALUES (0);
   CREATE TABLE espalier.runs (
     number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     id text NOT NULL UNIQUE,
     started_at bigint NOT NULL,
     status text NOT NULL DEFAULT 'running',
     epoch integer NOT NULL DEFAULT 1,
     cancel_requested boolean NOT NULL DEFAULT false,
     spend text,
     job uuid,
     delivery integer NOT NULL DEFAULT 0,
     worker text
   );
   CREATE INDEX ON espalier.runs (started_at, number);
   CREATE TABLE espalier.events (
     run integer NOT NULL,
     seq integer NOT NULL,
     epoch integer NOT NULL,
     at bigint NOT NULL,
     body text NOT NULL,
     PRIMARY KEY (run, seq)
   );
   CREATE TABLE espalier.outbox (
     number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     run_id text NOT NULL,
     parcel text NOT NULL
   );
   CREATE TABLE espalier.inbox (
     number bigint GENERATED ALWAYS AS IDENTITY,
     run integer NOT NULL,
     subject text NOT NULL,
     message text NOT NULL,
     PRIMARY KEY (run, subject)
   );
   CREATE TABLE espalier.cache (key text PRIMARY KEY, value text NOT NULL);`,
  `CREATE TABLE espalier.projects (number integer PRIMARY KEY, name text NOT NULL UNIQUE);
   INSERT INTO espalier.projects VALUES (0, 'default');
   CREATE TABLE espalier.clones (
     number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     project integer NOT NULL REFERENCES espalier.projects,
     clone text NOT NULL
   );
   ALTER TABLE espalier.runs ADD project integer NOT NULL DEFAULT 0, DROP CONSTRAINT runs_id_key, ADD UNIQUE (project, id);
   DROP INDEX espalier.runs_started_at_number_idx;
   CREATE INDEX ON espalier.runs (project, started_at, number);
   ALTER TABLE espalier.outbox ADD project integer NOT NULL DEFAULT 0;
   ALTER TABLE espalier.cache ADD project integer NOT NULL DEFAULT 0, DROP CONSTRAINT cache_pkey, ADD PRIMARY KEY (project, key);`,
];

/** `CREATE SCHEMA IF NOT EXISTS` would need the right to create one even where an administrator has made it. */
export async function hasSchema(query: Query, name: string): Promise<boolean> {
  return (await query("SELECT FROM pg_namespace WHERE nspname = $1", [name])).length > 0;
}

/** Brings a database to the newest format, all or nothing. Safe when many processes do it at once. */
export async function migrate(database: Database, steps: readonly string[] = migrations): Promise<void> {
  const version = async (query: Query): Promise<number> => {
    const [{ encoding, present } = {}] = await query(
      `SELECT current_setting('server_encoding') AS encoding,
         EXISTS (SELECT FROM pg_tables WHERE schemaname = 'espalier' AND tablename = 'format') AS present`,
    );
    if (encoding !== "UTF8") {
      const fix = "Use one made with: CREATE DATABASE name TEMPLATE template0 ENCODING 'UTF8'";
      throw new EspalierError("journal_unusable", `${database.name} stores ${encoding}, not every text. ${fix}`);
    }
    const [format] = present ? await query<{ version: number }>("SELECT version FROM espalier.format") : [];
    const found = format?.version ?? 0;
    if (found > steps.length) throw newerFormat(`The journal in ${database.name}`, { found, known: steps.length });
    return found;
  };
  if ((await version(database.query)) === steps.length) return;
  await database.transaction(async (query) => {
    await query("SELECT pg_advisory_xact_lock(hashtextextended('espalier journal migration', 0))");
    if (!(await hasSchema(query, "espalier"))) await query("CREATE SCHEMA espalier");
    for (const step of steps.slice(await version(query))) await query(step);
    await query("UPDATE espalier.format SET version = $1", [steps.length]);
  });
}
