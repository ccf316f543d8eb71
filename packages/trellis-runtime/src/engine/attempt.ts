import type { Agent } from "@espalier/tool-context";
import * as Effect from "effect/Effect";
import type { TaskDescriptor, TaskResult } from "../journal/events.js";
import type { BranchState } from "./branch-state.js";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import type { Step } from "./step.js";
import { runTask } from "./task.js";
import type { AgentCall, TaskOptions } from "./task-spec.js";

/** What an agent is asked to do, and how its reply is read. */
export interface Goal
  extends Omit<TaskOptions, "descriptor" | "head" | "chained">,
    Pick<AgentCall, "prompt" | "schema" | "edits" | "tools" | "toolsReadFiles" | "read"> {
  descriptor: Omit<TaskDescriptor, "kind">;
  /** The goal in the caller's words, with which memory is searched. */
  text: string;
}

/** An agent's reply, with the files as the agent left them. Nothing has accepted those yet. */
export interface Candidate extends TaskResult {
  commit: Head;
}

/** Has an agent, or the first of a failover chain that can, work on a goal from a commit. It moves no head. */
export function attempt(
  run: RunContext,
  agent: readonly Agent[],
  { text, prompt, schema, edits, tools, toolsReadFiles, read, ...goal }: Goal,
  { head, width }: Pick<BranchState, "head" | "width">,
): Step<Candidate> {
  const descriptor: TaskDescriptor = { ...goal.descriptor, kind: "agent" };
  const task = runTask(run, {
    timeoutMs: run.timeoutMs,
    ...goal,
    descriptor,
    head,
    call: { chain: agent, goal: text, width, prompt, schema, edits, tools, toolsReadFiles, read },
  });
  return Effect.map(task, (result) => ({ ...result, commit: result.change?.commit ?? head }));
}
