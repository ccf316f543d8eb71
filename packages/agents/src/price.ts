import type { Usage } from "@espalier/tool-context";
import { z } from "zod";

/** USD per million tokens. */
export interface Rates {
  input: number;
  output: number;
  /** For tokens read from the cache. Default: `input`, which is an upper bound. */
  cachedInput?: number;
  /** For tokens written to the cache. Default: 1.25 times `input`, as Anthropic and OpenAI charge. */
  cacheWrite?: number;
}

export interface Price extends Rates {
  /** The rates for the whole of a request whose input, cached or not, has more than `above` tokens. */
  long?: Rates & { above: number };
}

const rate = z.number().min(0);
const rates = { input: rate, output: rate, cachedInput: rate.optional(), cacheWrite: rate.optional() };
export const priceSchema = z.strictObject({
  ...rates,
  long: z.strictObject({ ...rates, above: z.int().min(1) }).optional(),
});

/** `input` is without the tokens `read` from the cache, and with those `written` to it. */
export interface TokenCounts {
  input: number;
  read: number;
  written: number;
  output: number;
}

/** The rates of a request with this many input tokens. */
export function ratesOf(price: Price, inputTokens: number): Required<Rates> {
  const tier = price.long && inputTokens > price.long.above ? price.long : price;
  const { input, output, cachedInput = input, cacheWrite = input * 1.25 } = tier;
  return { input, output, cachedInput, cacheWrite };
}

/** Of one request. */
export function toUsage({ input, read, written, output }: TokenCounts, price: Price | undefined): Usage {
  const tokens = { inputTokens: input, cachedInputTokens: read, outputTokens: output };
  if (!price) return tokens;
  const rates = ratesOf(price, input + read);
  const cost =
    Math.max(0, input - written) * rates.input +
    written * rates.cacheWrite +
    read * rates.cachedInput +
    output * rates.output;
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
