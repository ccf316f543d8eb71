import type { Agent, AgentReply } from "@espalier/tool-context";
import type { ZodType } from "zod";
import type { TaskDescriptor } from "../journal/events.js";
import type { Attempt } from "./attempt.js";
import type { RunContext } from "./context.js";

export interface AgentCall {
  descriptor: TaskDescriptor;
  agent: Agent;
  prompt: string;
  schema: ZodType;
  edits: boolean;
}

export async function callAgent(run: RunContext, attempt: Attempt, call: AgentCall): Promise<AgentReply> {
  const { agent, prompt, schema, edits } = call;
  const { id, iteration, meta } = call.descriptor;
  await run.readiness.agent(agent);
  const reply: AgentReply | undefined = await agent.generate({
    prompt,
    schema,
    tools: {},
    // A copy, since the runtime goes on trusting its own.
    task: { runId: run.runId, id, iteration, attempt: attempt.number, meta: structuredClone(meta) },
    workspace: async () => (await attempt.lease()).dir,
    workspaceRoot: async () => (await attempt.lease()).root,
    signal: attempt.signal,
    edits,
    sandbox: run.sandbox,
    processTag: run.started.processTag,
    onProgress: (text) => attempt.progress(text),
    onUsage: (total) => attempt.spent(total, { record: true }),
  });
  attempt.spent(reply?.usage);
  return {
    output: reply?.output,
    text: typeof reply?.text === "string" ? reply.text : undefined,
    stopped: reply?.stopped,
  };
}
