import type { Connection } from "@espalier/memory-core/internal";
import type { OutboxEntry, RunEvent, RunStarted, StoredEvent } from "../events.js";
import type { Row } from "../group-commit.js";
import type { Journal, RunSummary, RunWriter, Undelivered } from "../journal.js";
import { runExists, runNotFound, runOwned } from "../refusals.js";
import { type Message, subjectOf } from "../steering.js";
import { type StoredStatus, selectLastEnd } from "../stored-status.js";
import { Database, type Query } from "./database.js";
import { hasSchema, migrate } from "./migrations.js";
import { findProject, type Project, type ProjectOptions } from "./projects.js";
import { insertRows, type Owned, writerFor } from "./writer.js";

interface RunRow extends Owned {
  status: StoredStatus;
  started_at: string;
  spend: string | null;
  job: string | null;
  worker: string | null;
  started: string;
  owned: boolean;
}

/** One handing of a job to a worker. `delivery` counts them from 1. */
export interface JobDelivery {
  runId: string;
  job: string;
  delivery: number;
  worker: string;
}

export interface PostgresJournalOptions extends ProjectOptions {
  url: string;
}

const selectRuns = `
  SELECT runs.*, (SELECT body FROM espalier.events WHERE run = number AND seq = 1) AS started,
    CASE WHEN status IN ('running', 'queued') THEN (number, epoch) IN (
      SELECT classid::integer, objid::integer FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) END AS owned
  FROM espalier.runs`;

/** The CASE keeps the server from trying the lock of any other run. */
const whereUnowned = "WHERE number = $1 AND CASE WHEN number = $1 THEN pg_try_advisory_xact_lock(number, epoch) END";
const takingLock = "RETURNING number, id, epoch, pg_advisory_lock(number, epoch)";

/** No run has a NUL in its id, and Postgres would not even be asked for one. */
const lookup = (runId: string): string => runId.replaceAll("\0", "\ufffd");

function summarize({ id, status, started_at, spend, job, worker, started, owned }: RunRow): RunSummary {
  const { workflow, input } = JSON.parse(started) as RunStarted;
  return {
    runId: id,
    workflow,
    input,
    status: job || owned || status === "queued" ? "running" : status === "running" ? "interrupted" : status,
    startedAt: Number(started_at),
    spend: JSON.parse(spend ?? "null") ?? undefined,
    ...(job && (owned && worker ? { worker } : { queued: true })),
    ...(status === "queued" && !owned && { queued: true }),
  };
}

function numbered(events: readonly RunEvent[]): Row[] {
  const at = Date.now();
  return events.map((event, index) => ({ event, seq: index + 1, at }));
}

/** One project's journal, which many machines share. Beyond `Journal`, it ties a run to the job that takes it to a worker. */
export class PostgresJournal implements Journal {
  private constructor(
    private readonly database: Database,
    private readonly url: string,
    readonly project: Project,
  ) {}

