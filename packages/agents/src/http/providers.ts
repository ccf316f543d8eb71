import type { Agent } from "@espalier/tool-context";
import type { LanguageModel } from "ai";
import { z } from "zod";
import { failure, verdicts } from "../failures.js";
import { checkOptions, claudeEffort, httpUrl, text } from "../options.js";
import { listPrice } from "../price.js";
import { type LoopSettings, loopAgent, loopShape } from "./agent.js";
import { amendingFetch } from "./amendments.js";
import { boundedFetch } from "./fetch.js";
import { COMPATIBLE } from "./provider-options.js";

export interface AnthropicOptions extends LoopSettings {
  model: string;
  /** Default: ANTHROPIC_API_KEY, but only without `baseURL`. */
  apiKey?: string;
  /** With or without its `/v1`. Default: ANTHROPIC_BASE_URL, or else Anthropic. */
  baseURL?: string;
}

export interface OpenAICompatibleOptions extends LoopSettings {
  model: string;
  /** Default: OPENAI_API_KEY, but only without `baseURL`. A server of your own may need none. */
  apiKey?: string;
  /** With its `/v1`. Default: OPENAI_BASE_URL, or else OpenAI. */
  baseURL?: string;
  /**
   * Default: `responses` for OpenAI, whose newer models cannot reason and call tools otherwise, `openrouter` for
   * OpenRouter, and `chat` elsewhere.
   */
  api?: "chat" | "responses" | "openrouter";
}

export const ANTHROPIC_URL = "https://api.anthropic.com/v1";
export const OPENAI_URL = "https://api.openai.com/v1";
export const OPENROUTER_URL = "https://openrouter.ai/api/v1";

/** What a user does about a key that is missing or refused, and whether the server is known to need one. */
export interface KeyTerms {
  keyFix: string;
  needsKey?: boolean;
}

const shape = { model: text, apiKey: text.optional(), baseURL: httpUrl.optional(), ...loopShape };

/** A key from the environment goes only to the server that the environment names, or to its provider. */
const keyFor = (options: AnthropicOptions, variable: string): string | undefined =>
  options.apiKey ?? ((options.baseURL === undefined && process.env[variable]) || undefined);

const keyFix = (options: AnthropicOptions, variable: string): string =>
  options.baseURL === undefined ? `Set ${variable}, or give a valid apiKey.` : "Give a valid apiKey beside baseURL.";

/** A model behind Anthropic's Messages API, with prompt caching. */
export const anthropic = (options: AnthropicOptions): Agent => anthropicAgent(options);

export function anthropicAgent(options: AnthropicOptions, terms?: KeyTerms): Agent {
  checkOptions("anthropic", { ...shape, effort: claudeEffort.optional() }, options);
  const id = options.id ?? `anthropic:${options.model}`;
  const loginFix = terms?.keyFix ?? keyFix(options, "ANTHROPIC_API_KEY");
  const url = (): string => options.baseURL ?? (process.env.ANTHROPIC_BASE_URL || ANTHROPIC_URL);
  const key = (): string => {
    const apiKey = keyFor(options, "ANTHROPIC_API_KEY");
    if (!apiKey) throw failure(verdicts.auth, { agent: id, detail: "there is no API key.", loginFix });
    return apiKey;
  };
  const load = async (apiKey: string | undefined): Promise<LanguageModel> => {
    const { createAnthropic } = await import("@ai-sdk/anthropic");
    return createAnthropic({ apiKey, fetch: boundedFetch, baseURL: url().replace(/(\/v1)?\/*$/, "/v1") })(
      options.model,
    );
  };
  return loopAgent({ id, loginFix, key, load, listPrice: () => listPrice(options.model, { url: url() }) }, options);
}

/** A model of OpenAI's, or of any server that speaks one of its APIs. */
export const openaiCompatible = (options: OpenAICompatibleOptions): Agent => compatibleAgent(options);

export function compatibleAgent(options: OpenAICompatibleOptions, terms?: KeyTerms): Agent {
  checkOptions("openaiCompatible", { ...shape, api: z.enum(["chat", "responses", "openrouter"]).optional() }, options);
  const id = options.id ?? `openai-compatible:${options.model}`;
  const loginFix = terms?.keyFix ?? keyFix(options, "OPENAI_API_KEY");
  const url = (): string => options.baseURL ?? (process.env.OPENAI_BASE_URL || OPENAI_URL);
  const isOpenai = (): boolean => /^https:\/\/([\w-]+\.)?api\.openai\.com\//.test(url());
  const key = (): string | undefined => {
    const apiKey = keyFor(options, "OPENAI_API_KEY");
    if (!apiKey && (terms?.needsKey || isOpenai()))
      throw failure(verdicts.auth, { agent: id, detail: "there is no API key.", loginFix });
    return apiKey;
  };
  const load = async (apiKey: string | undefined): Promise<LanguageModel> => {
    if (options.api === "openrouter" || (!options.api && url().startsWith(OPENROUTER_URL))) {
      const { createOpenRouter } = await import("@openrouter/ai-sdk-provider");
      // An absent key would make the provider read OPENROUTER_API_KEY.
      const settings = { apiKey: apiKey ?? "none", baseURL: url(), fetch: boundedFetch };
      return createOpenRouter({ ...settings, compatibility: "strict" }).chat(options.model);
    }
    if (options.api === "responses" || isOpenai()) {
      const { createOpenAI } = await import("@ai-sdk/openai");
      // An absent key would make the provider read OPENAI_API_KEY.
      const provider = createOpenAI({ apiKey: apiKey ?? "none", baseURL: url(), fetch: boundedFetch });
      return provider[options.api ?? "responses"](options.model);
    }
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    return createOpenAICompatible({
      name: COMPATIBLE,
      apiKey,
      baseURL: url(),
      includeUsage: true,
      fetch: amendingFetch(),
    })(options.model);
  };
  return loopAgent({ id, loginFix, key, load, listPrice: () => listPrice(options.model, { url: url() }) }, options);
}
