// These events are stored. A change to one needs a migration, and a new format version. A new type that earlier
// releases can pass over needs only a test that adds it to the stored samples.

import type { MemoryConfig, MemoryRecord, Recollection } from "@espalier/memory-core";
import type { Enforcement, Usage } from "@espalier/tool-context";
import type { Change, FileChange, Snapshot, Uncommitted } from "@espalier/workspace";
import type { TrellisMeta } from "./meta.js";
import type { SteeringEvent } from "./steering.js";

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
  /** Absent when memory is off. */
  memoryConfig?: MemoryConfig;
}

/** Tokens count input, cached input and output together. */
export interface Amount {
  tokens?: number;
  usd?: number;
}

export interface Budget extends Amount {
  /** Time during which the run has an owner that is not suspended. */
  timeMs?: number;
  /**
   * Counts only the usage that agents report, so that one which reports none is neither refused nor stopped. Parallel
   * calls also start together, and do not wait to learn what a call costs.
   */
  lenient?: boolean;
}

export interface Failure {
  code: string;
  message: string;
  /** The reply that could not be used. */
  raw?: string;
  /** The runtime ended the attempt, so its agent may not have reported all that it used. */
  cutShort?: boolean;
  /** When the provider says that its quota returns, in milliseconds since 1970. */
  resetsAt?: number;
}

export interface RunError extends Failure {
  /** The task that it arose in. */
  task?: string;
  /** True when the caller's workflow, options or machine are at fault rather than the work. */
  refused?: boolean;
  /** With `concurrency_mismatch`: the cap that the run needed. */
  requiredConcurrency?: number;
  /** With `effect_unknown`: the key of the tool call that may or may not have happened. */
  idempotencyKey?: string;
}

/** What a finished task's result rests on. A resume compares it with the workflow as it is then. */
export interface Fingerprint {
  /** A hash for each named input, such as `prompt`. */
  inputs?: Record<string, string>;
  /** The agent ids behind each name, such as a role. */
  agents?: Record<string, string>;
  /** For a task that ran out of budget: a hash of the limits that it ran into. */
  budget?: string;
}

/** Marks a failed attempt that still counts after a resume, if its task is the same. */
export interface CountedFailure {
  kind: "transient" | "invalid" | "timeout" | "fatal" | "unknown";
  /** The place of its agent in the failover chain. */
  agentIndex: number;
  fingerprint?: Fingerprint;
}

/** What an attempt leaves behind, however it ends. */
export interface AttemptRecord {
  usage?: Usage;
  /** Present when it leased a worktree. */
  worktree?: { base: string; dir: string };
  change?: Change;
  /** The ids of the agents whose edits the change holds. It holds those of earlier attempts that this one started from. */
  editors?: string[];
  /** Files that it wrote and that no change holds, such as ignored ones. */
  leftOut?: string[];
}

export interface TaskResult extends AttemptRecord {
  status: "succeeded" | "failed" | "skipped";
  output?: unknown;
  error?: Failure;
  /** The agent that answered. */
  agent?: string;
  stopped?: "cut_off" | "refused" | "too_large";
  /** The result came from the output cache, and no agent was called. */
  cached?: boolean;
  /** A fork took it over from its original. */
  inherited?: boolean;
  /** What a task with nothing to prove has to teach. One that an earlier release marked as `held` is not sent. */
  digest?: OutboxEntry & { held?: boolean };
}

/** A memory on its way to the store named `store`. */
export interface OutboxEntry {
  store: string;
  record: MemoryRecord;
}

/** The checkout in which a run began, so that the run can be found when that has moved. */
export interface RunCheckout {
  /** Its top, at that time. */
  root: string;
  /** The id in its git config, if it has one. */
  repository?: string;
  /** For a run that builds on another run's commits: the top that their private repository is named after. */
  origin?: string;
}

export interface RunStarted {
  type: "run.started";
  workflow: string;
  input: unknown;
  cwd: string;
  /** Absent for a detached run, and for one that version 0.1 stored. */
  checkout?: RunCheckout;
  /** The commit that it starts from. Absent: the checkout as it stands. */
  revision?: string;
  maxConcurrency: number;
  /** Whether the caller chose the cap. A Trellis requires that. */
  explicitConcurrency: boolean;
  budget?: Budget;
  /** The ignored files that it was given, so that any process can tell which values to keep out of its journal. */
  include?: readonly string[];
  /** Marks the run's child processes. */
  processTag: string;
  /** The caller's own record of how to load the workflow again. */
  launch?: unknown;
  /** For a run on workers: its folder below the top of the repository, the commit that has its workflow, and whether it gets no branch. */
  detached?: { folder: string; code: string; noBranch?: true };
  forkedFrom?: { runId: string; at: string };
  /** The person's words to every agent of a fork. */
  note?: string;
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
  /** The measured difference between the snapshot and the result. */
  files?: FileChange[];
  /** Set when the run changed files, and began with uncommitted work. */
  uncommitted?: Uncommitted;
  /** For a run that succeeded or failed: the changes of finished tasks that are not in the result. */
  unmerged?: { task: string; commit: string; files: string[] }[];
  /** Files of the checkout that changed during a run in which some agent's writes were not confined. */
  checkoutChanges?: string[];
}

