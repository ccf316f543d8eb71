import { z } from "zod";
import { messageOf } from "../store/records.js";
import type { EmbeddingModel } from "./semantics.js";

export interface EmbeddingOptions {
  /** An AI SDK embedding model, which adds recall by meaning. It is sent the queries and the texts of memories. */
  embeddingModel?: EmbeddingModel;
  /** Told of each failure of the model, which fails no call. Default: one process warning. */
  onEmbeddingError?: (error: unknown) => void;
}

const isFunction = (value: unknown): boolean => typeof value === "function";

export const embeddingOptionsSchema = z.strictObject({
  embeddingModel: z
    .custom<EmbeddingModel>((model) => isFunction(Object(model).doEmbed), "expected an AI SDK embedding model object")
    .optional(),
  onEmbeddingError: z.custom<(error: unknown) => void>(isFunction, "expected a function").optional(),
});

export function warnOnce(): (error: unknown) => void {
  let warned = false;
  return (error) => {
    if (!warned) process.emitWarning(`The embedding model failed, so memory may match words only: ${messageOf(error)}`);
    warned = true;
  };
}
