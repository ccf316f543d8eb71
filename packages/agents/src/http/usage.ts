import type { Usage } from "@espalier/tool-context";
import type { LanguageModelUsage } from "ai";

/** USD per million tokens. */
export interface Price {
  input: number;
  output: number;
  /** For tokens read from the cache. Default: `input`, which is an upper bound. */
  cachedInput?: number;
  /** For tokens written to the cache. Default: 1.25 times `input`, as for Anthropic's five-minute cache. */
  cacheWrite?: number;
}

/** Adds one request to the total of a call. */
export function addUsage(
  total: Usage | undefined,
  step: LanguageModelUsage,
  price: Price | undefined,
): Usage | undefined {
  if (step.inputTokens === undefined && step.outputTokens === undefined) return total;
  const read = step.inputTokenDetails.cacheReadTokens ?? 0;
  const written = step.inputTokenDetails.cacheWriteTokens ?? 0;
  const input = Math.max(0, (step.inputTokens ?? 0) - read);
  const output = step.outputTokens ?? 0;
  const tokens = {
    inputTokens: (total?.inputTokens ?? 0) + input,
    cachedInputTokens: (total?.cachedInputTokens ?? 0) + read,
    outputTokens: (total?.outputTokens ?? 0) + output,
  };
  if (!price) return tokens;
  const cost =
    (input - written) * price.input +
    written * (price.cacheWrite ?? price.input * 1.25) +
    read * (price.cachedInput ?? price.input) +
    output * price.output;
  return { ...tokens, usd: (total?.usd ?? 0) + cost / 1e6 };
}
