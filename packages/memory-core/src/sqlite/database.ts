import { randomUUID } from "node:crypto";
import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { orAbort, pauser } from "../indexed/pacing.js";
import { codeOf, MemoryError, messageOf } from "../store/records.js";
import { type Connection, connectionTo, Pool, type Session, whenFree } from "./connections.js";
import { formatOf, migrate } from "./migrations.js";

type Work<Result> = (session: Session) => Result | Promise<Result>;

const inMemory = ":memory:";
const maxReaders = 4;
const logWaitMs = 5_000;

function explained(path: string, cause: unknown): MemoryError {
  if (cause instanceof MemoryError) return cause;
  const problem = `Cannot use the memory store ${path}: ${messageOf(cause)}.`;
  if (cause instanceof SyntaxError || /^SQLITE_(NOTADB|CORRUPT|ERROR|IOERR_SHORT_READ)/.test(codeOf(cause))) {
    return new MemoryError(
      "store_refused",
      `${problem} It is damaged. Restore it, or move it away to start a new one.`,
      { cause },
    );
  }
  const fix = codeOf(cause).startsWith("SQLITE_BUSY")
    ? "Try again when the process that is writing to it has finished."
    : "Check that its disk has room and that you can write there.";
  return new MemoryError("store_unavailable", `${problem} ${fix}`, { cause });
}

async function loadDriver(): Promise<typeof Sqlite> {
  try {
    const { default: Driver } = await import("better-sqlite3");
    new Driver(inMemory).close();
    return Driver;
  } catch (cause) {
    const fix = 'Run "npm install better-sqlite3@12", or "npm rebuild better-sqlite3" after changing Node versions.';
    throw new MemoryError("store_unavailable", `Cannot load the SQLite driver. ${fix}\n${messageOf(cause)}`, { cause });
  }
}

async function connect(Driver: typeof Sqlite, path: string): Promise<Connection> {
  const db = new Driver(path, { timeout: 0 });
  try {
    await whenFree(() => {
      // A file that is refused is left as it was.
      formatOf(db);
      for (const setting of ["journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"]) db.pragma(setting);
      migrate(db);
    });
    return connectionTo(db);
  } catch (error) {
    db.close();
    throw error;
  }
}

async function transact<Result>(
  { db, sql }: Connection,
  { begin, work, signal }: { begin: string; work: Work<Result>; signal?: AbortSignal },
): Promise<Result> {
  try {
    await whenFree(() => {
      if (!db.inTransaction) sql(begin).run();
      // This takes the snapshot, and notices a migration by a newer process.
      formatOf(db);
    }, signal);
    const result = await work({ sql, pause: pauser(signal) });
    sql("COMMIT").run();
    return result;
  } finally {
    if (db.inTransaction) sql("ROLLBACK").run();
  }
}

/** Empties the write-ahead log, which holds old pages. If others keep using the log, it gives up after 5 seconds. */
async function clearLog({ db }: Connection): Promise<void> {
  const deadline = performance.now() + logWaitMs;
  while (db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0 && performance.now() < deadline) await sleep(10);
}

/** An existing file is not touched: closing any descriptor of it would drop this process's locks on it. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
}

/**
 * Transactions that may pause. Each has a connection to itself, so a read sees one moment of the file however long it
 * takes, and a write is all or nothing.
 */
export class Database {
  private readonly running = new Set<Promise<unknown>>();
  private closing: Promise<void> | undefined;
  /** A row that once moved between pages can leave a fragment in the old page's free space. */
  private hasRemnants = false;
  /** The same for every handle on one file. */
  readonly id: string;

  private constructor(
    private readonly path: string,
    private readonly writer: Pool,
    private readonly readers: Pool,
  ) {
    this.id = `sqlite:${path === inMemory ? randomUUID() : path}`;
  }

  static async open(location: string): Promise<Database> {
    const Driver = await loadDriver();
    const path = location === inMemory ? location : resolve(location);
    const pool = (size: number) => new Pool(size, () => connect(Driver, path));
    const writer = pool(1);
    try {
      if (path !== inMemory) createPrivately(path);
      await writer.use(async () => {});
    } catch (error) {
      throw explained(path, error);
    }
    return new Database(path, writer, path === inMemory ? writer : pool(maxReaders));
  }

  read<Result>(work: Work<Result>, signal?: AbortSignal): Promise<Result> {
    const done = this.borrow(this.readers, (connection) => transact(connection, { begin: "BEGIN", work, signal }));
    return orAbort(done, signal);
  }

  write<Result>(work: Work<Result>, signal?: AbortSignal): Promise<Result> {
    const begin = "BEGIN IMMEDIATE";
    const done = this.borrow(this.writer, (connection) => transact(connection, { begin, work, signal }));
    return orAbort(done, signal);
  }

  /** A write that says whether it deleted anything. What it deleted is zeroed in the file, and its copies removed. */
  erase(work: Work<boolean>): Promise<boolean> {
    return this.borrow(this.writer, async (connection) => {
      if (!(await transact(connection, { begin: "BEGIN IMMEDIATE", work }))) return false;
      this.hasRemnants = true;
      await clearLog(connection);
      return true;
    });
  }

  /** Waits for the transactions that have been asked for. After a deletion it rewrites the file, which blocks. */
  close(): Promise<void> {
    this.closing ??= this.finish();
    return this.closing;
  }

  private async finish(): Promise<void> {
    await Promise.allSettled(this.running);
    if (this.readers !== this.writer) this.readers.close();
    try {
      if (!this.hasRemnants) return;
      await this.writer.use(async (connection) => {
        await whenFree(() => connection.db.exec("VACUUM"));
        await clearLog(connection);
      });
    } catch (error) {
      throw explained(this.path, error);
    } finally {
      this.writer.close();
    }
  }

  private async borrow<Result>(pool: Pool, work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (this.closing)
      throw new MemoryError("store_unavailable", `The memory store ${this.path} is closed. Open it again.`);
    const done = pool.use(work);
    this.running.add(done);
    try {
      return await done;
    } catch (error) {
      throw error instanceof SyntaxError || codeOf(error).startsWith("SQLITE_") ? explained(this.path, error) : error;
    } finally {
      this.running.delete(done);
    }
  }
}
