import type { Agent } from "@espalier/tool-context";
import { claudeCode } from "./claude/agent.js";
import { codex, locateCodex } from "./codex/agent.js";
import { type CatalogueModel, readCatalogue } from "./codex/catalogue.js";
import { ANTHROPIC_URL, anthropic, OPENAI_URL, openaiCompatible } from "./http/providers.js";
import { checkOptions, type Environment, environment } from "./options.js";

type Roles<T> = Record<"sol" | "fable" | "terra" | "luna", T>;

export interface DetectedAgents {
  agents: Roles<Agent>;
  /** What was found, for the user to read, such as "Claude Code and Codex". */
  source: string;
}

export const waysToGetAgents = `No agent was found. Any one of these will do:
  Claude Code:   npm install -g @anthropic-ai/claude-code && claude auth login
  Codex:         npm install -g @openai/codex && codex login
  An API key:    set ANTHROPIC_API_KEY or OPENAI_API_KEY
  Anything else: name your agents in espalier.config.ts`;

const CLAUDE_ALIASES = { sol: "opus", fable: "fable", terra: "sonnet", luna: "haiku" };
const ANTHROPIC_MODELS = {
  sol: "claude-opus-5-6",
  fable: "claude-fable-5-2",
  terra: "claude-sonnet-5-6",
  luna: "claude-haiku-5-5",
};
const OPENAI_MODELS = { sol: "gpt-6.3-astra", fable: "gpt-6.2-astra", terra: "gpt-6.2-sol", luna: "gpt-6-luna" };

const forRoles = (models: Roles<string>, make: (model: string) => Agent): Roles<Agent> => ({
  sol: make(models.sol),
  fable: make(models.fable),
  terra: make(models.terra),
  luna: make(models.luna),
});

/** Picks by family, in the catalogue's own order. The two roles of a pair differ whenever it lists two models. */
export function codexModels(catalogue: CatalogueModel[]): Roles<string> | undefined {
  const listed = catalogue
    .filter(({ visibility }) => visibility === "list")
    .sort((a, b) => (a.priority ?? 0) - (b.priority ?? 0))
    .map(({ slug }) => slug);
  const [sol] = listed;
  if (sol === undefined) return undefined;
  const pick = (family: RegExp, other: string): string => {
    const others = listed.filter((slug) => slug !== other);
    return others.find((slug) => family.test(slug)) ?? others[0] ?? other;
  };
  const terra = pick(/-(sol|terra)$/, sol);
  return { sol, fable: pick(/-astra$/, sol), terra, luna: pick(/-(luna|mini)$/, terra) };
}

async function loggedInClis(env: Environment): Promise<DetectedAgents[]> {
  const findClaude = async (): Promise<DetectedAgents> => {
    const agents = forRoles(CLAUDE_ALIASES, (model) => claudeCode({ model, env }));
    await agents.sol.preflight?.({ sandbox: false });
    return { agents, source: "Claude Code" };
  };
  const findCodex = async (): Promise<DetectedAgents | undefined> => {
    const models = codexModels(await readCatalogue(locateCodex({ env })));
    if (!models) return undefined;
    const agents = forRoles(models, (model) => codex({ model, env }));
    await agents.sol.preflight?.({ sandbox: false });
    return { agents, source: "Codex" };
  };
  const found = await Promise.allSettled([findClaude(), findCodex()]);
  return found.flatMap((result) => (result.status === "fulfilled" && result.value) || []);
}

function keys(env: Environment): DetectedAgents[] {
  const providers = [
    { prefix: "ANTHROPIC", factory: anthropic, models: ANTHROPIC_MODELS, url: ANTHROPIC_URL },
    { prefix: "OPENAI", factory: openaiCompatible, models: OPENAI_MODELS, url: OPENAI_URL },
  ];
  return providers.flatMap(({ prefix, factory, models, url }) => {
    const [apiKey, baseURL] = [env[`${prefix}_API_KEY`]?.trim(), env[`${prefix}_BASE_URL`] || url];
    if (!apiKey) return [];
    return { agents: forRoles(models, (model) => factory({ model, apiKey, baseURL })), source: `${prefix}_API_KEY` };
  });
}

async function confinable(candidates: DetectedAgents[]): Promise<DetectedAgents[]> {
  const checks = candidates.map(({ agents }) => agents.sol.preflight?.({ sandbox: { network: false } }));
  const results = await Promise.allSettled(checks);
  return candidates.filter((_, index) => results[index]?.status === "fulfilled");
}

/** With two providers, each pair of roles has one of each, so that a review crosses providers. */
function combine([first, second]: DetectedAgents[]): DetectedAgents | undefined {
  if (!first || !second) return first;
  const agents = { ...first.agents, fable: second.agents.fable, luna: second.agents.luna };
  return { agents, source: `${first.source} and ${second.source}` };
}

/**
 * Maps the roles to the logged-in CLIs on PATH, or else to the API keys, without calling a model. `env` is the whole
 * environment. An agent that cannot be confined is chosen last, and its preflight then names the fix.
 */
export async function detectAgents(options: { env?: Environment } = {}): Promise<DetectedAgents | null> {
  checkOptions("detectAgents", { env: environment.optional() }, options);
  const { env = process.env } = options;
  // Only the differences are passed on, so the adapters still drop what they would drop from this process's.
  const names = Object.keys({ ...process.env, ...env }).filter((name) => env[name] !== process.env[name]);
  const overrides = Object.fromEntries(names.map((name) => [name, env[name]]));
  const clis = await loggedInClis(overrides);
  return combine(await confinable(clis)) ?? combine(keys(env)) ?? combine(clis) ?? null;
}
