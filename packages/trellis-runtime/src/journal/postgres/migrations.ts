import { EspalierError } from "../../errors.js";
import { newerFormat } from "../refusals.js";
import type { Database, Query } from "./database.js";

/**
 * Entry N takes format N to format N + 1. Once released, an entry never changes. JSON is kept as text, since `jsonb`
 * refuses NUL and lone surrogates.
 */
export const migrations: readonly string[] = [
  `CREATE SCHEMA IF NOT EXISTS espalier;
   CREATE TABLE espalier.format (version integer NOT NULL);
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
];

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
    for (const step of steps.slice(await version(query))) await query(step);
    await query("UPDATE espalier.format SET version = $1", [steps.length]);
  });
}
