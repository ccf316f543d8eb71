import type { Database } from "better-sqlite3";
import { newerFormat } from "./refusals.js";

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
   CREATE TABLE cache (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;`,
];

/** Brings a database to the newest format, all or nothing. Safe when many processes do it at once. */
export function migrate(db: Database, steps: readonly string[] = migrations): void {
  const version = (): number => {
    const found = db.pragma("user_version", { simple: true }) as number;
    if (found <= steps.length) return found;
    throw newerFormat(db.name, { found, known: steps.length });
  };
  if (version() === steps.length) return;
  db.transaction(() => {
    for (const step of steps.slice(version())) db.exec(step);
    db.pragma(`user_version = ${steps.length}`);
  }).immediate();
}
