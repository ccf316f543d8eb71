// These events are stored. A change to one needs a migration, and a new format version.

import type { Usage } from "@espalier/tool-context";
import type { Change, Snapshot } from "@espalier/workspace";
import type { TrellisMeta } from "../trellis/meta.js";

export type RunStatus = "running" | "interrupted" | "paused" | "succeeded" | "failed" | "cancelled";

export interface TaskKey {
  id: string;
  iteration: number;
}

export interface TaskDescriptor extends TaskKey {
  /** `agent` calls a model, `run` the workflow's own function, and `runtime` is a step such as a check or a merge. */
  kind: "agent" | "run" | "runtime";
  /** Only the runtime writes `trellis`. */
  meta: { trellis?: TrellisMeta } & Record<string, unknown>;
}

export interface Failure {
  code: string;
  message: string;
  /** The reply that could not be used. */
  raw?: string;
}

export interface RunError extends Failure {
  /** The task that it arose in. */
  task?: string;
  /** True when the caller's workflow, options or machine are at fault rather than the work. */
  refused?: boolean;
  /** With `concurrency_mismatch`: the cap that the run needed. */
  requiredConcurrency?: number;
  /** When the provider says that the quota returns, in milliseconds since 1970. */
  resetsAt?: number;
}

/** What a finished task's result rests on. A resume compares it with the workflow as it is then. */
export interface Fingerprint {
  /** A hash for each named input, such as `prompt`. */
  inputs?: Record<string, string>;
  /** The agent ids behind each name, such as a role. */
  agents?: Record<string, string>;
}

/** What an attempt leaves behind, however it ends. */
export interface Traces {
  usage?: Usage;
  /** Present when it leased a worktree. */
  worktree?: { base: string; dir: string };
  change?: Change;
}

export interface TaskResult extends Traces {
  status: "succeeded" | "failed";
  output?: unknown;
  error?: Failure;
  /** The agent that answered. */
  agent?: string;
  stopped?: "cut_off" | "refused";
}

export interface RunStarted {
  type: "run.started";
  workflow: string;
  input: unknown;
  cwd: string;
  maxConcurrency: number;
  /** Whether the caller chose the cap. A Trellis requires that. */
  explicitConcurrency: boolean;
  /** Marks the run's child processes. */
  processTag: string;
  /** The caller's own record of how to load the workflow again. */
  launch?: unknown;
}

export interface RunEnded {
  type: "run.ended";
  status: Exclude<RunStatus, "running">;
  output?: unknown;
  error?: RunError;
  /** Of the whole run so far. */
  spend: Spend;
  /** Set when the run changed files. */
  branch?: string;
  /** Why the branch could not be written. The change itself is safe in the state folder. */
  branchError?: string;
}

export interface Spend extends Required<Usage> {
  /** Calls that reported tokens but no price. `usd` leaves them out. */
  unpricedCalls: number;
}

/**
 * A run is `run.started`, task events, `run.ended`; each resume adds `run.resumed`, more task events and `run.ended`.
 * An attempt is `task.started`, any `task.progress` and `task.usage`, then `task.finished` or `task.stopped`. When its
 * owner is killed, an attempt or a run lacks its closing event.
 */
export type RunEvent =
  | RunStarted
  | { type: "run.resumed"; accepted: string[]; discarded: TaskKey[] }
  | RunEnded
  | { type: "workspace.created"; snapshot: Snapshot }
  | { type: "workspace.advanced"; head: string }
  | (TaskKey & {
      type: "task.started";
      attempt: number;
      kind: TaskDescriptor["kind"];
      meta: TaskDescriptor["meta"];
      agent?: string;
      prompt?: string;
    })
  | (TaskKey & { type: "task.progress"; text: string })
  /** The running total of the current attempt. */
  | (TaskKey & { type: "task.usage"; usage: Usage })
  /** The attempt gave no result. With `retryInMs` another follows; otherwise one follows on resume. */
  | (TaskKey & Traces & { type: "task.stopped"; error: Failure; retryInMs?: number })
  /** `retryOnResume` marks a failure that ended the run. Any other result is final. */
  | (TaskKey & TaskResult & { type: "task.finished"; fingerprint?: Fingerprint; retryOnResume?: boolean });

/** `seq` counts a run's events from 1. `at` is in milliseconds since 1970. */
export type StoredEvent = RunEvent & { runId: string; seq: number; at: number };

export function keyOf({ id, iteration }: TaskKey): string {
  return `${iteration}:${id}`;
}
