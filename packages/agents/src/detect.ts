import type { Agent, SandboxSetting } from "@espalier/tool-context";
import { defaultAgents, type Roles, type Source, sources } from "./names.js";
import { checkOptions, type Environment, environment } from "./options.js";

export interface DetectedAgents {
  agents: Roles<Agent>;
  /** What was found, for the user to read, such as "Claude Code and Codex". */
  source: string;
}

export const waysToGetAgents = `No agent was found. Any one of these will do:
  Claude Code:   npm install -g @anthropic-ai/claude-code && claude auth login
  Codex:         npm install -g @openai/codex && codex login
  Gemini CLI:    npm install -g @google/gemini-cli && gemini
  OpenCode:      npm install -g opencode-ai && opencode
  An API key:    set ANTHROPIC_API_KEY or OPENAI_API_KEY
  Anything else: name it, as in --agent ollama:MODEL, or in espalier.config.ts`;

/** What each of these gives, in order, without those that reject or give nothing. */
async function fulfilled<T>(attempts: Promise<T | undefined>[]): Promise<T[]> {
  const results = await Promise.allSettled(attempts);
  return results.flatMap((result) => (result.status === "fulfilled" && result.value) || []);
}

async function find(kind: Source["detected"], env: Environment): Promise<DetectedAgents[]> {
  const examine = async (source: Source): Promise<DetectedAgents | undefined> => {
    if ((await source.installed?.(env))?.length === 0) return undefined;
    const agents = await defaultAgents(source, env);
    if (kind !== "key") await agents.sol.preflight?.({ sandbox: false });
    return { agents, source: source.label };
  };
  const attempts = Object.values(sources).flatMap((source) => (source.detected === kind ? examine(source) : []));
  // A CLI that fails may not be installed. A key was set on purpose, so what is wrong with it is said.
  if (kind === "key") await Promise.all(attempts);
  return fulfilled(attempts);
}

const confinable = (candidates: DetectedAgents[]): Promise<DetectedAgents[]> =>
  fulfilled(
    candidates.map(async (candidate) => {
      await candidate.agents.sol.preflight?.({ sandbox: { network: false } });
      return candidate;
    }),
  );

/** With two providers, each pair of roles has one of each, so that a review crosses providers. */
function combine([first, second]: DetectedAgents[]): DetectedAgents | undefined {
  if (!first || !second) return first;
  const agents = { ...first.agents, fable: second.agents.fable, luna: second.agents.luna };
  return { agents, source: `${first.source} and ${second.source}` };
}

/**
 * Maps the roles to Claude Code and Codex, or else to the API keys, or else to the other CLIs, without calling a model.
 * `env` is the whole environment. A CLI that cannot be confined comes after the keys, and its preflight then names the fix.
 */
export async function detectAgents(options: { env?: Environment } = {}): Promise<DetectedAgents | null> {
  checkOptions("detectAgents", { env: environment.optional() }, options);
  const { env = process.env } = options;
  // Only the differences are passed on, so the adapters still drop what they would drop from this process's.
  const names = Object.keys({ ...process.env, ...env }).filter((name) => env[name] !== process.env[name]);
  const overrides = Object.fromEntries(names.map((name) => [name, env[name]]));
  const clis = await find("cli", overrides);
  const usual = combine(await confinable(clis)) ?? combine(await find("key", overrides)) ?? combine(clis);
  return usual ?? combine(await find("last", overrides)) ?? null;
}

/** The names that this machine has the program, login, key or server for, by source. No model is called. */
export function availableNames({
  sandbox,
}: {
  sandbox: SandboxSetting;
}): Promise<{ label: string; names: string[] }[]> {
  const modelsOf = async (source: Source): Promise<(string | undefined)[]> => {
    if (source.installed) return source.installed({});
    const models = Object.values((await source.defaults?.({})) ?? {});
    await source.make(models[0], {}).preflight?.({ sandbox });
    return models;
  };
  return fulfilled(
    Object.entries(sources).map(async ([name, source]) => {
      const models = await modelsOf(source);
      const names = [
        ...(source.defaults ? [name] : []),
        ...models.flatMap((model) => (model ? `${name}:${model}` : [])),
      ];
      return models.length > 0 ? { label: source.label, names: [...new Set(names)] } : undefined;
    }),
  );
}
