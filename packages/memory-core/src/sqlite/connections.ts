import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import type { Pause } from "../indexed/storage.js";
import { codeOf } from "../store/records.js";

/** One transaction. */
export interface Session {
  /** Prepared once for each connection. */
  sql<Row = unknown>(text: string): Sqlite.Statement<unknown[], Row>;
  pause: Pause;
}

export interface Connection {
  db: Sqlite.Database;
  sql: Session["sql"];
}

export function connectionTo(db: Sqlite.Database): Connection {
  const statements = new Map<string, Sqlite.Statement>();
  return {
    db,
    sql<Row>(text: string) {
      const statement = statements.get(text) ?? db.prepare(text);
      statements.set(text, statement);
      return statement as Sqlite.Statement<unknown[], Row>;
    },
  };
}

/** SQLite's own wait for a lock would block the event loop, so connections do not wait and this tries again. */
export async function whenFree<Result>(attempt: () => Result, signal?: AbortSignal): Promise<Result> {
  for (const deadline = performance.now() + 30_000; ; await sleep(2 + Math.random() * 20)) {
    signal?.throwIfAborted();
    try {
      return attempt();
    } catch (error) {
      if (!codeOf(error).startsWith("SQLITE_BUSY") || performance.now() > deadline) throw error;
    }
  }
}

/** Lends each of up to `size` connections to one borrower at a time, in the order of asking. */
export class Pool {
  private readonly idle: Connection[] = [];
  private readonly waiting: (() => void)[] = [];
  private lent = 0;

  constructor(
    private readonly size: number,
    private readonly connect: () => Promise<Connection>,
  ) {}

  async use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (this.lent < this.size) this.lent++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    let connection: Connection | undefined;
    try {
      connection = this.idle.pop() ?? (await this.connect());
      return await work(connection);
    } finally {
      if (connection) this.idle.push(connection);
      const next = this.waiting.shift();
      if (next) next();
      else this.lent--;
    }
  }

  /** Nothing may be on loan. */
  close(): void {
    for (const { db } of this.idle.splice(0)) db.close();
  }
}
