// The one table of the names that `--agent`, a config's roles, detection and `doctor` know.

import type { Agent } from "@espalier/tool-context";
import { claudeCode } from "./claude/agent.js";
import { codex, locateCodex } from "./codex/agent.js";
import { codexModels, readCatalogue } from "./codex/catalogue.js";
import { setupError } from "./failures.js";
import { geminiCli } from "./gemini/agent.js";
import { ollamaAgent, ollamaModels } from "./http/ollama.js";
import { ANTHROPIC_URL, anthropicAgent, compatibleAgent, OPENAI_URL, OPENROUTER_URL } from "./http/providers.js";
import { openCode } from "./opencode/agent.js";
import { type Environment, httpUrl } from "./options.js";
import { anthropicModels } from "./price.js";

export type Roles<T> = Record<"sol" | "fable" | "terra" | "luna", T>;

/** In each method, `env` holds what differs from this process's environment. */
export interface Source {
  /** For people to read. */
  label: string;
  /** A logged-in `cli` is detected before a `key`, and `last` only if neither is. Without this, it is used only by name. */
  detected?: "cli" | "key" | "last";
  /** The model of each role when the name gives none, where undefined leaves it to the agent. Without this, a name needs its model. */
  defaults?(env: Environment): Promise<Roles<string | undefined>>;
  make(model: string | undefined, env: Environment): Agent;
  /** The models that it has here, as `doctor` shows them. Default: `defaults`, if its preflight passes. */
  installed?(env: Environment): Promise<string[]>;
}

interface Hosted extends Pick<Source, "detected"> {
  keyVariable: string;
  url: string;
  /** Names another server, which may need no key. */
  urlVariable?: string;
  /** What the ids of its agents start with, if not the adapter's own name. */
  idPrefix?: string;
  factory?: typeof anthropicAgent;
  models?: Roles<string>;
}

function hosted({
  keyVariable,
  url,
  urlVariable,
  idPrefix,
  factory = compatibleAgent,
  models,
  detected,
}: Hosted): Source {
  const read = (name: string | undefined, env: Environment): string | undefined =>
    (name && { ...process.env, ...env }[name]?.trim()) || undefined;
  return {
    label: keyVariable,
    detected,
    defaults: models && (async () => models),
    make(model = "", env) {
      const [apiKey, baseURL = url] = [read(keyVariable, env), read(urlVariable, env)];
      if (!httpUrl.safeParse(baseURL).success) throw setupError(`${urlVariable} must be an http or https URL.`);
      const options = { model, apiKey, baseURL, id: idPrefix && `${idPrefix}:${model}` };
      return factory(options, { keyFix: `Set ${keyVariable}.`, needsKey: baseURL === url });
    },
    installed: async (env) => (read(keyVariable, env) ? Object.values(models ?? { any: "MODEL" }) : []),
  };
}

const compatibleHosts: Record<string, [keyVariable: string, url: string]> = {
  openrouter: ["OPENROUTER_API_KEY", OPENROUTER_URL],
  google: ["GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"],
  xai: ["XAI_API_KEY", "https://api.x.ai/v1"],
  deepseek: ["DEEPSEEK_API_KEY", "https://api.deepseek.com/v1"],
  mistral: ["MISTRAL_API_KEY", "https://api.mistral.ai/v1"],
  groq: ["GROQ_API_KEY", "https://api.groq.com/openai/v1"],
  cerebras: ["CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"],
};

/** Leaves every role to the model that the user has chosen in the agent. */
const ownModel = async (): Promise<Roles<undefined>> => ({
  sol: undefined,
  fable: undefined,
  terra: undefined,
  luna: undefined,
});

