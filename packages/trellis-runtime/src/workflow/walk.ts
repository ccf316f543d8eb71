import { listPaths } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { RunContext } from "../engine/context.js";
import { forkJoin } from "../engine/fork-join.js";
import { keyIn, type Lane, withinFrame } from "../engine/lane.js";
import { evaluate, type Step, type Steps } from "../engine/stop.js";
import { runTrellis } from "../trellis/trellis.js";
import { runApproval } from "./approval.js";
import { checkMerge } from "./check-merge.js";
import { callAt, type Placed, type Reader, stepsOf } from "./children.js";
import type { BranchProps, Children, LoopProps, ParallelProps, TaskProps } from "./elements.js";
import { claim } from "./graph.js";
import { runPlainTask } from "./plain-task.js";
import { holds, scopeOf } from "./scope.js";
import { containerSettings, taskSettings } from "./settings.js";

function readerFor(run: RunContext, lane: Lane): Reader {
  return {
    evaluate: (code, place) => callAt(place, () => code(scopeOf(lane, place))),
    // A failed write fails every later one, so it need not be awaited here.
    warn: (message) => void run.record({ type: "run.warning", message }).catch(() => {}),
  };
}

/** Such a task reads no output, and calls none of the workflow's code, until its own start is durable. */
function isFunctionTask(child: Children): boolean {
  const { kind, props } = (child ?? {}) as { kind?: string; props?: TaskProps };
  return kind === "task" && props?.run !== undefined && props.skipIf === undefined;
}

/** Takes the steps in order and gives the last one's output. */
export const walk = Effect.fnUntraced(function* (
  run: RunContext,
  lane: Lane,
  children: Children,
  place: string,
): Steps<unknown> {
  const steps = stepsOf(children, readerFor(run, lane), { place, memory: lane.frame.memory });
  let output: unknown = null;
  for (;;) {
    const next = yield* evaluate(() => steps.next());
    if (next.done) return output;
    output = yield* takeStep(run, lane, next.value, isFunctionTask(next.value.following));
  }
});

/** A wide parallel starts its branches as it goes, and a fault in the last should not cost the work of the rest. */
function checkTasks(run: RunContext, lane: Lane, branches: readonly Placed[]): void {
  const { warn } = readerFor(run, lane);
  const places = new Map<string, string>();
  for (const { element, place, memory } of branches) {
    if (element.kind !== "task") continue;
    const { id } = taskSettings(element.props, { place, frame: { loops: lane.frame.loops, memory }, warn });
    claim(places, id, place);
  }
}

const walkParallel = Effect.fnUntraced(function* (
  run: RunContext,
  lane: Lane,
  props: ParallelProps,
  place: string,
): Steps<unknown[]> {
  const { children, maxConcurrency } = yield* evaluate(() => containerSettings("parallel", props, place));
  const { memory } = lane.frame;
  const branches = yield* evaluate(() => [...stepsOf(children, readerFor(run, lane), { place, memory })]);
  yield* evaluate(() => checkTasks(run, lane, branches));
  const join = { ...keyIn(lane.frame, `merge of ${place}`), meta: {} };
  const lanes: Lane[] = [];
  const joined = yield* forkJoin(run, lane, {
    branches,
    maxConcurrency,
    join,
    run: (branch, own, index) => {
      lanes[index] = own;
      return takeStep(run, own, branch);
    },
  });
  const clashes = joined.flatMap(({ conflicts }, index) =>
    conflicts ? `${branches[index]?.place} conflicts with an earlier branch in ${listPaths(conflicts)}.` : [],
  );
  if (clashes.length === 0)
    return yield* Effect.as(
      checkMerge(run, lane, { branches: lanes, place }),
      joined.map(({ value }) => value),
    );
  const message = `${clashes.join(" ")} Its change is saved but not merged. Put steps that edit the same lines in a <Sequence>.`;
  return yield* Effect.fail({ status: "failed" as const, error: { code: "merge_conflict", message, task: join.id } });
});

const walkBranch = Effect.fnUntraced(function* (
  run: RunContext,
  lane: Lane,
  props: BranchProps,
  place: string,
): Steps<unknown> {
  const branch = yield* evaluate(() => containerSettings("branch", props, place));
  const side = (yield* evaluate(() => holds(branch.if, lane, `The condition of ${place}`))) ? "then" : "else";
  return yield* walk(run, lane, branch[side], `${place}.${side}`);
});

const walkLoop = Effect.fnUntraced(function* (
  run: RunContext,
  lane: Lane,
  props: LoopProps,
  place: string,
): Steps<unknown> {
  const {
    children,
    maxIterations,
    until,
    onMaxIterations = "fail",
  } = yield* evaluate(() => containerSettings("loop", props, place));
  const outer = lane.frame;
  const once = Effect.gen(function* () {
    const output = yield* walk(run, lane, children, place);
    return { output, done: yield* evaluate(() => holds(until ?? false, lane, `The until of ${place}`)) };
  });
  for (let iteration = 0; ; iteration++) {
    const { output, done } = yield* withinFrame(lane, { ...outer, loops: [...outer.loops, iteration] }, () => once);
    const last = iteration + 1 === maxIterations;
    if (done || (last && (!until || onMaxIterations === "continue"))) return output;
    if (!last) continue;
    const message = `The until of ${place} did not hold after ${maxIterations} iteration(s).`;
    return yield* Effect.fail({ status: "failed" as const, error: { code: "loop_exhausted", message }, output });
  }
});

function takeStep(run: RunContext, lane: Lane, step: Placed, chained = false): Step<unknown> {
  const { element, place, memory } = step;
  if (memory !== lane.frame.memory)
    return withinFrame(lane, { ...lane.frame, memory }, () => takeStep(run, lane, step, chained));
  switch (element.kind) {
    case "task":
      return Effect.flatMap(
        evaluate(() => taskSettings(element.props, { place, frame: lane.frame, warn: readerFor(run, lane).warn })),
        (task) => runPlainTask(run, lane, task, { place, chained }),
      );
    case "trellis":
      return runTrellis(run, lane, element.props, place);
    case "parallel":
      return walkParallel(run, lane, element.props, place);
    case "branch":
      return walkBranch(run, lane, element.props, place);
    case "approval":
      return runApproval(run, lane, element.props, place);
    case "loop":
      return walkLoop(run, lane, element.props, place);
    case "sequence":
      return Effect.flatMap(
        evaluate(() => containerSettings("sequence", element.props, place)),
        ({ children }) => walk(run, lane, children, place),
      );
  }
}
