import { existsSync } from "node:fs";
import { z } from "zod";
import { type EmbeddingOptions, embeddingOptionsSchema } from "./indexed/options.js";
import { IndexedMemoryStore } from "./indexed/store.js";
import { copyFile, type MemoryCopy } from "./postgres/copy.js";
import { Database } from "./postgres/database.js";
import { findPgvector, migrate } from "./postgres/migrations.js";
import { readerOf } from "./postgres/reader.js";
import { sql } from "./postgres/sql.js";
import { writerOf } from "./postgres/writer.js";
import { Database as SqliteFile } from "./sqlite/database.js";
import type { BuiltInMemoryStore } from "./store/contract.js";
import { checked } from "./store/records.js";

export type { EmbeddingModel } from "./indexed/semantics.js";
export type { MemoryCopy };

export interface PostgresMemoryOptions extends EmbeddingOptions {
  /** Such as `postgres://user:password@host:5432/database`. With an `embeddingModel`, the server needs pgvector. */
  url: string;
  /** Keeps its banks apart from those of the database's other projects. Give a journal's `project.number`. Default: 0. */
  project?: number;
}

const placeShape = { url: z.string().trim(), project: z.int32().min(0).optional() };
const optionsSchema = embeddingOptionsSchema.extend(placeShape);
const copySchema = z.strictObject({ path: z.string().refine(existsSync, "there is no such file"), ...placeShape });

/** Opens the store in the schema `espalier_memory`, creating it and migrating it as needed. */
export async function openPostgresMemoryStore(options: PostgresMemoryOptions): Promise<BuiltInMemoryStore> {
  const { url, project, ...embedding } = checked(optionsSchema, options, "The options object");
  const database = await Database.at(url, { project });
  try {
    await database.setUp(migrate);
    const pgvector = embedding.embeddingModel ? await database.setUp(findPgvector) : sql`public`;
    return await IndexedMemoryStore.open(
      {
        id: "postgres",
        read: (work, signal) => database.read((session) => work(readerOf(session, pgvector)), signal),
        write: (work, signal) => database.write((session) => work(writerOf(session)), signal),
        erase: (work) => database.write((session) => work(writerOf(session))),
        close: () => database.close(),
      },
      embedding,
    );
  } catch (error) {
    await database.close();
    throw error;
  }
}

/**
 * Copies the SQLite store at `path` into Postgres: every bank, with its primers, history, timestamps and embeddings.
 * The file keeps what it has. A copy that was cut short, or whose file has grown, is completed by calling this again.
 */
export async function copySqliteMemoryToPostgres(
  options: { path: string } & Pick<PostgresMemoryOptions, "url" | "project">,
): Promise<MemoryCopy> {
  const { path, url, project } = checked(copySchema, options, "The options object");
  const target = await Database.at(url, { project });
  const file = await SqliteFile.open(path);
  try {
    await target.setUp(migrate);
    return await file.read((session) => copyFile(session, target));
  } finally {
    await Promise.all([file.close(), target.close()]);
  }
}
