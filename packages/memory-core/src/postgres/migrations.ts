import { MemoryError } from "../store/records.js";
import { type Session, Sql, sql } from "./sql.js";

/** "EspM". The first half of each advisory lock, which keeps them apart from those of other programs. */
export const lockSpace = 0x4573704d;
const migrationLock = -1;

/**
 * Entry N takes format N to format N + 1. Once released, an entry never changes.
 *
 * `postings` is the index of words. Unlike a GIN index, it gives a term's newest memories without reading the rest.
 * `address` is a hash of the project, the bank and the id, and `thread` one of the scope and the run.
 * Vectors are plain arrays, so that the tables need no extension. `copied` names what came from SQLite files.
 * `stale` marks the memories that are yet to be indexed again: format 3 cuts scripts without spaces into words, and has
 * terms for corrections.
 */
export const migrations: readonly string[] = [
  `CREATE TABLE format (format integer NOT NULL);
   INSERT INTO format VALUES (0);
   CREATE TABLE scopes (
     scope bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     hash text COLLATE "C" NOT NULL UNIQUE,
     bank text COLLATE "C" NOT NULL,
     tags text NOT NULL,
     memories bigint NOT NULL,
     length bigint NOT NULL
   );
   CREATE INDEX ON scopes (bank);
   CREATE TABLE terms (
     number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     scope bigint NOT NULL,
     memories bigint NOT NULL,
     term text COLLATE "C" NOT NULL,
     UNIQUE (scope, term)
   ) WITH (fillfactor = 70);
   CREATE TABLE memories (
     key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     scope bigint NOT NULL,
     time bigint NOT NULL,
     address text COLLATE "C" NOT NULL UNIQUE,
     thread text COLLATE "C",
     run text,
     fingerprint text NOT NULL,
     id text NOT NULL,
     metadata text NOT NULL,
     terms text NOT NULL,
     text text NOT NULL
   );
   CREATE INDEX ON memories (scope, key);
   CREATE INDEX ON memories (thread, key) WHERE thread IS NOT NULL;
   CREATE TABLE postings (number bigint, key bigint, PRIMARY KEY (number, key));
   CREATE TABLE history (
     version bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     time bigint NOT NULL,
     address text COLLATE "C" NOT NULL,
     bank text NOT NULL,
     id text NOT NULL,
     tags text NOT NULL,
     metadata text NOT NULL,
     text text NOT NULL
   );
   CREATE INDEX ON history (address);
   CREATE TABLE vectors (
     key bigint REFERENCES memories ON DELETE CASCADE,
     model text COLLATE "C",
     vector real[] NOT NULL,
     PRIMARY KEY (key, model)
   );
   ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;
   CREATE TABLE primers (
     address text COLLATE "C" PRIMARY KEY,
     bank text COLLATE "C" NOT NULL,
     id text COLLATE "C" NOT NULL,
     tags text NOT NULL,
     text text NOT NULL
   );
   CREATE INDEX ON primers (bank);
   CREATE TABLE copied (hash text COLLATE "C" PRIMARY KEY);`,
  `ALTER TABLE scopes ADD project integer NOT NULL DEFAULT 0;
   ALTER TABLE primers ADD project integer NOT NULL DEFAULT 0;`,
  `CREATE TABLE stale (key bigint PRIMARY KEY REFERENCES memories ON DELETE CASCADE);
   INSERT INTO stale SELECT key FROM memories WHERE length(text) <> octet_length(text) OR metadata LIKE '%"replaces":%';`,
];

export const selectFormat = sql`SELECT format FROM espalier_memory.format`;

const refused = (message: string): MemoryError => new MemoryError("store_refused", message);

/** Refuses a format that is newer than `steps`. */
export function checkFormat(format: number, steps: readonly string[] = migrations): number {
  if (format <= steps.length) return format;
  throw refused(
    `The memory in Postgres has format ${format}, and this Espalier reads up to ${steps.length}. Upgrade Espalier.`,
  );
}

/** The format, which is 0 for an empty schema and undefined for none. Refuses a database that cannot hold memory. */
async function formatOf({ query }: Session, steps: readonly string[]): Promise<number | undefined> {
  const [found] = await query<{ encoding: string; version: number; tables: string[] | null }>(sql`
    SELECT current_setting('server_encoding') AS encoding, current_setting('server_version_num')::int AS version,
      (SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = n.oid AND relkind = 'r')
       FROM pg_namespace AS n WHERE nspname = 'espalier_memory') AS tables`);
  const { encoding, version, tables } = found as NonNullable<typeof found>;
  if (version < 140_000) throw refused("Memory needs Postgres 14 or later. Upgrade the server.");
  if (encoding !== "UTF8") {
    throw refused(
      `The database is encoded in ${encoding}, and memory needs UTF8. ` +
        "Use one made by: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0",
    );
  }
  if (!tables?.length) return tables?.length;
  if (!tables.includes("format")) {
    throw refused(
      "The schema espalier_memory holds tables that are not Espalier's. Rename it, or use another database.",
    );
  }
  return checkFormat((await query<{ format: number }>(selectFormat))[0]?.format ?? 0, steps);
}

/** Brings a database to the newest format, all or nothing. Safe when many processes do it at once. */
export async function migrate(session: Session, steps: readonly string[] = migrations): Promise<void> {
  const { query } = session;
  await query(sql`SAVEPOINT unread`);
  if ((await formatOf(session, steps)) === steps.length) return;
  // Reading the format took a lock that the process which is migrating would wait for, while this one waits for it.
  await query(sql`ROLLBACK TO unread`);
  await query(sql`SELECT pg_advisory_xact_lock(${lockSpace}, ${migrationLock})`);
  const format = await formatOf(session, steps);
  if (format === steps.length) return;
  if (format === undefined) await query(sql`CREATE SCHEMA espalier_memory`);
  // Every transaction starts by reading the format, so this waits for those of older processes.
  if (format) await query(sql`LOCK TABLE format`);
  for (const step of steps.slice(format)) await query(new Sql(step));
  await query(sql`UPDATE format SET format = ${steps.length}`);
}

/** The schema that has pgvector, which is installed if this role may do that. */
export async function findPgvector({ query }: Session): Promise<Sql> {
  const select = sql`SELECT extnamespace::regnamespace::text AS name FROM pg_extension WHERE extname = 'vector'`;
  const [installed] = await query<{ name: string }>(select);
  if (installed) return new Sql(installed.name);
  await query(sql`SELECT pg_advisory_xact_lock(${lockSpace}, ${migrationLock})`);
  const [created] = await query<{ name: string }>(
    sql`CREATE EXTENSION IF NOT EXISTS vector SCHEMA public; ${select}`,
  ).catch((error) => {
    if (error.code !== "store_refused") throw error;
    throw refused(
      "An embeddingModel needs pgvector. Install it on the server and run CREATE EXTENSION vector in this database " +
        `as a superuser, or leave the model out.\n${error.message}`,
    );
  });
  return new Sql(created?.name ?? "public");
}
