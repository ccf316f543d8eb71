import { createRequire } from "node:module";
import type { Usage } from "@espalier/tool-context";
import type * as PriceList from "@pydantic/genai-prices";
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

/** What an agent gives as its `rates`. */
export const usualRates = (price: Price | undefined): Required<Rates> | undefined => price && ratesOf(price, 0);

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

/** The list is large, and `priced` cannot wait for an import. It fetches nothing unless told to. */
const priceList = (): typeof PriceList => createRequire(import.meta.url)("@pydantic/genai-prices");

/** OpenAI's rates for a request of more than 272,000 input tokens follow from its ordinary ones. */
const openaiRates = (input: number, output: number, cachedInput: number): Price => ({
  ...{ input, output, cachedInput },
  long: { above: 272_000, input: 2 * input, output: 1.5 * output, cachedInput: 2 * cachedInput },
});

/** The default model of each role. */
export const anthropicModels = {
  sol: "claude-opus-5-6",
  fable: "claude-fable-5-2",
  terra: "claude-sonnet-5-6",
  luna: "claude-haiku-5-5",
};

/** Default models that are newer than the list, which outranks these once it has them. */
const NOT_YET_LISTED = new Map<string, Price>([
  ["anthropic claude-opus-5-6", { input: 4, output: 20, cachedInput: 0.2 }],
  ["anthropic claude-fable-5-2", { input: 8, output: 40, cachedInput: 0.2 }],
  ["anthropic claude-sonnet-5-6", { input: 2, output: 10, cachedInput: 0.1 }],
  ["openai gpt-6.3-astra", openaiRates(8, 40, 0.4)],
  ["openai gpt-6.2-astra", openaiRates(8, 40, 0.4)],
  ["openai gpt-6.2-sol", openaiRates(2, 10, 0.1)],
]);

/** Charges that the four counts of tokens do not show. */
const UNCOUNTED = ["requests_kcount", "output_reasoning_mtok", "output_citation_mtok"];

function fromListing(listing: PriceList.ModelPrice): Price | undefined {
  const { input_mtok: input, output_mtok: output, cache_read_mtok: read, cache_write_mtok: written } = listing;
  if (input === undefined || output === undefined || UNCOUNTED.some((key) => key in listing)) return undefined;
  const ratesAbove = (size: number): Rates => {
    const at = (rate: typeof input): number =>
      typeof rate === "number" ? rate : (rate.tiers.findLast(({ start }) => start <= size)?.price ?? rate.base);
    return { input: at(input), output: at(output), cachedInput: at(read ?? input), cacheWrite: at(written ?? input) };
  };
  const tiers = [input, output, read, written].flatMap((rate) => (typeof rate === "object" ? rate.tiers : []));
  const [above, ...more] = new Set(tiers.map(({ start }) => start));
  if (more.length > 0) return undefined;
  return { ...ratesAbove(0), ...(above !== undefined && { long: { ...ratesAbove(above), above } }) };
}

/** The list matches only the start of an address, which another host's name can share. */
function providerAt(url: string): PriceList.Provider | undefined {
  if (!URL.canParse(url) || !url.startsWith("https:")) return undefined;
  const { origin } = new URL(url);
  const provider = priceList().findProvider({ providerApiUrl: origin });
  // A pattern may leave the top-level domain open.
  return provider && new RegExp(`^(?:${provider.api_pattern})((?<=\\.)\\w+)?$`).test(origin) ? provider : undefined;
}

/**
 * Today's list price of a model, at the server with this `url` or at the `provider` with this id, such as `google`. The
 * model's name alone is never enough, since any server may use it.
 */
export function listPrice(model: string, where: { url: string | undefined } | { provider: string }): Price | undefined {
  const provider =
    "provider" in where ? priceList().findProvider({ providerId: where.provider }) : providerAt(where.url ?? "");
  if (!provider) return undefined;
  const listing = priceList().calcPrice({}, model, { providerId: provider.id })?.model_price;
  if (listing && provider.id === "openrouter" && model.endsWith(":free")) return { input: 0, output: 0 };
  return listing ? fromListing(listing) : NOT_YET_LISTED.get(`${provider.id} ${model}`);
}
