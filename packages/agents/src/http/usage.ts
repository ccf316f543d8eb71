import type { LanguageModelUsage } from "ai";
import { z } from "zod";
import { lenient, tokenCount } from "../json.js";
import type { TokenCounts } from "../price.js";

const count = lenient(tokenCount);

/** Undefined when the provider reported nothing. */
export function countsOf(usage: LanguageModelUsage): TokenCounts | undefined {
  if (usage.inputTokens === undefined && usage.outputTokens === undefined) return undefined;
  const read = count.parse(usage.inputTokenDetails.cacheReadTokens) ?? 0;
  // The SDK passes on no cache writes of a compatible server.
  const written =
    usage.inputTokenDetails.cacheWriteTokens ?? Object(usage.raw?.prompt_tokens_details).cache_write_tokens;
  return {
    input: Math.max(0, (count.parse(usage.inputTokens) ?? 0) - read),
    read,
    written: count.parse(written) ?? 0,
    output: count.parse(usage.outputTokens) ?? 0,
  };
}

const openingSchema = z.object({
  message: z.object({
    usage: z.object({
      input_tokens: tokenCount,
      cache_read_input_tokens: count,
      cache_creation_input_tokens: count,
      output_tokens: count,
    }),
  }),
});

/** Anthropic states the input in the first event of an answer, which is all that is known of one that breaks off. */
export function openingCounts(event: unknown): TokenCounts | undefined {
  if ((event as { type?: unknown } | null)?.type !== "message_start") return undefined;
  const usage = openingSchema.safeParse(event).data?.message.usage;
  if (!usage) return undefined;
  const written = usage.cache_creation_input_tokens ?? 0;
  const read = usage.cache_read_input_tokens ?? 0;
  return { input: usage.input_tokens + written, read, written, output: usage.output_tokens ?? 0 };
}
