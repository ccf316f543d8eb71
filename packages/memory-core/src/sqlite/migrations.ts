import type { Database } from "better-sqlite3";
import { MemoryError } from "../store/records.js";

/** "EspM". It tells a memory file from any other SQLite file. */
const applicationId = 0x4573704d;

/**
 * Entry N takes format N to format N + 1. Once released, an entry never changes.
 *
 * `memories.terms` lists a text's term numbers in base 36, and FTS5 indexes that list. `stale` marks the memories
 * that are yet to be indexed again: format 2 cuts scripts without spaces into words, and has terms for corrections.
 */
export const migrations: readonly string[] = [
  `CREATE TABLE scopes (
     scope INTEGER PRIMARY KEY,
     bank TEXT NOT NULL,
     tags TEXT NOT NULL,
     memories INTEGER NOT NULL,
     length INTEGER NOT NULL,
     UNIQUE (bank, tags)
   ) STRICT;
   CREATE TABLE terms (
     number INTEGER PRIMARY KEY,
     scope INTEGER NOT NULL,
     term TEXT NOT NULL,
     memories INTEGER NOT NULL,
     UNIQUE (scope, term)
   ) STRICT;
   CREATE TABLE memories (
     key INTEGER PRIMARY KEY AUTOINCREMENT,
     bank TEXT NOT NULL,
     id TEXT NOT NULL,
     scope INTEGER NOT NULL,
     run TEXT,
     time INTEGER NOT NULL,
     fingerprint TEXT NOT NULL,
     metadata TEXT NOT NULL,
     terms TEXT NOT NULL,
     text TEXT NOT NULL,
     UNIQUE (bank, id)
   ) STRICT;
   CREATE INDEX memories_by_scope ON memories (scope);
   CREATE INDEX memories_by_run ON memories (scope, run) WHERE run IS NOT NULL;
   CREATE VIRTUAL TABLE search USING fts5 (
     terms, content = memories, content_rowid = key, tokenize = ascii, detail = none, columnsize = 0
   );
   INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
   CREATE TABLE history (
     version INTEGER PRIMARY KEY,
     bank TEXT NOT NULL,
     id TEXT NOT NULL,
     tags TEXT NOT NULL,
     time INTEGER NOT NULL,
     metadata TEXT NOT NULL,
     text TEXT NOT NULL
   ) STRICT;
   CREATE INDEX history_by_id ON history (bank, id);
   CREATE TABLE vectors (
     key INTEGER NOT NULL,
     model TEXT NOT NULL,
     vector BLOB NOT NULL,
     UNIQUE (key, model)
   ) STRICT;
   CREATE TABLE primers (
     bank TEXT NOT NULL,
     id TEXT NOT NULL,
     tags TEXT NOT NULL,
     text TEXT NOT NULL,
     UNIQUE (bank, id)
   ) STRICT;`,
  `CREATE TABLE stale (key INTEGER PRIMARY KEY) STRICT;
   INSERT INTO stale SELECT key FROM memories
   WHERE length(text) <> length(CAST(text AS BLOB)) OR metadata LIKE '%"replaces":%';`,
];

/** The format of a database, 0 for an empty one. Refuses one that is newer than `steps`, or is not a memory store. */
export function formatOf(db: Database, steps: readonly string[] = migrations): number {
  const { format, owner, tables } = db
    .prepare(
      `SELECT user_version AS format, application_id AS owner, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_user_version, pragma_application_id`,
    )
    .get() as { format: number; owner: number; tables: number };
  if (owner !== applicationId && (owner !== 0 || format !== 0 || tables !== 0)) {
    throw new MemoryError("store_refused", `${db.name} is a database, but not a memory store. Choose another path.`);
  }
  if (format <= steps.length) return format;
  throw new MemoryError(
    "store_refused",
    `${db.name} has format ${format}, and this Espalier reads up to ${steps.length}. Upgrade Espalier.`,
  );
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
