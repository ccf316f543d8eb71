// How each provider of the AI SDK is told the same things.

import type { JSONValue, LanguageModel } from "ai";

/** The name under which the provider for compatible servers is made. It sends back only signatures kept under this one. */
export const COMPATIBLE = "google";

export const providerOf = (model: LanguageModel): string => (typeof model === "string" ? model : model.provider);
export const modelIdOf = (model: LanguageModel): string => (typeof model === "string" ? model : model.modelId);

type Options = Record<string, Record<string, JSONValue>>;

/** Undefined for a provider whose setting for it is not known. */
export function effortOptions(provider: string, effort: string): Options | undefined {
  if (provider === "openrouter") return { openrouter: { reasoning: { effort } } };
  if (provider.includes("anthropic")) return { anthropic: { effort } };
  // The SDK would leave it out for a model that it does not take for a reasoning one.
  if (/^(openai|azure)\b/.test(provider)) return { openai: { reasoningEffort: effort, forceReasoning: true } };
  if (provider === `${COMPATIBLE}.chat`) return { openaiCompatible: { reasoningEffort: effort } };
  if (provider.startsWith("google.")) return { google: { thinkingConfig: { thinkingLevel: effort } } };
  const [own] = /^(xai|groq|cerebras|deepseek|mistral)\b/.exec(provider) ?? [];
  return own ? { [own]: { reasoningEffort: effort } } : undefined;
}

export function providerOptions(model: LanguageModel, effort: string | undefined): Options {
  const options = (effort && effortOptions(providerOf(model), effort)) || {};
  return { ...options, openai: { ...options.openai, store: false } };
}

/** Anthropic's API needs a limit on output, and for a model that is not Claude the SDK sends 4,096. */
export const fallbackOutputLimit = (model: LanguageModel): number | undefined =>
  providerOf(model).includes("anthropic") && !modelIdOf(model).includes("claude") ? 32_000 : undefined;

/** OpenRouter passes the marks on. Its other providers cache unasked, or would charge for storing. */
export const takesCacheMarks = (model: LanguageModel): boolean =>
  providerOf(model) !== "openrouter" || modelIdOf(model).includes("claude");