/** The pull request that holds a run's change. */
export interface PullRequest {
  number: number;
  url: string;
  branch: string;
  /** What the branch was at once it had the change. */
  commit: string;
  draft: boolean;
  /** False if the branch had the change already. */
  pushed: boolean;
}

export interface Spend extends Required<Omit<Usage, "incomplete">> {
  /** Calls that reported tokens but no price. `usd` leaves them out. */
  unpricedCalls: number;
  /** Calls that may have cost more than they reported, since they were cut short or reported nothing. Absent if none. */
  incompleteCalls?: number;
}

/**
 * A run is `run.started`, task events, `run.ended`; each resume adds `run.resumed`, more task events and `run.ended`.
 * An attempt is `task.started`, any `task.progress` and `task.usage`, then `task.finished` or `task.stopped`. When its
 * owner is killed, an attempt or a run lacks its closing event.
 */
export type RunEvent =
  | RunStarted
  /** Each owner has a `processTag` of its own, so that one who was fenced out ends none of its successor's agents. */
  | { type: "run.resumed"; accepted: string[]; discarded: TaskKey[]; budget?: Budget; processTag?: string }
  /** From now on, workers load the workflow from this commit. */
  | { type: "code.replaced"; commit: string }
  /** Each message is given once in a run. */
  | { type: "run.warning"; message: string }
  /** What held for one agent, or for the checks, from this point on. `withheld` names the variables that commands lack. */
  | ({ type: "run.enforcement"; subject: string; withheld?: string[] } & Enforcement)
  | RunEnded
  /** Its branch and its saved files were removed. */
  | { type: "run.discarded" }
  /** Its change, up to this head, was brought into the user's files. */
  | { type: "run.applied"; head: string }
  /** It waits in the queue, at least until `notBefore`. A `budget` takes the place of its own from now on. */
  | { type: "run.queued"; budget?: Budget; notBefore?: number }
  | { type: "pull.updated"; pull: PullRequest }
  /** Why its change was not pushed. */
  | { type: "pull.refused"; message: string }
  | SteeringEvent
  | { type: "workspace.created"; snapshot: Snapshot }
  | { type: "workspace.advanced"; head: string }
  | (TaskKey & {
      type: "task.started";
      attempt: number;
      kind: TaskDescriptor["kind"];
      meta: TaskDescriptor["meta"];
      memoryConfig?: MemoryConfig;
      agent?: string;
      prompt?: string;
      /** Of what the agent was asked to do. A later attempt starts from this one's edits only if its own is the same. */
      taskHash?: string;
      /** The most that the call may spend. It is set aside until the attempt ends. */
      reserved?: Amount;
      /** Zero, for an agent that holds a budget and so reports as it goes. Until it does, at most one request is under way. */
      usage?: Usage;
      /** On the first attempt. Later ones are given the same block. */
      recalled?: Recollection;
    })
  /** The intent of a side effect. Without its `tool.finished`, nobody knows whether it happened. */
  | (TaskKey & { type: "tool.started"; key: string; tool: string; input: unknown; idempotent: boolean })
  | (TaskKey & { type: "tool.finished"; key: string; output?: unknown; error?: string })
  /** A note from the `remember` tool that waits for a proof. */
  | (TaskKey & { type: "memory.noted"; record: MemoryRecord })
  /** A note that waits for nothing, or what the run has learned when it ends. */
  | (TaskKey & OutboxEntry & { type: "memory.queued" })
  /** What the `recall` tool showed. An agent that repeats it has learned nothing, after a resume too. */
  | (TaskKey & { type: "memory.recalled"; block: string; memories?: Recollection["memories"] })
  | (TaskKey & { type: "task.progress"; text: string })
  /** The running total of the current attempt. */
  | (TaskKey & { type: "task.usage"; usage: Usage })
  /** The attempt gave no result. With `retryInMs` another follows; otherwise one follows on resume. */
  | (TaskKey & AttemptRecord & { type: "task.stopped"; error: Failure; retryInMs?: number; lasting?: CountedFailure })
  /** `retryOnResume` marks a failure that ended the run. Any other result is final. */
  | (TaskKey & TaskResult & { type: "task.finished"; fingerprint?: Fingerprint; retryOnResume?: boolean });

/**
 * `seq` counts a run's events from 1. `at` is in milliseconds since 1970. `idle` marks an event that was written while
 * the run was not working. `suspendedMs` is how long its owner was suspended, or its machine asleep, since the event before.
 */
export type StoredEvent = RunEvent & { runId: string; seq: number; at: number; idle?: true; suspendedMs?: number };

/** Marks an event that is written while its run is not working. */
export const asIdle = (event: RunEvent): RunEvent => Object.assign({ idle: true }, event);

/** How long the run worked between an event and the one before it, which was written at `since`. */
export function workBefore(event: StoredEvent, since: number): number {
  if (event.type === "run.resumed" || event.idle) return 0;
  return Math.max(0, event.at - since - (event.suspendedMs ?? 0));
}

export function keyOf({ id, iteration }: TaskKey): string {
  return `${iteration}:${id}`;
}
