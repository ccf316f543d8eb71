import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { EspalierError, messageOf } from "../errors.js";
import { type Message, subjectOf } from "../steering/record.js";
import type { RunEvent, RunStarted, RunStatus, StoredEvent } from "./events.js";
import { groupCommit, type Row } from "./group-commit.js";
import { type Journal, parcelOf, type RunSummary, type RunWriter, type Undelivered } from "./journal.js";
import { migrate } from "./migrations.js";
import { isBusy, isLocked, tryLock } from "./owner-lock.js";
import { ownershipLost, runExists, runNotFound, runOwned } from "./refusals.js";

interface RunRow {
  number: number;
  id: string;
  status: RunStatus;
  epoch: number;
  cancel_requested: number;
  spend: string | null;
}

interface EventRow {
  seq: number;
  at: number;
  body: string;
}

const busyTimeoutMs = 30_000;

function unusable(path: string, cause: unknown): EspalierError {
  if (cause instanceof EspalierError) return cause;
  const fix = "Check that its disk has room and that you can write there, or set ESPALIER_HOME to another folder.";
  return new EspalierError("journal_unusable", `Cannot use the journal ${path}: ${messageOf(cause)}. ${fix}`, {
    cause,
  });
}

class SqliteJournal implements Journal {
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(
    private readonly Driver: typeof Sqlite,
    private readonly db: Sqlite.Database,
  ) {
    this.transaction = db.transaction((work) => work());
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
    const query = this.sql("SELECT seq, at, body FROM events WHERE run = ? AND seq > ? ORDER BY seq");
    const rows = query.iterate(this.require(runId).number, after) as Iterable<EventRow>;
    return Array.from(rows, ({ seq, at, body }) => Object.assign(JSON.parse(body), { runId, seq, at }));
  }

  async get(runId: string): Promise<RunSummary | undefined> {
    const run = this.find(runId);
    return run && this.summarize(run);
  }

  async list({ limit = -1 }: { limit?: number } = {}): Promise<RunSummary[]> {
    const runs = this.sql("SELECT * FROM runs ORDER BY number DESC LIMIT ?").all(limit) as RunRow[];
    return runs.map((run) => this.summarize(run));
  }

  async requestCancel(runId: string): Promise<void> {
    this.sql("UPDATE runs SET cancel_requested = 1 WHERE number = ?").run(this.require(runId).number);
  }

  async post(runId: string, message: Message): Promise<boolean> {
    const insert = this.sql("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?)");
    return this.write(
      () => insert.run(this.require(runId).number, subjectOf(message), JSON.stringify(message)).changes === 1,
    );
  }

  async undelivered(): Promise<Undelivered[]> {
    const query = this.sql("SELECT number, run_id AS runId, parcel FROM outbox ORDER BY number");
    const rows = query.all() as { number: number; runId: string; parcel: string }[];
    return rows.map(({ parcel, ...row }) => ({ ...row, ...JSON.parse(parcel) }));
  }

  async markDelivered(numbers: readonly number[]): Promise<void> {
    this.write(() =>
      this.sql("DELETE FROM outbox WHERE number IN (SELECT value FROM json_each(?))").run(JSON.stringify(numbers)),
    );
  }

  async readCache(key: string): Promise<unknown> {
    const row = this.sql("SELECT value FROM cache WHERE key = ?").get(key) as { value: string } | undefined;
    return row && JSON.parse(row.value);
  }

  async writeCache(key: string, value: unknown): Promise<void> {
    this.write(() => this.sql("INSERT OR REPLACE INTO cache VALUES (?, ?)").run(key, JSON.stringify(value)));
  }

  async cacheKeys(): Promise<string[]> {
    return this.sql("SELECT key FROM cache").pluck().all() as string[];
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
    try {
      return this.transaction.immediate(work) as Result;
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
    return join(`${this.db.name}-owners`, String(run.number));
  }

  private summarize(seen: RunRow): RunSummary {
    const ownerless = seen.status === "running" && !isLocked(this.Driver, this.lockPath(seen));
    // The owner may have ended the run between the first read and the look at its lock.
    const run = ownerless ? this.require(seen.id) : seen;
    const first = this.sql("SELECT at, body FROM events WHERE run = ? AND seq = 1").get(run.number) as EventRow;
    const { workflow, input } = JSON.parse(first.body) as RunStarted;
    const status = ownerless && run.status === "running" && run.epoch === seen.epoch ? "interrupted" : run.status;
    return {
      runId: run.id,
      workflow,
      input,
      status,
      startedAt: first.at,
      spend: JSON.parse(run.spend ?? "null") ?? undefined,
    };
  }

  private insert(run: RunRow, { event, seq, at }: Row): void {
    this.sql("INSERT INTO events VALUES (?, ?, ?, ?, ?)").run(run.number, seq, run.epoch, at, JSON.stringify(event));
    const parcel = parcelOf(event);
    if (parcel) this.sql("INSERT INTO outbox (run_id, parcel) VALUES (?, ?)").run(run.id, JSON.stringify(parcel));
    if (event.type === "run.resumed") this.sql("UPDATE runs SET status = 'running' WHERE number = ?").run(run.number);
    if (event.type === "run.ended") {
      const update = this.sql("UPDATE runs SET status = ?, spend = ? WHERE number = ?");
      update.run(event.status, JSON.stringify(event.spend), run.number);
    }
  }

  /** The lock is taken inside the transaction, so a run is never seen as running without an owner that holds it. */
  private own(prepare: () => RunRow): RunWriter {
    let lock: Sqlite.Database | undefined;
    try {
      return this.write(() => {
        const run = prepare();
        mkdirSync(dirname(this.lockPath(run)), { recursive: true });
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
      poll: async () => {
        const rows = this.sql("SELECT message FROM inbox WHERE run = ? ORDER BY rowid").all(run.number);
        const messages = (rows as { message: string }[]).map(({ message }) => JSON.parse(message));
        return { cancelRequested: this.require(run.id).cancel_requested === 1, messages };
      },
      release: async () => {
        await flush();
        lock.close();
      },
    };
  }
}

/** SQLite does not wait for the lock that the switch to WAL needs, which matters when processes open a new file. */
async function enterWal(db: Sqlite.Database): Promise<void> {
  for (const deadline = Date.now() + busyTimeoutMs; ; await sleep(5 + Math.random() * 20)) {
    try {
      db.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
    }
  }
}

async function loadDriver(): Promise<typeof Sqlite> {
  try {
    const { default: Driver } = await import("better-sqlite3");
    new Driver(":memory:").close();
    return Driver;
  } catch (cause) {
    const fix = 'Run "npm install better-sqlite3@12", or "npm rebuild better-sqlite3" after changing Node versions.';
    throw new EspalierError("journal_unusable", `Cannot load the SQLite driver. ${fix}\n${messageOf(cause)}`, {
      cause,
    });
  }
}

/** Opens the journal at `path`, creating it and migrating it as needed. Any number of processes may share it. */
export async function openSqliteJournal({ path }: { path: string }): Promise<Journal> {
  const Driver = await loadDriver();
  let db: Sqlite.Database | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    db = new Driver(path, { timeout: busyTimeoutMs });
    await enterWal(db);
    db.pragma("synchronous = FULL");
    // In KiB. Events are appended and read in order, so the driver's 16 MB would hold pages that nobody asks for again.
    db.pragma("cache_size = -1024");
    migrate(db);
    return new SqliteJournal(Driver, db);
  } catch (error) {
    db?.close();
    throw unusable(path, error);
  }
}
