import { type Connection, PostgresAddress, tlsFix } from "@espalier/memory-core/internal";
import type pg from "pg";
import { EspalierError, messageOf } from "../../errors.js";
import { hasOwnSession, poolingFix } from "./pooling.js";

export type Query = <Row extends object = Record<string, unknown>>(
  text: string,
  values?: readonly unknown[],
) => Promise<Row[]>;

/** One connection. After a failure it is closed, which lets go of its locks. */
export interface Session {
  query: Query;
  close(): Promise<void>;
}

const connectMs = 30_000;

/** Under the 10 seconds after which another worker may take a run over. */
const ownerPatienceSeconds = 8;

/** The server drops the session of a machine that has vanished, and never acknowledges a commit that it may lose. */
const ownerSettings = `
  SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
  SET tcp_user_timeout = 25000;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

/** Rejects when `work` takes too long. It counts ticks, so time during which this process was blocked counts as one. */
function within<Value>(seconds: number, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    let left = seconds;
    const ticks = setInterval(() => --left === 0 && reject(new Error(`no answer in ${seconds} seconds`)), 1000);
    work.then(resolve, reject).finally(() => clearInterval(ticks));
  });
}

async function loadDriver(): Promise<typeof pg> {
  try {
    return (await import("pg")).default;
  } catch (cause) {
    throw new EspalierError("journal_unusable", 'Cannot load the Postgres driver. Run "npm install pg".', { cause });
  }
}

function fixFor(cause: unknown): string {
  const { code } = Object(cause) as { code?: string };
  // A prepared statement is there twice, or not at all.
  if (code === "42P05" || code === "26000") return poolingFix;
  if (code === "42501")
    return "Make the user the owner of the database, or of the schemas espalier, espalier_memory and espalier_queue in it.";
  return tlsFix(cause) ?? "Check that the server is up and that ESPALIER_DATABASE_URL is right.";
}

/** Says that `subject`, such as "the queue", failed for the driver's reason, and what to do. */
export function unusable(subject: string, cause: unknown): EspalierError {
  if (cause instanceof EspalierError) return cause;
  const problem = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  return new EspalierError("journal_unusable", `Cannot use ${subject}: ${problem}. ${fixFor(cause)}`, { cause });
}

/** The connections to one database. Its errors name the server, and never the password. */
export class Database {
  private readonly pool: pg.Pool;
  private readonly config: pg.ClientConfig;
  private hasSessions = false;

  private constructor(
    private readonly driver: typeof pg,
    readonly name: string,
    readonly connection: Connection,
  ) {
    this.config = { ...connection, connectionTimeoutMillis: connectMs, fallback_application_name: "espalier" };
    this.pool = new driver.Pool({ ...this.config, max: 2, query_timeout: 120_000, allowExitOnIdle: true });
    // A broken connection fails the query that is on it, and the pool replaces it.
    this.pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  static async open(url: string): Promise<Database> {
    const driver = await loadDriver();
    let address: PostgresAddress;
    try {
      address = new PostgresAddress(driver, url);
    } catch (error) {
      throw new EspalierError("invalid_options", messageOf(error));
    }
    const connection = await address.negotiate(connectMs).catch((error: unknown) => {
      throw unusable(`the journal in ${address.name}`, error);
    });
    return new Database(driver, address.name, connection);
  }

  readonly query: Query = (text, values) => this.rows(this.pool.query(text, values as unknown[]));

  /** If this process is suspended halfway, the server rolls back, so that it holds nobody up. */
  async transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect().catch((error: unknown) => Promise.reject(this.unusable(error)));
    const query: Query = (text, values) => this.rows(client.query(text, values as unknown[]));
    try {
      await query("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'");
      const result = await work(query);
      await query("COMMIT");
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  /** A connection for a run's owner. Each statement is prepared once. */
  async session(): Promise<Session> {
    const client = new this.driver.Client(this.config).on("error", () => {});
    const names = new Map<string, string>();
    let failure: Error | undefined;
    let last: Promise<unknown> = client
      .connect()
      .then(() => this.requireOwnSession(client))
      .then(() => client.query(ownerSettings));
    const send = (text: string, values: readonly unknown[] = []): Promise<pg.QueryResult> => {
      if (failure) throw failure;
      if (!names.has(text)) names.set(text, `espalier-${names.size}`);
      return within(ownerPatienceSeconds, client.query({ name: names.get(text), text, values: values as unknown[] }));
    };
    const query: Query = (text, values) => {
      const sent = last.then(() => send(text, values));
      last = sent.catch((error: Error) => {
        failure ??= error;
        client.connection.stream.destroy();
      });
      return this.rows(sent);
    };
    return {
      query,
      async close() {
        // The server would let go of the locks by itself, but only some time after this resolves.
        await query("SELECT pg_advisory_unlock_all()").then(
          () => client.end(),
          () => {},
        );
      },
    };
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async rows<Row>(sent: Promise<pg.QueryResult>): Promise<Row[]> {
    try {
      return (await sent).rows;
    } catch (error) {
      throw this.unusable(error);
    }
  }

  private async requireOwnSession(client: pg.Client): Promise<void> {
    this.hasSessions ||= await hasOwnSession(client, this.pool);
    if (this.hasSessions) return;
    throw new EspalierError("journal_unusable", `Cannot use the journal in ${this.name}. ${poolingFix}`);
  }

  private unusable(cause: unknown): EspalierError {
    return unusable(`the journal in ${this.name}`, cause);
  }
}
