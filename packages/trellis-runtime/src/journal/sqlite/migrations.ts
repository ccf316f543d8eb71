import type { Database } from "better-sqlite3";
import { EspalierError } from "../../errors.js";
import { newerFormat } from "../refusals.js";

/** "EspJ". It tells a journal from any other SQLite file. */
const applicationId = 0x4573704a;

/** Entry N takes format N to format N + 1. Once released, an entry never changes. */
export const migrations: readonly string[] = [
  `CREATE TABLE runs (
     number INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     status TEXT NOT NULL,
     epoch INTEGER NOT NULL,
     cancel_requested INTEGER NOT NULL DEFAULT 0,
     spend TEXT
   ) STRICT;
   CREATE TABLE events (
     run INTEGER NOT NULL REFERENCES runs (number),
     seq INTEGER NOT NULL,
     epoch INTEGER NOT NULL,
     at INTEGER NOT NULL,
     sum INTEGER NOT NULL,
     body TEXT NOT NULL,
     PRIMARY KEY (run, seq)
   ) STRICT;
   CREATE TABLE outbox (
     number INTEGER PRIMARY KEY AUTOINCREMENT,
     run_id TEXT NOT NULL,
     parcel TEXT NOT NULL
   ) STRICT;
   CREATE TABLE inbox (
     run INTEGER NOT NULL REFERENCES runs (number),
     subject TEXT NOT NULL,
     message TEXT NOT NULL,
     UNIQUE (run, subject)
   ) STRICT;
   CREATE TABLE cache (key TEXT PRIMARY KEY, sum INTEGER NOT NULL, value TEXT NOT NULL) STRICT;`,
];

/** The format of a database, 0 for an empty one. Refuses one that is newer than `steps`, or is not a journal. */
export function formatOf(db: Database, steps: readonly string[] = migrations): number {
  const { found, owner, tables } = db
    .prepare(
      `SELECT user_version AS found, application_id AS owner, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_user_version, pragma_application_id`,
    )
    .get() as { found: number; owner: number; tables: number };
  if (owner !== applicationId && (owner !== 0 || found !== 0 || tables !== 0))
    throw new EspalierError("journal_unusable", `${db.name} is a database, but not a journal. Move it away.`);
  if (found > steps.length) throw newerFormat(db.name, { found, known: steps.length });
  return found;
}

/** Brings a database to the newest format, all or nothing. Safe when many processes do it at once. */
export function migrate(db: Database, steps: readonly string[] = migrations): void {
  if (formatOf(db, steps) === steps.length) return;
  db.transaction(() => {
    for (const step of steps.slice(formatOf(db, steps))) db.exec(step);
    db.pragma(`application_id = ${applicationId}`);
    db.pragma(`user_version = ${steps.length}`);
  }).immediate();
}
