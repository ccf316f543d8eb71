import * as Effect from "effect/Effect";
import type { TaskDescriptor } from "../journal/events.js";
import { accept, type BranchState, forkState } from "./branch-state.js";
import type { RunContext } from "./context.js";
import type { Halt, Step } from "./step.js";
import { runStep } from "./task.js";

export interface Fork<Branch, Value> {
  branches: readonly Branch[];
  run(branch: Branch, state: BranchState, index: number): Step<Value>;
  /** How many branches may be under way at once. Absent: enough to keep every slot busy. */
  maxConcurrency?: number;
  /** Names the merge, which is a task only when more than one branch changed files. */
  join: Omit<TaskDescriptor, "kind">;
}

export interface Joined<Value> {
  value: Value;
  /** Set when the branch stayed out: the files that it could not merge. */
  conflicts?: string[];
}

interface Merge {
  head: string;
  /** By branch index. */
  conflicts: Record<number, string[]>;
}

/** A branch that is under way costs memory even while it waits for a slot, so a wide parallel starts them as it goes. */
const branchesInWaiting = 64;

async function mergeInOrder(run: RunContext, first: string, rest: { index: number; head: string }[]): Promise<Merge> {
  const workspace = await run.files.workspace();
  const merge: Merge = { head: first, conflicts: {} };
  for (const { index, head } of rest) {
    const label = { runId: run.runId, message: "Merge parallel work" };
    const merged = await workspace.merge({ ours: merge.head, theirs: head, ...label });
    if ("commit" in merged) merge.head = merged.commit;
    else merge.conflicts[index] = merged.conflicts;
  }
  return merge;
}

/** A fault of the workflow itself dooms the run, so its siblings start nothing more. */
function haltIfRefused(run: RunContext, halt: Halt): void {
  if (halt.error.refused) run.halted ??= halt;
}

/**
 * Forks every branch from the state's head and merges them in program order, so the order in which they finish changes
 * nothing. A branch that fails does not stop the others, whose work is paid for.
 */
export function forkJoin<Branch, Value>(
  run: RunContext,
  state: BranchState,
  fork: Fork<Branch, Value>,
): Step<Joined<Value>[]> {
  return Effect.gen(function* () {
    const { maxConcurrency: cap } = run.started;
    const width = Math.min(cap, state.width * Math.min(fork.branches.length, fork.maxConcurrency ?? cap));
    const ended: { value: Value; own: BranchState; index: number }[] = new Array(fork.branches.length);
    const halts: { halt: Halt; index: number }[] = [];
    const underWay = Math.min(fork.maxConcurrency ?? Number.POSITIVE_INFINITY, cap + branchesInWaiting);
    const runBranch = (branch: Branch, index: number): Effect.Effect<void> => {
      const own = forkState(state, width);
      return Effect.match(fork.run(branch, own, index), {
        onSuccess(value) {
          ended[index] = { value, own, index };
        },
        onFailure(halt) {
          halts.push({ halt, index });
          haltIfRefused(run, halt);
        },
      });
    };
    yield* Effect.forEach(fork.branches, runBranch, { concurrency: underWay, discard: true });
    halts.sort((one, other) => one.index - other.index);
    const { halt } = halts.find((found) => found.halt.status === "failed") ?? halts[0] ?? {};
    if (halt) return yield* Effect.fail(run.halted ?? halt);

    for (const { own } of ended) for (const [id, output] of own.outputs) state.outputs.set(id, output);
    const moved = ended.flatMap(({ own: { head }, index }) => (head && head !== state.head ? [{ index, head }] : []));
    const [first, ...rest] = moved;
    const spec = { descriptor: fork.join, head: state.head, inputs: { branches: moved } };
    const merge =
      first && rest.length > 0
        ? (yield* runStep(run, spec, () => mergeInOrder(run, first.head, rest))).output
        : { head: first?.head ?? state.head, conflicts: {} as Merge["conflicts"] };
    const from = ended.flatMap(({ own, index }) => (merge.conflicts[index] ? [] : own));
    yield* accept(run, state, { commit: merge.head, from });
    return ended.map(({ value, index }) => ({ value, conflicts: merge.conflicts[index] }));
  });
}