/** Detection prefers the earlier of two. */
export const sources: Record<string, Source> = {
  claude: {
    label: "Claude Code",
    detected: "cli",
    defaults: async () => ({ sol: "opus", fable: "fable", terra: "sonnet", luna: "haiku" }),
    make: (model = "", env) => claudeCode({ model, env }),
  },
  codex: {
    label: "Codex",
    detected: "cli",
    async defaults(env) {
      const cli = locateCodex({ env });
      return codexModels(await readCatalogue(cli), cli.provider);
    },
    make: (model = "", env) => codex({ model, env }),
  },
  gemini: {
    label: "Gemini CLI",
    detected: "last",
    defaults: ownModel,
    make: (model, env) => geminiCli({ model, env }),
  },
  opencode: { label: "OpenCode", detected: "last", defaults: ownModel, make: (model, env) => openCode({ model, env }) },
  anthropic: hosted({
    ...{ detected: "key", keyVariable: "ANTHROPIC_API_KEY", url: ANTHROPIC_URL, urlVariable: "ANTHROPIC_BASE_URL" },
    factory: anthropicAgent,
    models: anthropicModels,
  }),
  openai: hosted({
    ...{ detected: "key", keyVariable: "OPENAI_API_KEY", url: OPENAI_URL, urlVariable: "OPENAI_BASE_URL" },
    models: { sol: "gpt-6.3-astra", fable: "gpt-6.2-astra", terra: "gpt-6.2-sol", luna: "gpt-6-luna" },
  }),
  ...Object.fromEntries(
    Object.entries(compatibleHosts).map(([idPrefix, [keyVariable, url]]) => [
      idPrefix,
      hosted({ keyVariable, url, idPrefix }),
    ]),
  ),
  ollama: { label: "Ollama", make: (model = "", env) => ollamaAgent(model, env), installed: ollamaModels },
};

/** An agent's id is a name for it too. */
const ALIASES = new Map([
  ["claude-code", "claude"],
  ["gemini-cli", "gemini"],
  ["openai-compatible", "openai"],
]);

function parseAgentName(name: string): { source: Source; model: string | undefined } {
  const [, prefix = "", model] = /^([^:]*)(?::(.*))?$/s.exec(name) ?? [];
  const key = ALIASES.get(prefix) ?? prefix;
  const source = Object.hasOwn(sources, key) ? sources[key] : undefined;
  const quoted = JSON.stringify(name);
  if (!source) {
    const forms = Object.entries(sources).map(([known, { defaults }]) => known + (defaults ? "[:MODEL]" : ":MODEL"));
    throw new TypeError(`${quoted} is not the name of an agent. The names are ${forms.join(", ")}.`);
  }
  if (model === undefined ? !source.defaults : !/^[^\s\p{C}-][^\s\p{C}]*$/u.test(model)) {
    throw new TypeError(`${quoted} names no model. Write it as ${key}:MODEL.`);
  }
  return { source, model };
}

/** Throws a `TypeError` that says how to write it, unless this is the name of an agent. */
export const checkAgentName = (name: string): void => void parseAgentName(name);

const mapRoles = <A, B>(roles: Roles<A>, map: (value: A) => B): Roles<B> => ({
  sol: map(roles.sol),
  fable: map(roles.fable),
  terra: map(roles.terra),
  luna: map(roles.luna),
});

/** An agent for each role, from the source's default models. Roles with one model share one agent. */
export async function defaultAgents(source: Source, env: Environment): Promise<Roles<Agent>> {
  const models = (await source.defaults?.(env)) as Roles<string | undefined>;
  const agents = new Map([...new Set(Object.values(models))].map((model) => [model, source.make(model, env)]));
  return mapRoles(models, (model) => agents.get(model) as Agent);
}

/** What a name such as `claude:sonnet` means in each role. A name without a model gives each role its default one. */
export async function agentsNamed(name: string): Promise<Roles<Agent>> {
  const { source, model } = parseAgentName(name);
  if (model === undefined) return defaultAgents(source, {});
  const agent = source.make(model, {});
  return { sol: agent, fable: agent, terra: agent, luna: agent };
}

/**
 * A whole cast in which this agent does the work, and no other provider takes part. If its model is one of its source's
 * defaults, the others plan and review. Otherwise they may not exist there, and it does everything.
 */
export async function castAround(name: string): Promise<Roles<Agent>> {
  const { source, model } = parseAgentName(name);
  const named = await agentsNamed(name);
  const defaults = model === undefined ? undefined : await source.defaults?.({});
  if (!defaults || !Object.values(defaults).includes(model)) return named;
  return { ...named, sol: source.make(defaults.sol, {}), fable: source.make(defaults.fable, {}) };
}
