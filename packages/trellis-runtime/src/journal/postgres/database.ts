import type pg from "pg";
import { EspalierError, messageOf } from "../../errors.js";

export type Query = <Row extends object = Record<string, unknown>>(
  text: string,
  values?: readonly unknown[],
) => Promise<Row[]>;

/** One connection. After a failure it is closed, which lets go of its locks. */
export interface Session {
  query: Query;
  close(): Promise<void>;
}

/** A bare "/", "?" or "#" in a password would end the host early, and put part of the password in its name. */
const wellFormed = /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/i;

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

/** The connections to one database. Its errors name the server, and never the password. */
export class Database {
  readonly name: string;
  private readonly pool: pg.Pool;

  private constructor(
    private readonly driver: typeof pg,
    private readonly config: pg.ClientConfig,
  ) {
    const { host, port, database } = new driver.Client(config);
    this.name = `${host}:${port}/${database}`;
    this.pool = new driver.Pool({ ...config, max: 2, query_timeout: 120_000, allowExitOnIdle: true });
    // A broken connection fails the query that is on it, and the pool replaces it.
    this.pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  static async open(url: string): Promise<Database> {
    const driver = await loadDriver();
    const config = { connectionString: url, connectionTimeoutMillis: 30_000, fallback_application_name: "espalier" };
    try {
      if (wellFormed.test(url)) return new Database(driver, config);
    } catch {
      // The driver's own error would hold the password.
    }
    const form = "postgres://user:password@host:5432/database";
    throw new EspalierError(
      "invalid_options",
      `The database's address is not a Postgres URL. Write it as ${form}, and percent-encode signs in the password.`,
    );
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
    let last: Promise<unknown> = client.connect().then(() => client.query(ownerSettings));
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

  private unusable(cause: unknown): EspalierError {
    const problem = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    const fix = "Check that the server is up and that ESPALIER_DATABASE_URL is right.";
    return new EspalierError("journal_unusable", `Cannot use the journal in ${this.name}: ${problem}. ${fix}`, {
      cause,
    });
  }
}
