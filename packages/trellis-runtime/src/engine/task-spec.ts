import type { Recollection } from "@espalier/memory-core";
import type { Agent, ToolDefinition } from "@espalier/tool-context";
import type { RawReply } from "@espalier/trellis-ir";
import type { Change } from "@espalier/workspace";
import type { ZodType } from "zod";
import { hashOf } from "../hash.js";
import type { Fingerprint, TaskDescriptor, TaskResult } from "../journal/events.js";
import type { AttemptScope } from "./attempt-scope.js";
import type { AttemptFailure } from "./failure.js";
import type { Head } from "./files.js";

/** What an attempt gives. With a `failure` it has failed, though it may still have an output to show. */
export interface AttemptResult extends Partial<Omit<TaskResult, "error" | "digest">> {
  failure?: AttemptFailure;
}

/** What an agent task asks of its agents. */
export interface AgentCall {
  chain: readonly Agent[];
  /** What `recall: "auto"` asks with. */
  goal: string;
  /** Into how many shares the parallels around it divide a budget. */
  width: number;
  /** It is not called for a task that the journal answers. */
  prompt(previous: AttemptFailure | undefined, recalled?: Recollection): string | Promise<string>;
  schema: ZodType;
  /** Whether the agent is given tools that edit files. */
  edits: boolean;
  /** Called for each attempt. */
  tools?(): readonly ToolDefinition[];
  /** Whether one of those may read the worktree's ignored files in this process. */
  toolsReadFiles?: boolean;
  read(reply: RawReply): AttemptResult;
}

/** What the agent of one attempt is told. `recalled` is set only the first time that a task's memories are recalled. */
export interface Briefing {
  prompt: string;
  recalled?: Recollection;
}

/** A task either calls an agent or runs a function. */
export type TaskSpec = TaskOptions &
  ({ call: AgentCall } | { call?: undefined; work(attempt: AttemptScope): Promise<AttemptResult> });

export interface TaskOptions {
  descriptor: TaskDescriptor;
  head: Head;
  /** Where it is in the workflow, for errors. */
  place?: string;
  /** What the result rests on, by name. A resume reports those that differ. */
  inputs?: Record<string, unknown>;
  /** The agents that the result rests on, by name. */
  agentNames?: Record<string, readonly Agent[]>;
  /** The commit that a stored output is about, for a task that can give one without a worktree. */
  commitOf?(output: unknown): string | undefined;
  /** A result that needs no attempt, such as a cached one. */
  shortcut?(): Promise<AttemptResult | undefined>;
  /** What a task that succeeded has to teach, if that waits for no proof. It is journaled with the result. */
  digest?(result: TaskResult): TaskResult["digest"];
  /** The message of the commit that saves its changes. Without one they are thrown away. */
  saveAs?: string;
  /** A better message, once the work has given its result. */
  saveResultAs?(result: AttemptResult): string | undefined;
  /** Why the task fails for its change, if it does. */
  refuseChange?(change: Change): string | undefined;
  timeoutMs?: number;
  retries?: number;
  /** True when the workflow goes on after a failure. Later steps have then seen it, so a resume does not try again. */
  failureIsHandled?: boolean;
  /** The next step does nothing until its own start is durable, so that start and this result can share a commit. */
  chained?: boolean;
}

function mapValues<Value>(
  from: Record<string, Value> | undefined,
  to: (value: Value) => string,
): Record<string, string> | undefined {
  if (!from) return undefined;
  const mapped: Record<string, string> = {};
  for (const [name, value] of Object.entries(from)) if (value !== undefined) mapped[name] = to(value);
  return mapped;
}

export function fingerprintOf({ inputs, agentNames }: TaskSpec): Fingerprint | undefined {
  if (!inputs && !agentNames) return undefined;
  return {
    inputs: mapValues(inputs, (value) => hashOf(value, 12)),
    agents: mapValues(agentNames, (chain) => chain.map((agent) => agent.id).join(", then ")),
  };
}
