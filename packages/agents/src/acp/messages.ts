// The fields that are read from an agent's messages. Agents add kinds and fields of their own, which are passed over.

import { z } from "zod";
import { lenient, tokenCount } from "../json.js";

const [string, count] = [lenient(z.string()), lenient(tokenCount)];

export const updateSchema = z.object({
  sessionUpdate: z.string(),
  content: lenient(z.object({ text: z.string() })),
  messageId: string,
  title: string,
  kind: string,
  status: string,
  /** The tokens in the context window. */
  used: count,
  cost: lenient(z.object({ amount: z.number().nonnegative(), currency: z.string() })),
  /** Gemini CLI starts its message again after a broken stream. */
  _meta: lenient(z.object({ reset: z.boolean() })),
});
export type Update = z.infer<typeof updateSchema>;

export const resultSchema = z
  .object({
    stopReason: string,
    usage: lenient(
      z.object({
        inputTokens: tokenCount,
        outputTokens: tokenCount,
        totalTokens: count,
        thoughtTokens: count,
        cachedReadTokens: count,
        cachedWriteTokens: count,
      }),
    ),
  })
  .partial()
  .catch({});
export type Result = z.infer<typeof resultSchema>;
