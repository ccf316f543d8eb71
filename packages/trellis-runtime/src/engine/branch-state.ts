import type { MemoryConfig } from "@espalier/memory-core";
import * as Effect from "effect/Effect";
import type { TaskResult } from "../journal/events.js";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import type { Claim } from "./memory/claims.js";
import type { Step } from "./step.js";

/** What a step inherits from the elements around it. */
export interface Enclosing {
  /** The iteration of each loop around it, outermost first. */
  loops: readonly number[];
  memory: MemoryConfig | undefined;
}

/** A finished step's output as JSON, or why it has none. */
export type Output = { json: unknown } | { absent: string };

/** What a line of steps has gathered, which follows its changes when they are accepted into another line. */
interface Gathered {
  /** The ids of the agents whose changes were accepted, in order. */
  editors: string[];
  /** What its tasks have to teach. Only what reaches the main line can be kept. */
  claims: Claim[];
  /** What reviews have found wrong with the head. Only a new commit clears them. */
  failedReviews: string[];
}

/**
 * The state of one line of steps: the run's main line, or a branch of a parallel. Only its own fiber changes it, so
 * timing cannot.
 */
export interface BranchState extends Gathered {
  /** Only `accept` moves it. */
  readonly head: Head;
  /** Whether its head is the run's. It is not inside a parallel, or while a change awaits its review. */
  isMain: boolean;
  /** Into how many shares the parallels around it divide a budget. */
  width: number;
  enclosing: Enclosing;
  /** Of the steps finished in this line. Those before it are in its parents. */
  outputs: Map<string, Output>;
  parent?: BranchState;
}

export const topLevel: Enclosing = { loops: [], memory: undefined };

function newState(parent: BranchState | undefined, width: number): BranchState {
  return {
    head: parent?.head ?? null,
    isMain: !parent,
    width,
    enclosing: parent?.enclosing ?? topLevel,
    outputs: new Map(),
    editors: [],
    claims: [],
    failedReviews: [],
    parent,
  };
}

export const mainState = (): BranchState => newState(undefined, 1);

export const forkState = (parent: BranchState, width = parent.width): BranchState => newState(parent, width);

/** A task is known by its id and the innermost loop's iteration. The iterations of outer loops join its id. */
export function keyIn({ loops }: Enclosing, id: string): { id: string; iteration: number } {
  return { id: loops.length > 1 ? `${id}@${loops.slice(0, -1).join(".")}` : id, iteration: loops.at(-1) ?? 0 };
}

export function within<Value>(state: BranchState, enclosing: Enclosing, step: () => Step<Value>): Step<Value> {
  return Effect.suspend(() => {
    const outer = state.enclosing;
    state.enclosing = enclosing;
    return Effect.ensuring(
      step(),
      Effect.sync(() => Object.assign(state, { enclosing: outer })),
    );
  });
}

/**
 * Keeps what a task has to teach until the run ends. `result` is the task's. If it has a digest, that is stored already.
 * What a fork inherits was stored by its original, unless it had to wait.
 */
export function addClaim(
  run: RunContext,
  state: BranchState,
  { waits, ...claim }: Claim & { waits: boolean },
  { digest, inherited }: Pick<TaskResult, "digest" | "inherited"> = {},
): void {
  if (!claim.descriptor.memoryConfig) return;
  if (waits) state.claims.push({ ...claim, lessonsOnly: digest && !digest.held });
  else if (!inherited) run.memory.setAside({ ...claim, lessonsOnly: true });
}

/** The claims of a line of steps, after those of the lines that it was forked from. */
export const claimsUpTo = ({ parent, claims }: BranchState): Claim[] => [
  ...(parent ? claimsUpTo(parent) : []),
  ...claims,
];

/**
 * Makes a candidate's commit the head of a line of steps. This is the only way that a head moves. `from` holds the
 * branches that the commit was made in, if any. Beside the `agent` that answered, the `editors` of its earlier
 * attempts count as having made the commit.
 */
export function accept(
  run: RunContext,
  state: BranchState,
  {
    commit,
    agent,
    editors = [],
    from = [],
  }: Pick<TaskResult, "agent" | "editors"> & { commit: Head; from?: readonly Gathered[] },
): Step<void> {
  return Effect.suspend(() => {
    const moved = commit !== null && commit !== state.head;
    if (moved) Object.assign(state, { head: commit, failedReviews: [] });
    if (moved && agent) state.editors.push(...new Set([...editors, agent]));
    for (const branch of from) {
      for (const editor of branch.editors) state.editors.push(editor);
      for (const claim of branch.claims) state.claims.push(claim);
      for (const review of branch.failedReviews) state.failedReviews.push(review);
    }
    if (!state.isMain || !moved) return Effect.void;
    return Effect.promise(() => run.record({ type: "workspace.advanced", head: commit }));
  });
}
