import { mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Agent, AgentRequest, Usage } from "../agent.js";
import type { AgentErrorKind } from "../agent-error.js";
import { type AgentBehaviour, Answer, type Rule, rules } from "./agent-rules.js";

/** Gives a new agent whose model acts as told. */
export type CreateAgent = (behaviour: AgentBehaviour) => Agent | Promise<Agent>;

export interface ConformanceOptions {
  /** Behaviours that the agent cannot be made to show. Their cases are left out. */
  omit?: readonly (AgentBehaviour["kind"] | `fail-${AgentErrorKind}`)[];
  /** Default: `false`, so that the suite needs no sandbox. */
  sandbox?: AgentRequest["sandbox"];
}

export interface ConformanceCase {
  name: string;
  /** Rejects, with what was expected, if the agent breaks the contract. */
  run(): Promise<void>;
}

async function runRule(
  { check }: Rule,
  { agent, sandbox }: { agent: Agent; sandbox: AgentRequest["sandbox"] },
): Promise<void> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "conformance-")));
  const totals: Usage[] = [];
  const request: AgentRequest = {
    prompt: "Do the task.",
    schema: Answer,
    tools: {},
    task: { runId: "conformance", id: "task", iteration: 0, attempt: 1, meta: {} },
    workspace: async () => folder,
    signal: new AbortController().signal,
    sandbox,
    onUsage: (total) => totals.push({ ...total }),
  };
  try {
    await check({
      agent,
      totals,
      call: async (overrides) => agent.generate({ ...request, ...overrides }),
      read: (path) => readFile(join(folder, path), "utf8").catch(() => undefined),
    });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The cases that every agent must pass, for any test framework. They set no time limit, so give them one there. */
export function agentConformance(
  create: CreateAgent,
  { omit = [], sandbox = false }: ConformanceOptions = {},
): ConformanceCase[] {
  const isOmitted = (behaviour: AgentBehaviour): boolean =>
    omit.includes(behaviour.kind) || (behaviour.kind === "fail" && omit.includes(`fail-${behaviour.as}`));
  return rules
    .filter(({ behaviour }) => !isOmitted(behaviour))
    .map((rule) => ({
      name: rule.name,
      run: async () => runRule(rule, { agent: await create(rule.behaviour), sandbox }),
    }));
}
