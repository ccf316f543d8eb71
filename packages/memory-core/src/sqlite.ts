import { z } from "zod";
import { type EmbeddingOptions, embeddingOptionsSchema } from "./indexed/options.js";
import { IndexedMemoryStore } from "./indexed/store.js";
import { Database } from "./sqlite/database.js";
import { readerOf } from "./sqlite/reader.js";
import { writerOf } from "./sqlite/writer.js";
import type { BuiltInMemoryStore } from "./store/contract.js";
import { checked } from "./store/records.js";

export type { EmbeddingModel } from "./indexed/semantics.js";

export interface SqliteMemoryOptions extends EmbeddingOptions {
  /** Created if it is missing, with its folders, for its owner alone. `:memory:` keeps nothing. */
  path: string;
}

const optionsSchema = embeddingOptionsSchema.extend({ path: z.string().min(1) });

/** Opens the store at `path`, creating it and migrating it as needed. Any number of processes may share it. */
export async function openSqliteMemoryStore(options: SqliteMemoryOptions): Promise<BuiltInMemoryStore> {
  const { path, ...embedding } = checked(optionsSchema, options, "The options object");
  const database = await Database.open(path);
  return IndexedMemoryStore.open(
    {
      id: database.id,
      read: (work, signal) => database.read((session) => work(readerOf(session)), signal),
      write: (work, signal) => database.write((session) => work(writerOf(session)), signal),
      erase: (work) => database.erase((session) => work(writerOf(session))),
      close: () => database.close(),
    },
    embedding,
  );
}
