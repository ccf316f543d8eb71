import { join } from "node:path";
import { crc32 } from "node:zlib";
import type Sqlite from "better-sqlite3";
import type { OutboxEntry, RunEvent, RunStarted, StoredEvent } from "../events.js";
import { groupCommit, type Row } from "../group-commit.js";
import { type Journal, outboxEntryOf, type RunSummary, type RunWriter, type Undelivered } from "../journal.js";
import { newerFormat, ownershipLost, runExists, runNotFound, runOwned } from "../refusals.js";
import { type Message, subjectOf } from "../steering.js";
import { changesStatus, type StoredStatus, selectLastEnd, statusAfter } from "../stored-status.js";
import { damagedEvent, openFile, unusable } from "./file.js";
import { migrations } from "./migrations.js";
import { isLocked, tryLock } from "./owner-lock.js";
import { createPrivately, locksOf } from "./private.js";

interface RunRow {
  number: number;
  id: string;
  status: StoredStatus;
  epoch: number;
  cancel_requested: number;
  spend: string | null;
}

interface EventRow {
  seq: number;
  at: number;
  /** The CRC-32 of `body`. SQLite itself notices no damage inside a value. */
  sum: number;
  body: string;
}

/** Undefined for a value that damage has made unreadable. */
function parseIfSound<Value>(json: string | null | undefined): Value | undefined {
  try {
    return json ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

class SqliteJournal implements Journal {
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(
    private readonly Driver: typeof Sqlite,
    private readonly db: Sqlite.Database,
  ) {
    this.transaction = db.transaction((work) => {
      // A newer Espalier may have migrated the file since it was opened.
      const found = this.sql("PRAGMA user_version").pluck().get() as number;
      if (found > migrations.length) throw newerFormat(db.name, { found, known: migrations.length });
      return work();
    });
  }

  async create(runId: string, started: RunStarted, inherited: readonly RunEvent[] = []): Promise<RunWriter> {
    return this.own(() => {
      if (this.find(runId)) throw runExists(runId);
      this.sql("INSERT INTO runs (id, status, epoch) VALUES (?, 'running', 1)").run(runId);
      const run = this.require(runId);
      const at = Date.now();
      for (const [index, event] of [started, ...inherited].entries()) this.insert(run, { event, seq: index + 1, at });
      return run;
    });
  }

  async claim(runId: string): Promise<RunWriter> {
    return this.own(() => {
      this.sql("UPDATE runs SET epoch = epoch + 1, cancel_requested = 0 WHERE id = ?").run(runId);
      return this.require(runId);
    });
  }

  async read(runId: string, { after = 0 }: { after?: number } = {}): Promise<StoredEvent[]> {
    return this.guard(() => {
      const query = this.sql("SELECT seq, at, sum, body FROM events WHERE run = ? AND seq > ? ORDER BY seq");
      const rows = query.iterate(this.require(runId).number, after) as Iterable<EventRow>;
      const events = Array.from(rows, ({ seq, at, sum, body }, index): StoredEvent => {
        const due = after + index + 1;
        if (seq !== due || sum !== crc32(body)) throw damagedEvent(this.db.name, { runId, seq: due });
        return Object.assign(JSON.parse(body), { runId, seq, at });
      });
      if (after + events.length === 0) throw damagedEvent(this.db.name, { runId, seq: 1 });
      return events;
    });
  }

  async get(runId: string): Promise<RunSummary | undefined> {
    return this.guard(() => {
      const run = this.find(runId);
      return run && this.summarize(run);
    });
  }

  async list({ limit = -1, inQueue }: { limit?: number; inQueue?: boolean } = {}): Promise<RunSummary[]> {
    const query = `SELECT * FROM runs ${inQueue ? "WHERE status = 'queued'" : ""} ORDER BY number DESC LIMIT ?`;
    return this.guard(() => (this.sql(query).all(limit) as RunRow[]).map((run) => this.summarize(run)));
  }

  async lastSeqs(): Promise<Map<string, number>> {
    const query = "SELECT id, (SELECT max(seq) FROM events WHERE run = number) FROM runs";
    return new Map(this.guard(() => this.sql(query).raw().all()) as [string, number][]);
  }

  async outlines(runIds: readonly string[]): Promise<Map<string, StoredEvent[]>> {
    const query = this.guard(() =>
      this.sql(`SELECT seq, at, sum, body FROM runs JOIN events ON run = number WHERE id = @runId AND seq = 1
        UNION ALL SELECT seq, at, sum, body FROM runs JOIN events ON run = number
        WHERE id = @runId AND status NOT IN ('running', 'queued') AND seq >= (${selectLastEnd("events")}) ORDER BY seq`),
    );
    const found = new Map<string, StoredEvent[]>();
    for (const runId of runIds) {
      const rows = this.guard(() => query.all({ runId })) as EventRow[];
      if (rows[0]?.seq !== 1 || rows.some(({ sum, body }) => sum !== crc32(body))) continue;
      found.set(
        runId,
        rows.map(({ seq, at, body }) => Object.assign(JSON.parse(body), { runId, seq, at })),
      );
    }
    return found;
  }

  async requestCancel(runId: string): Promise<void> {
    this.write(() => this.sql("UPDATE runs SET cancel_requested = 1 WHERE number = ?").run(this.require(runId).number));
  }

  async post(runId: string, message: Message): Promise<boolean> {
    const insert = "INSERT OR IGNORE INTO inbox VALUES (?, ?, ?)";
    return this.write(
      () => this.sql(insert).run(this.require(runId).number, subjectOf(message), JSON.stringify(message)).changes === 1,
    );
  }

  async undelivered(): Promise<Undelivered[]> {
    const query = "SELECT number, run_id AS runId, parcel AS entry FROM outbox ORDER BY number";
    const rows = this.guard(() => this.sql(query).all()) as { number: number; runId: string; entry: string }[];
    // A damaged entry must not hold up the others. Its event still has the memory.
    return rows.flatMap(({ entry: json, ...row }) => {
      const entry = parseIfSound<OutboxEntry>(json);
      return entry ? { ...row, ...entry } : [];
    });
  }

  async markDelivered(numbers: readonly number[]): Promise<void> {
    this.write(() =>
      this.sql("DELETE FROM outbox WHERE number IN (SELECT value FROM json_each(?))").run(JSON.stringify(numbers)),
    );
  }

  async readCache(key: string): Promise<unknown> {
    const query = "SELECT sum, value FROM cache WHERE key = ?";
    const row = this.guard(() => this.sql(query).get(key)) as { sum: number; value: string } | undefined;
    return row && row.sum === crc32(row.value) ? JSON.parse(row.value) : undefined;
  }

  async writeCache(key: string, value: unknown): Promise<void> {
    const json = JSON.stringify(value);
    this.write(() => this.sql("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)").run(key, crc32(json), json));
  }

  async cacheKeys(): Promise<string[]> {
    return this.guard(() => this.sql("SELECT key FROM cache").pluck().all()) as string[];
  }

  async close(): Promise<void> {
    this.db.close();
  }

  private sql(text: string): Sqlite.Statement {
    const statement = this.statements.get(text) ?? this.db.prepare(text);
    this.statements.set(text, statement);
    return statement;
  }

  private write<Result>(work: () => Result): Result {
    return this.guard(() => this.transaction.immediate(work) as Result);
  }

  private guard<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw unusable(this.db.name, error);
    }
  }

  private find(runId: string): RunRow | undefined {
    return this.sql("SELECT * FROM runs WHERE id = ?").get(runId) as RunRow | undefined;
  }

  private require(runId: string): RunRow {
    const run = this.find(runId);
    if (run) return run;
    throw runNotFound(runId);
  }

  private lockPath(run: RunRow): string {
    return join(locksOf(this.db.name), String(run.number));
  }

  private summarize(seen: RunRow): RunSummary {
    const ownerless =
      (seen.status === "running" || seen.status === "queued") && !isLocked(this.Driver, this.lockPath(seen));
    // The owner may have ended the run between the first read and the look at its lock.
    const run = ownerless ? this.require(seen.id) : seen;
    const first = this.sql("SELECT * FROM events WHERE run = ? AND seq = 1").get(run.number) as EventRow | undefined;
    // One damaged run must not hide the others.
    const { workflow = "(damaged)", input = null } = parseIfSound<RunStarted>(first?.body) ?? {};
    const isLeft = ownerless && run.epoch === seen.epoch;
    const status =
      run.status === "queued" ? "running" : isLeft && run.status === "running" ? "interrupted" : run.status;
    return {
      runId: run.id,
      workflow,
      input,
      status,
      startedAt: first?.at ?? 0,
      spend: parseIfSound(run.spend),
      ...(isLeft && run.status === "queued" && { queued: true }),
    };
  }

  private insert(run: RunRow, { event, seq, at }: Row): void {
    const body = JSON.stringify(event);
    this.sql("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)").run(run.number, seq, run.epoch, at, crc32(body), body);
    const entry = outboxEntryOf(event);
    if (entry) this.sql("INSERT INTO outbox (run_id, parcel) VALUES (?, ?)").run(run.id, JSON.stringify(entry));
    if (!changesStatus(event)) return;
    const spend = event.type === "run.ended" ? JSON.stringify(event.spend) : null;
    const update = this.sql("UPDATE runs SET status = ?, spend = coalesce(?, spend) WHERE number = ?");
    update.run(statusAfter(this.require(run.id).status, event), spend, run.number);
  }

  /** The lock is taken inside the transaction, so a run is never seen as running without an owner that holds it. */
  private own(prepare: () => RunRow): RunWriter {
    let lock: Sqlite.Database | undefined;
    try {
      return this.write(() => {
        const run = prepare();
        createPrivately(this.lockPath(run));
        lock = tryLock(this.Driver, this.lockPath(run));
        if (lock) return this.writerFor(run, lock);
        throw runOwned(run.id);
      });
    } catch (error) {
      lock?.close();
      throw error;
    }
  }

  private writerFor(run: RunRow, lock: Sqlite.Database): RunWriter {
    const { lastSeq } = this.sql("SELECT max(seq) AS lastSeq FROM events WHERE run = ?").get(run.number) as {
      lastSeq: number;
    };
    const { append, flush } = groupCommit({ runId: run.id, lastSeq }, (rows) =>
      this.write(() => {
        if (!this.sql("SELECT 1 FROM runs WHERE number = ? AND epoch = ?").pluck().get(run.number, run.epoch))
          throw ownershipLost(run.id);
        for (const row of rows) this.insert(run, row);
      }),
    );
    return {
      epoch: run.epoch,
      append,
      poll: async () =>
        this.guard(() => {
          const rows = this.sql("SELECT message FROM inbox WHERE run = ? ORDER BY rowid").all(run.number);
          const messages = (rows as { message: string }[]).map(({ message }) => JSON.parse(message));
          return { cancelRequested: this.require(run.id).cancel_requested === 1, messages };
        }),
      release: async () => {
        await flush();
        lock.close();
      },
    };
  }
}

/** Opens the journal at `path`, creating it and migrating it as needed. Any number of processes may share it. */
export async function openSqliteJournal({ path }: { path: string }): Promise<Journal> {
  const { Driver, db } = await openFile(path);
  return new SqliteJournal(Driver, db);
}
