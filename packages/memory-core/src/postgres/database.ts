import type Pg from "pg";
import { orAbort, pauser } from "../indexed/pacing.js";
import { codeOf, MemoryError, messageOf } from "../store/records.js";
import { PostgresAddress, tlsFix } from "./address.js";
import { checkFormat, selectFormat } from "./migrations.js";
import { type Session, type Sql, sql } from "./sql.js";
import type { Connection } from "./tls.js";

type Work<Result> = (session: Session) => Result | Promise<Result>;

export interface Timeouts {
  connectMs: number;
  /** The server ends a transaction whose client has said or read nothing for this long, which frees its locks. */
  silenceMs: number;
  /** For one statement, with its wait for a lock, and for a free connection. */
  statementMs: number;
}

const defaultTimeouts: Timeouts = { connectMs: 10_000, silenceMs: 15_000, statementMs: 30_000 };
const maxReaders = 2;

/** The classes of SQLSTATE that do not pass by themselves, each with its fix. */
const refusals: [RegExp, string][] = [
  [/^28...$/, "Check the user and the password in the address."],
  [/^3D000$/, "Create the database, or correct its name in the address."],
  [/^42501$/, "Make the user the owner of the database, or of a schema named espalier_memory in it."],
  [/^(0A|22|3F|42|54|58P)\w+$/, "Mend that on the server."],
];

async function loadDriver(): Promise<typeof Pg> {
  try {
    return (await import("pg")).default;
  } catch (cause) {
    const message = `Cannot load the Postgres driver. Run "npm install pg@8".\n${messageOf(cause)}`;
    throw new MemoryError("store_unavailable", message, { cause });
  }
}

/** Transactions on one connection for writes and two for reads, which are opened when needed and closed when idle. */
export class Database {
  private readonly writer: Pg.Pool;
  private readonly readers: Pg.Pool;
  private readonly clients = new Set<Pg.Client>();
  private readonly running = new Set<Promise<unknown>>();
  private closing: Promise<void> | undefined;
  /** Known once the server has answered. */
  private connection: Connection | undefined;
  private readonly settings: Sql;

  private constructor(
    pg: typeof Pg,
    private readonly address: PostgresAddress,
    private readonly options: Timeouts & { project: number },
  ) {
    const { connectMs, silenceMs, statementMs } = options;
    const { clients } = this;
    const connection = () => this.connection;
    class Client extends pg.Client {
      constructor() {
        super({
          ...connection(),
          fallback_application_name: "espalier-memory",
          connectionTimeoutMillis: connectMs,
          query_timeout: statementMs + connectMs,
          keepAlive: true,
        });
        this.setTypeParser(pg.types.builtins.INT8, Number);
        // A lost connection also fails its query, which is where it is reported.
        this.on("error", () => {});
        this.once("end", () => clients.delete(this));
        clients.add(this);
      }
    }
    const pool = (max: number) =>
      new pg.Pool({ Client, max, connectionTimeoutMillis: statementMs, allowExitOnIdle: true }).on("error", () => {});
    [this.writer, this.readers] = [pool(1), pool(maxReaders)];
    // Every statement is written for an index, and must keep to it in tables that have grown since they were analysed.
    this.settings = sql`
      SELECT set_config(name, value, true) FROM json_each_text(${JSON.stringify({
        search_path: "espalier_memory",
        statement_timeout: statementMs,
        idle_in_transaction_session_timeout: silenceMs,
        tcp_user_timeout: silenceMs,
        enable_seqscan: "off",
        enable_bitmapscan: "off",
        enable_hashjoin: "off",
        enable_mergejoin: "off",
        jit: "off",
      })}) AS setting (name, value)`;
  }

  /** It does not connect yet. */
  static async at(
    url: string,
    { project = 0, ...timeouts }: Partial<Timeouts> & { project?: number } = {},
  ): Promise<Database> {
    const pg = await loadDriver();
    try {
      return new Database(pg, new PostgresAddress(pg, url), { ...defaultTimeouts, ...timeouts, project });
    } catch (error) {
      throw new MemoryError("invalid_memory", messageOf(error));
    }
  }

  read<Result>(work: Work<Result>, signal?: AbortSignal): Promise<Result> {
    const begin = sql`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${this.settings}; ${selectFormat}`;
    return this.run(this.readers, { begin, work, signal });
  }

  write<Result>(work: Work<Result>, signal?: AbortSignal): Promise<Result> {
    const begin = sql`BEGIN ISOLATION LEVEL READ COMMITTED; ${this.settings}; ${selectFormat}`;
    return this.run(this.writer, { begin, work, signal });
  }

  /** A write that does not expect the tables. */
  setUp<Result>(work: Work<Result>): Promise<Result> {
    const begin = sql`BEGIN ISOLATION LEVEL READ COMMITTED; ${this.settings}; SELECT 0 AS format`;
    return this.run(this.writer, { begin, work });
  }

  /** Waits for the calls under way, but not for what is left of aborted ones, nor for the server's goodbye. */
  close(): Promise<void> {
    this.closing ??= Promise.allSettled(this.running).then(() => {
      for (const pool of [this.writer, this.readers]) void pool.end();
      for (const { connection } of this.clients) connection.stream.destroy();
    });
    return this.closing;
  }

  /** An aborted call keeps its connection until its statement ends, so that aborts cannot pile up sessions. */
  private async run<Result>(pool: Pg.Pool, transaction: { begin: Sql; work: Work<Result>; signal?: AbortSignal }) {
    const { begin, work, signal } = transaction;
    if (this.closing) throw new MemoryError("store_unavailable", "The memory store is closed. Open it again.");
    signal?.throwIfAborted();
    const attempt = async (retries: number): Promise<Result> => {
      this.connection ??= await this.address.negotiate(this.options.connectMs).catch((error) => this.fail(error));
      const client = await pool.connect().catch((error) => this.fail(error));
      const query = <Row>(statements: Sql) => this.send<Row>(client, statements, signal);
      let [begun, sound] = [false, true];
      try {
        const [{ format = 0 } = {}] = await query<{ format?: number }>(begin);
        begun = true;
        checkFormat(format);
        const result = await work({ query, pause: pauser(signal), project: this.options.project });
        await query(sql`COMMIT`);
        return result;
      } catch (error) {
        sound = codeOf(error) !== "store_unavailable" && (await client.query("ROLLBACK").then(Boolean, () => false));
        // A connection can die unnoticed while it is idle.
        if (sound || begun || retries === 0) throw error;
      } finally {
        client.release(!sound);
      }
      return attempt(retries - 1);
    };
    const done = orAbort(attempt(pool.idleCount), signal);
    this.running.add(done);
    return done.finally(() => this.running.delete(done));
  }

  private async send<Row>(client: Pg.PoolClient, { text }: Sql, signal: AbortSignal | undefined): Promise<Row[]> {
    signal?.throwIfAborted();
    const results = await client.query(text).catch((error) => this.fail(error));
    return [results].flat().at(-1)?.rows ?? [];
  }

  /** The driver's error is not kept as the cause, since it can hold the client, and so the password. */
  private fail(error: unknown): never {
    const problem = `Cannot use the memory in Postgres at ${this.address.name}: ${messageOf(error) || codeOf(error)}.`;
    const fix = tlsFix(error) ?? refusals.find(([codes]) => codes.test(codeOf(error)))?.[1];
    if (fix) throw new MemoryError("store_refused", `${problem} ${fix}`);
    throw new MemoryError("store_unavailable", `${problem} Check that the server is up, and try again.`);
  }
}
