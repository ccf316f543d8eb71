import type { Usage } from "@espalier/tool-context";
import { z } from "zod";

/** USD per million tokens. */
export interface Price {
  input: number;
  output: number;
  /** For tokens read from the cache. Default: `input`, which is an upper bound. */
  cachedInput?: number;
  /** For tokens written to the cache. Default: 1.25 times `input`, as for Anthropic's five-minute cache. */
  cacheWrite?: number;
}

const rate = z.number().min(0);
export const priceSchema = z.strictObject({
  input: rate,
  output: rate,
  cachedInput: rate.optional(),
  cacheWrite: rate.optional(),
});

/** `input` is without the tokens `read` from the cache, and with those `written` to it. */
export interface TokenCounts {
  input: number;
  read: number;
  written: number;
  output: number;
}

export const ratesOf = (price: Price): Required<Price> => ({
  input: price.input,
  output: price.output,
  cachedInput: price.cachedInput ?? price.input,
  cacheWrite: price.cacheWrite ?? price.input * 1.25,
});

export function toUsage({ input, read, written, output }: TokenCounts, price: Price | undefined): Usage {
  const tokens = { inputTokens: input, cachedInputTokens: read, outputTokens: output };
  if (!price) return tokens;
  const rates = ratesOf(price);
  const cost =
    (input - written) * rates.input + written * rates.cacheWrite + read * rates.cachedInput + output * rates.output;
  return { ...tokens, usd: cost / 1e6 };
}

export function addUsage(total: Usage | undefined, more: Usage): Usage {
  return {
    inputTokens: (total?.inputTokens ?? 0) + more.inputTokens,
    cachedInputTokens: (total?.cachedInputTokens ?? 0) + (more.cachedInputTokens ?? 0),
    outputTokens: (total?.outputTokens ?? 0) + more.outputTokens,
    ...(more.usd !== undefined && { usd: (total?.usd ?? 0) + more.usd }),
  };
}
