import type { Agent, AgentReply, ToolDefinition, Usage } from "@espalier/tool-context";
import { admitReply, type RawReply } from "@espalier/trellis-ir";
import type { ZodType } from "zod";
import type { TaskDescriptor } from "../journal/events.js";
import { bindTools } from "../tools/bind.js";
import type { Attempt } from "./attempt.js";
import type { RunContext } from "./context.js";

export interface AgentCall {
  descriptor: TaskDescriptor;
  schema: ZodType;
  edits: boolean;
  tools?: readonly ToolDefinition[];
}

/** What a call has used before its agent has said anything. Undefined unless the agent holds a budget. */
export function usageAtStart({ sandbox }: RunContext, agent: Agent | undefined): Usage | undefined {
  if (!agent?.enforcement?.({ sandbox }).enforced.includes("budget")) return undefined;
  return { inputTokens: 0, outputTokens: 0, usd: agent.priced ? 0 : undefined };
}

export async function callAgent(run: RunContext, attempt: Attempt, call: AgentCall): Promise<RawReply> {
  const { descriptor, schema, edits, tools = [] } = call;
  const { id, iteration, meta } = descriptor;
  const { prompt = "", reserved } = attempt.options;
  const agent = attempt.options.agent as Agent;
  await run.readiness.call(agent, {
    measures: run.ledger.measuresFor(descriptor),
    record: (event) => run.record(event),
  });
  // A copy, since the runtime goes on trusting its own.
  const task = { runId: run.runId, id, iteration, attempt: attempt.number, meta: structuredClone(meta) };
  const reply: AgentReply | undefined = await run.tracing.withinCall(descriptor, () =>
    agent.generate({
      prompt,
      schema,
      tools: bindTools([...tools, ...run.memory.toolsFor(descriptor)], { run, attempt, task }),
      task,
      workspace: async () => (await attempt.lease()).dir,
      workspaceRoot: async () => (await attempt.lease()).root,
      signal: attempt.signal,
      edits,
      sandbox: run.sandbox,
      ...(reserved && { budget: { ...reserved } }),
      processTag: run.started.processTag,
      onProgress: (text) => attempt.progress(text),
      onUsage: (total) => attempt.spent(total, { record: true }),
    }),
  );
  attempt.spent(reply?.usage);
  return admitReply({
    output: reply?.output,
    text: typeof reply?.text === "string" ? reply.text : undefined,
    stopped: reply?.stopped,
  });
}
