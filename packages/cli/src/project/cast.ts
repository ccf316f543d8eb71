// Who plays each role: the agents that the command line names, the config's, or those that this machine has.

import { type Role, roles } from "@espalier/trellis-ir";
import type { Agent, SolveProps, TrellisProps } from "@espalier/trellis-runtime";
import { castSchema } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { CommandError } from "../command-error.js";
import type { AgentFlags } from "../options.js";

/** For each role an agent, a name such as `claude:sonnet`, or a failover chain of these. */
export type ConfiguredAgents = Partial<Record<Role, Agent | string | readonly (Agent | string)[]>>;

interface Configured {
  agents?: ConfiguredAgents;
}

const standIn = (id: string): Agent => ({
  id,
  generate: () => Promise.reject(new Error(`${id} is only a name here, and cannot be called.`)),
});

/** Marks the stand-in of a name that has yet to be looked up. */
const isName = Symbol("name");

const mapChains = (agents: object, map: (member: Agent | string) => Agent): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(agents).map(([role, chain]) => [role, chain === undefined ? chain : [chain].flat().map(map)]),
  );

/** Gives every role its chain, with a stand-in for each name. */
export const configuredAgentsSchema = z.preprocess(
  (given) =>
    typeof given === "object" && given !== null && !Array.isArray(given)
      ? mapChains(given, (member) => (typeof member === "string" ? { ...standIn(member), [isName]: true } : member))
      : given,
  castSchema,
);

export function namesIn({ agents }: Configured): string[] {
  const members = agents ? Object.values(configuredAgentsSchema.parse(agents)).flat() : [];
  return members.filter((agent) => isName in agent).map(({ id }) => id);
}

/** What goes wrong with a name is the user's to mend. */
async function lookUp<Result>(
  where: string,
  use: (agents: typeof import("@espalier/agents")) => Result | Promise<Result>,
): Promise<Result> {
  const agents = await import("@espalier/agents");
  try {
    return await use(agents);
  } catch (error) {
    throw new CommandError(`${where}: ${(error as Error).message}`);
  }
}

/** Checks the form only, since the agent may be installed on a worker and not here. */
export async function requireAgentName(name: string, where: string): Promise<void> {
  await lookUp(where, ({ checkAgentName }) => checkAgentName(name));
}

const named = (name: string, where: string): Promise<Record<Role, Agent>> =>
  lookUp(where, ({ agentsNamed }) => agentsNamed(name));

async function fromConfig(given: ConfiguredAgents): Promise<TrellisProps["agents"]> {
  const found = new Map<string, Record<Role, Agent>>();
  for (const name of new Set(namesIn({ agents: given }))) found.set(name, await named(name, "The config's agents"));
  const chains = configuredAgentsSchema.parse(given);
  const chainOf = (role: Role): Agent[] =>
    chains[role].map((agent) => (isName in agent && found.get(agent.id)?.[role]) || agent);
  return Object.fromEntries(roles.map((role) => [role, chainOf(role)])) as Record<Role, Agent[]>;
}

export interface Cast {
  agents: TrellisProps["agents"];
  /** Only if one was named. */
  reviewer?: Agent;
  /** Where they come from, for people. */
  source: string;
}

async function rolesFor({ agents: given }: Configured, agent: string | undefined): Promise<Cast> {
  if (given) {
    const agents = await fromConfig(given);
    if (!agent) return { agents, source: "the config" };
    const { terra, luna } = await named(agent, "--agent");
    return { agents: { ...agents, terra, luna }, source: "--agent and the config" };
  }
  if (agent) return { agents: await lookUp("--agent", ({ castAround }) => castAround(agent)), source: "--agent" };
  const detected = await lookUp("Finding agents", ({ detectAgents }) => detectAgents({ env: process.env }));
  if (!detected) throw new CommandError((await import("@espalier/agents")).waysToGetAgents);
  return detected;
}

/** Fable's model is the default, since it is not that of the workers. */
export const reviewerNamed = async (name: string): Promise<Agent> => (await named(name, "--reviewer")).fable;

/** `--agent` replaces the workers. The other roles are the config's, or else of the same provider. */
export async function castFor(config: Configured, { agent, reviewer }: AgentFlags = {}): Promise<Cast> {
  return { ...(await rolesFor(config, agent)), reviewer: reviewer ? await reviewerNamed(reviewer) : undefined };
}

/** Workers look up the names, and find their own agents where there are none. Until then, these let a workflow be checked. */
export function standInsFor({ agents }: Configured, { agent }: AgentFlags): ConfiguredAgents {
  const given = agents ?? Object.fromEntries(roles.map((role) => [role, agent ?? role]));
  const chains = configuredAgentsSchema.parse({ ...given, ...(agent && { terra: agent, luna: agent }) });
  return mapChains(chains, (member) =>
    typeof member === "object" && isName in member ? standIn(member.id) : (member as Agent),
  );
}

export const agentsIn = ({ agents, reviewer }: Pick<SolveProps, "agents" | "reviewer">): Agent[] =>
  [...Object.values(agents), reviewer ?? []].flat() as Agent[];