  static async open({ url, ...options }: PostgresJournalOptions): Promise<PostgresJournal> {
    const database = await Database.open(url);
    try {
      await migrate(database);
      return new PostgresJournal(database, url, await findProject(database, options));
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  /** Such as `db.internal:5432/shop`. */
  get name(): string {
    return this.database.name;
  }

  /** How the driver reaches this database. It holds the password. */
  get connection(): Connection {
    return this.database.connection;
  }

  projectIn(url: string): number | undefined {
    return url === this.url ? this.project.number : undefined;
  }

  hasSchema(name: string): Promise<boolean> {
    return hasSchema(this.database.query, name);
  }

  /** The project that the options name in this database. */
  findProject(options: ProjectOptions): Promise<Project> {
    return findProject(this.database, options);
  }

  /** Rejects if no run could be owned through this address, as through a pool in transaction mode. */
  async probeOwnership(): Promise<void> {
    await this.own(async (query) => void (await query("SELECT")));
  }

  async create(runId: string, started: RunStarted, inherited: readonly RunEvent[] = []): Promise<RunWriter> {
    const writer = await this.own(async (query) => {
      await query("BEGIN");
      const run = await this.insertRun(query, runId, { rows: numbered([started, ...inherited]) });
      await query("SELECT pg_advisory_lock($1, $2)", [run.number, run.epoch]);
      await query("COMMIT");
      return run;
    });
    return writer as RunWriter;
  }

  async claim(runId: string): Promise<RunWriter> {
    const update = `UPDATE espalier.runs SET epoch = epoch + 1, cancel_requested = false, worker = NULL`;
    const number = await this.numberOf(runId);
    const writer = await this.own(async (query) =>
      (await query<Owned>(`${update} ${whereUnowned} ${takingLock}`, [number])).at(0),
    );
    if (writer) return writer;
    throw runOwned(runId);
  }

  /**
   * Gives a run to a job, in one transaction with whatever `enqueue` writes. With `events` the run is new. Otherwise
   * it must have neither an owner nor a job.
   */
  async assign(
    { runId, job, events }: { runId: string; job: string; events?: readonly RunEvent[] },
    enqueue: (query: Query) => Promise<unknown>,
  ): Promise<void> {
    const existing = events ? undefined : await this.numberOf(runId);
    await this.database.transaction(async (query) => {
      const number = events ? (await this.insertRun(query, runId, { rows: numbered(events) })).number : existing;
      const update = "UPDATE espalier.runs SET job = $2, delivery = 0, cancel_requested = false";
      const assigned = await query(`${update} ${whereUnowned} AND job IS NULL AND status <> 'succeeded' RETURNING id`, [
        number,
        job,
      ]);
      if (assigned.length === 0) throw runOwned(runId);
      await enqueue(query);
    });
  }

  /**
   * Takes a run even from a live owner, which is fenced out. A request to cancel it stands. Undefined when the
   * delivery is stale: the run has ended, has another job, or has gone to a later delivery of this one.
   */
  takeOver({ runId, job, delivery, worker }: JobDelivery): Promise<RunWriter | undefined> {
    const update = `UPDATE espalier.runs SET epoch = epoch + 1, delivery = $3, worker = $4
      WHERE project = $5 AND id = $1 AND job = $2 AND delivery < $3 ${takingLock}`;
    const values = [runId, job, delivery, worker, this.project.number];
    return this.own(async (query) => (await query<Owned>(update, values)).at(0));
  }

  /** Stores a run of another journal as it is, with its times and what it has not delivered. */
  adopt(run: { events: readonly StoredEvent[]; entries: readonly OutboxEntry[]; messages: Message[] }): Promise<void> {
    const { events, entries, messages } = run;
    const rows = events.map(({ runId: _run, seq, at, ...event }) => ({ event, seq, at }));
    return this.database.transaction(async (query) => {
      const { number } = await this.insertRun(query, events[0]?.runId ?? "", { rows, entries });
      for (const message of messages) await this.insertMessage(query, number, message);
    });
  }

  async read(runId: string, { after = 0 }: { after?: number } = {}): Promise<StoredEvent[]> {
    const rows = await this.database.query<{ seq: number; at: string; body: string }>(
      "SELECT seq, at, body FROM espalier.events WHERE run = $1 AND seq > $2::bigint ORDER BY seq",
      [await this.numberOf(runId), after],
    );
    return rows.map(({ seq, at, body }) => Object.assign(JSON.parse(body), { runId, seq, at: Number(at) }));
  }

  async get(runId: string): Promise<RunSummary | undefined> {
    return (await this.summaries("AND id = $2", lookup(runId)))[0];
  }

  list({ limit, inQueue }: { limit?: number; inQueue?: boolean } = {}): Promise<RunSummary[]> {
    const only = inQueue ? "AND status = 'queued'" : "";
    return this.summaries(`${only} ORDER BY started_at DESC, number DESC LIMIT $2`, limit);
  }

  async lastSeqs(): Promise<Map<string, number>> {
    const rows = await this.database.query<{ id: string; seq: number }>(
      "SELECT id, (SELECT max(seq) FROM espalier.events WHERE run = number) AS seq FROM espalier.runs WHERE project = $1",
      [this.project.number],
    );
    return new Map(rows.map(({ id, seq }) => [id, seq]));
  }

  async outlines(runIds: readonly string[]): Promise<Map<string, StoredEvent[]>> {
    const rows = await this.database.query<{ id: string; seq: number; at: string; body: string }>(
      `SELECT id, seq, at, body FROM espalier.runs, LATERAL (
         SELECT seq, at, body FROM espalier.events WHERE run = number AND seq = 1
         UNION ALL SELECT seq, at, body FROM espalier.events
         WHERE run = number AND status NOT IN ('running', 'queued') AND seq >= (${selectLastEnd("espalier.events")})
       ) AS outline WHERE project = $1 AND id = ANY ($2) ORDER BY seq`,
      [this.project.number, runIds.map(lookup)],
    );
    const found = new Map<string, StoredEvent[]>();
    for (const { id: runId, seq, at, body } of rows)
      found.set(runId, [...(found.get(runId) ?? []), Object.assign(JSON.parse(body), { runId, seq, at: Number(at) })]);
    return found;
  }

  async requestCancel(runId: string): Promise<void> {
    const update = "UPDATE espalier.runs SET cancel_requested = true WHERE number = $1";
    await this.database.query(update, [await this.numberOf(runId)]);
  }

  async post(runId: string, message: Message): Promise<boolean> {
    return this.insertMessage(this.database.query, await this.numberOf(runId), message);
  }

  async undelivered(): Promise<Undelivered[]> {
    const rows = await this.database.query<{ number: string; run_id: string; entry: string }>(
      "SELECT number, run_id, parcel AS entry FROM espalier.outbox WHERE project = $1 ORDER BY number",
      [this.project.number],
    );
    return rows.map(({ number, run_id, entry }) => ({ number: Number(number), runId: run_id, ...JSON.parse(entry) }));
  }

  async markDelivered(numbers: readonly number[]): Promise<void> {
    await this.database.query("DELETE FROM espalier.outbox WHERE number = ANY ($1)", [numbers]);
  }

  async readCache(key: string): Promise<unknown> {
    const select = "SELECT value FROM espalier.cache WHERE project = $1 AND key = $2";
    const [row] = await this.database.query<{ value: string }>(select, [this.project.number, key]);
    return row && JSON.parse(row.value);
  }

  async writeCache(key: string, value: unknown): Promise<void> {
    const upsert = `INSERT INTO espalier.cache (project, key, value) VALUES ($1, $2, $3)
      ON CONFLICT (project, key) DO UPDATE SET value = $3`;
    await this.database.query(upsert, [this.project.number, key, JSON.stringify(value)]);
  }

  async cacheKeys(): Promise<string[]> {
    const select = "SELECT key FROM espalier.cache WHERE project = $1";
    return (await this.database.query<{ key: string }>(select, [this.project.number])).map(({ key }) => key);
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private async numberOf(runId: string): Promise<number> {
    const select = "SELECT number FROM espalier.runs WHERE project = $1 AND id = $2";
    const [run] = await this.database.query<Owned>(select, [this.project.number, lookup(runId)]);
    if (run) return run.number;
    throw runNotFound(runId);
  }

  private async summaries(clause: string, value: unknown): Promise<RunSummary[]> {
    const select = `${selectRuns} WHERE project = $1 ${clause}`;
    const seen = await this.database.query<RunRow>(select, [this.project.number, value]);
    // An owner may have ended its run between the read of the row and the look at its lock.
    const doubted = seen.flatMap(({ number, owned }) => (owned === false ? number : []));
    const again =
      doubted.length > 0 ? await this.database.query<RunRow>(`${selectRuns} WHERE number = ANY ($1)`, [doubted]) : [];
    const latest = new Map(again.map((run) => [run.number, run]));
    return seen.map((run) => summarize(latest.get(run.number) ?? run));
  }

  private async insertRun(query: Query, runId: string, content: Parameters<typeof insertRows>[2]): Promise<Owned> {
    const [run] = await query<Owned>(
      `INSERT INTO espalier.runs (project, id, started_at) VALUES ($1, $2, $3)
       ON CONFLICT DO NOTHING RETURNING number, id, epoch`,
      [this.project.number, runId, content.rows[0]?.at],
    );
    if (!run) throw runExists(runId);
    await insertRows(query, run, content);
    return run;
  }

  private async insertMessage(query: Query, run: number, message: Message): Promise<boolean> {
    const insert = "INSERT INTO espalier.inbox (run, subject, message) VALUES ($1, $2, $3)";
    const values = [run, subjectOf(message), JSON.stringify(message)];
    return (await query(`${insert} ON CONFLICT DO NOTHING RETURNING run`, values)).length === 1;
  }

  /** `take` gives the run once its session holds the lock, or undefined if it is not to be had. */
  private async own(take: (query: Query) => Promise<Owned | undefined>): Promise<RunWriter | undefined> {
    const session = await this.database.session();
    let writer: RunWriter | undefined;
    try {
      const run = await take(session.query);
      writer = run && (await writerFor(session, run));
      return writer;
    } finally {
      if (!writer) await session.close();
    }
  }
}

/** Opens a project's journal in the database at `url`, creating it and migrating it as needed. */
export function openPostgresJournal(options: PostgresJournalOptions): Promise<PostgresJournal> {
  return PostgresJournal.open(options);
}
