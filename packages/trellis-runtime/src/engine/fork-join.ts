import * as Effect from "effect/Effect";
import type { TaskDescriptor } from "../journal/events.js";
import type { RunContext } from "./context.js";
import { forkLane, type Lane, moveHead } from "./lane.js";
import type { Step, Stop } from "./stop.js";
import { runStep } from "./task.js";

export interface Fork<Branch, Value> {
  branches: readonly Branch[];
  run(branch: Branch, lane: Lane, index: number): Step<Value>;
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
function haltIfRefused(run: RunContext, stop: Stop): void {
  if (stop.error.refused) run.halted ??= stop;
}

/** Takes the items in order, with `size` fibers rather than one for each. */
function inPool<Item>(
  items: readonly Item[],
  size: number,
  take: (item: Item, index: number) => Effect.Effect<void>,
): Effect.Effect<void> {
  let next = 0;
  const worker = Effect.gen(function* () {
    while (next < items.length) yield* take(items[next] as Item, next++);
  });
  return Effect.all(new Array(Math.min(size, items.length)).fill(worker), {
    concurrency: "unbounded",
    discard: true,
  }) as Effect.Effect<void>;
}

/**
 * Forks every branch from the lane's head and merges them in program order, so the order in which they finish changes
 * nothing. A branch that fails does not stop the others, whose work is paid for.
 */
export function forkJoin<Branch, Value>(run: RunContext, lane: Lane, fork: Fork<Branch, Value>): Step<Joined<Value>[]> {
  return Effect.gen(function* () {
    const { maxConcurrency: cap } = run.started;
    const width = Math.min(cap, lane.width * Math.min(fork.branches.length, fork.maxConcurrency ?? cap));
    const ended: { value: Value; own: Lane; index: number }[] = new Array(fork.branches.length);
    const stops: { stop: Stop; index: number }[] = [];
    const underWay = Math.min(fork.maxConcurrency ?? Number.POSITIVE_INFINITY, cap + branchesInWaiting);
    yield* inPool(fork.branches, underWay, (branch, index) => {
      const own = forkLane(lane, width);
      return Effect.match(fork.run(branch, own, index), {
        onSuccess(value) {
          ended[index] = { value, own, index };
        },
        onFailure(stop) {
          stops.push({ stop, index });
          haltIfRefused(run, stop);
        },
      });
    });
    stops.sort((one, other) => one.index - other.index);
    const { stop } = stops.find((found) => found.stop.status === "failed") ?? stops[0] ?? {};
    if (stop) return yield* Effect.fail(run.halted ?? stop);

    for (const { own } of ended) for (const [id, output] of own.outputs) lane.outputs.set(id, output);
    const moved = ended.flatMap(({ own: { head }, index }) => (head && head !== lane.head ? [{ index, head }] : []));
    const [first, ...rest] = moved;
    if (!first) return ended.map(({ value }) => ({ value }));

    const spec = { descriptor: fork.join, head: lane.head, inputs: { branches: moved } };
    const merge: Merge =
      rest.length === 0
        ? { head: first.head, conflicts: {} }
        : (yield* runStep(run, spec, () => mergeInOrder(run, first.head, rest))).output;
    yield* moveHead(
      run,
      lane,
      merge.head,
      ended.flatMap(({ own, index }) => (merge.conflicts[index] ? [] : own.held)),
    );
    return ended.map(({ value, index }) => ({ value, conflicts: merge.conflicts[index] }));
  });
}
