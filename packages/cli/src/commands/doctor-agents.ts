// What `doctor` finds out about agents without calling a model.

import { roles } from "@espalier/trellis-ir";
import type { Agent } from "@espalier/trellis-runtime";
import { sandboxSetting } from "@espalier/trellis-runtime/internal";
import type { Cast } from "../project/cast.js";
import type { Config } from "../project/config.js";

/** Each agent once, with the roles that it plays. */
export function playersOf({ agents }: Cast): { agent: Agent; roles: string[] }[] {
  const parts = roles.flatMap((role) => [agents[role]].flat().map((agent) => ({ role, agent })));
  return [...new Set(parts.map(({ agent }) => agent))].map((agent) => ({
    agent,
    roles: parts.filter((part) => part.agent === agent).map(({ role }) => role),
  }));
}

export async function describeAgents(cast: Cast, config: Config): Promise<string> {
  const sandbox = sandboxSetting(config.sandbox);
  for (const { agent } of playersOf(cast)) {
    await agent.preflight?.({ sandbox })?.catch(({ message }: Error) => {
      throw new Error(message.startsWith(agent.id) ? message : `${agent.id}: ${message}`);
    });
  }
  const chainOf = (role: (typeof roles)[number]): string[] => [cast.agents[role]].flat().map(({ id }) => id);
  const lines = roles.map((role) => `${role}: ${chainOf(role).join(", then ")}`);
  return [`from ${cast.source}; no model was called`, ...lines].join("\n");
}

export async function describeNames(config: Config | undefined): Promise<string> {
  const { availableNames } = await import("@espalier/agents");
  const found = await availableNames({ sandbox: sandboxSetting(config?.sandbox) });
  if (found.length === 0)
    return "none that --agent could take: no agent CLI is logged in, and no key or Ollama is set up";
  return [
    "for --agent, --reviewer and the config's roles",
    ...found.map(({ label, names }) => `${label}: ${names.join(", ")}`),
  ].join("\n");
}
