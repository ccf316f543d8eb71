import { z } from "zod";
import { Database, messageOf } from "./sqlite/database.js";
import { type EmbeddingModel, Semantics } from "./sqlite/semantics.js";
import { SqliteMemoryStore } from "./sqlite/store.js";
import type { MemoryStore } from "./store/contract.js";
import { checked } from "./store/records.js";

export type { EmbeddingModel };

export interface SqliteMemoryOptions {
  /** Created if it is missing, with its folders, for its owner alone. `:memory:` keeps nothing. */
  path: string;
  /** An AI SDK embedding model, which adds recall by meaning. It is sent the queries and the texts of memories. */
  embeddingModel?: EmbeddingModel;
  /** Told of each failure of the model, which fails no call. Default: one process warning. */
  onEmbeddingError?: (error: unknown) => void;
}

const isFunction = (value: unknown): boolean => typeof value === "function";

const optionsSchema = z.strictObject({
  path: z.string().min(1),
  embeddingModel: z
    .custom<EmbeddingModel>((model) => isFunction(Object(model).doEmbed), "expected an AI SDK embedding model object")
    .optional(),
  onEmbeddingError: z.custom<(error: unknown) => void>(isFunction, "expected a function").optional(),
});

function warnOnce(): (error: unknown) => void {
  let warned = false;
  return (error) => {
    if (!warned) process.emitWarning(`The embedding model failed, so memory may match words only: ${messageOf(error)}`);
    warned = true;
  };
}

/** Opens the store at `path`, creating it and migrating it as needed. Any number of processes may share it. */
export async function openSqliteMemoryStore(options: SqliteMemoryOptions): Promise<Required<MemoryStore>> {
  const { path, embeddingModel, onEmbeddingError = warnOnce() } = checked(optionsSchema, options, "The options object");
  const database = await Database.open(path);
  return new SqliteMemoryStore(database, embeddingModel && new Semantics(database, embeddingModel, onEmbeddingError));
}
