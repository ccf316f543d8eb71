import type { Agent } from "@espalier/tool-context";
import type { LanguageModel } from "ai";
import { z } from "zod";
import { requireBudget } from "../budget.js";
import { modelEnforcement, OWN_SANDBOX } from "../enforcement.js";
import { firstString, isRecord } from "../json.js";
import { checkOptions, text } from "../options.js";
import { listPrice, type Price, priceSchema, usualRates } from "../price.js";
import { requireProgram } from "../programs.js";
import { requireSandbox } from "../request.js";
import { effortOptions } from "./provider-options.js";

/** What every HTTP agent takes. */
export interface LoopSettings {
  /** Default: the provider and the model. */
  id?: string;
  /** How hard the model reasons, in its provider's words, such as `low` or `high`. Default: the provider's. */
  effort?: string;
  /** How many model requests may call tools. After them the model is asked for its answer. Default: 100. */
  maxSteps?: number;
  /** For each request. Default: the provider's, or under a budget up to 64,000. */
  maxOutputTokens?: number;
  /** Default: the list price, at a provider that the list knows. With neither, usage has no `usd`. */
  price?: Price;
}

export interface HttpAgentOptions extends LoopSettings {
  /** Any AI SDK model that can call tools. */
  model: LanguageModel;
}

export const loopShape = {
  id: text.optional(),
  effort: text.optional(),
  maxSteps: z.int().min(1).optional(),
  maxOutputTokens: z.int().min(1).optional(),
  price: priceSchema.optional(),
};

export interface ModelSource {
  id: string;
  loginFix: string;
  listPrice(): Price | undefined;
  /** Throws, with the fix, when a key is needed and there is none. */
  key(): string | undefined;
  load(apiKey: string | undefined): Promise<LanguageModel>;
}

export function loopAgent(source: ModelSource, settings: LoopSettings & { apiKey?: string }): Agent {
  const { id = source.id, maxSteps = 100, maxOutputTokens, effort } = settings;
  const priceNow = (): Price | undefined => settings.price ?? source.listPrice();
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    get priced() {
      return priceNow() !== undefined;
    },
    rates: () => usualRates(priceNow()),
    credentials: () => ({ apiKey: settings.apiKey }),
    enforcement: ({ sandbox }) => modelEnforcement(OWN_SANDBOX, sandbox),
    async preflight({ sandbox }) {
      source.key();
      requireProgram("git", { env: process.env, fix: "Install git, which the search tool runs." });
      await requireSandbox(sandbox);
    },
    async generate(request) {
      const price = priceNow();
      requireBudget(request, { id, priced: price !== undefined, priceFix: 'Give it a "price".' });
      const apiKey = source.key();
      const [{ ToolLoop }, model] = await Promise.all([import("./loop.js"), source.load(apiKey)]);
      const { loginFix } = source;
      return new ToolLoop(request, { id, model, effort, maxSteps, maxOutputTokens, price, apiKey, loginFix }).run();
    },
  };
}

const isModel = (value: unknown): boolean =>
  text.safeParse(value).success || (isRecord(value) && typeof value.doStream === "function");

/** Where a model sends its requests. The SDK's own providers keep that in one of these two ways. */
function urlOf(model: Exclude<LanguageModel, string>): string | undefined {
  const { baseURL, url } = Object(Reflect.get(model, "config"));
  try {
    return firstString(baseURL) || firstString(url({ path: "/", modelId: model.modelId }));
  } catch {
    return undefined;
  }
}

/** A tool loop around any AI SDK model, with file tools and a sandboxed shell. */
export function httpAgent(options: HttpAgentOptions): Agent {
  checkOptions("httpAgent", { model: z.custom(isModel, "must be an AI SDK language model"), ...loopShape }, options);
  const { model, effort } = options;
  if (effort && (typeof model === "string" || !effortOptions(model.provider, effort))) {
    throw new TypeError("httpAgent(): effort: this model's provider has no known setting for it. Set it on the model.");
  }
  const source = {
    id: typeof model === "string" ? model : `${model.provider.split(".")[0]}:${model.modelId}`,
    loginFix: "Check the key of the model's provider.",
    listPrice: () => (typeof model === "string" ? undefined : listPrice(model.modelId, { url: urlOf(model) })),
    key: () => undefined,
    load: async () => model,
  };
  return loopAgent(source, options);
}
