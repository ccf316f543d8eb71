import { listPaths } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { type BranchState, keyIn, within } from "../engine/branch-state.js";
import { forkJoin } from "../engine/fork-join.js";
import { evaluate, type Step, type Steps } from "../engine/step.js";
import { proveSettings, runProve } from "../strategies/prove.js";
import { runSolve } from "../strategies/solve/solve.js";
import { runTrellis } from "../strategies/trellis/trellis.js";
import type { VerifiedRun } from "../verify/final-checks.js";
import { runApproval } from "./approval.js";
import { callAt, type Placed, type Reader, stepsOf } from "./children.js";
import type { BranchProps, Children, LoopProps, ParallelProps, TaskProps } from "./elements.js";
import { claim } from "./graph.js";
import { runPlainTask } from "./plain-task.js";
import { holds, scopeOf } from "./scope.js";
import { containerSettings, taskSettings } from "./settings.js";

function readerFor(state: BranchState): Reader {
  return (code, place) => callAt(place, () => code(scopeOf(state, place)));
}

/** Such a task reads no output, and calls none of the workflow's code, until its own start is durable. */
function isFunctionTask(child: Children): boolean {
  const { kind, props } = (child ?? {}) as { kind?: string; props?: TaskProps };
  return kind === "task" && props?.run !== undefined && props.skipIf === undefined;
}

/** Takes the steps in order and gives the last one's output. */
export const walk = Effect.fnUntraced(function* (
  run: VerifiedRun,
  state: BranchState,
  children: Children,
  place: string,
): Steps<unknown> {
  const steps = stepsOf(children, readerFor(state), { place, memory: state.enclosing.memory });
  let output: unknown = null;
  for (;;) {
    const next = yield* evaluate(() => steps.next());
    if (next.done) return output;
    output = yield* takeStep(run, state, next.value, isFunctionTask(next.value.following));
  }
});

/** A wide parallel starts its branches as it goes, and a fault in the last should not cost the work of the rest. */
function checkTasks(state: BranchState, branches: readonly Placed[]): void {
  const places = new Map<string, string>();
  for (const { element, place, memory } of branches) {
    if (element.kind !== "task") continue;
    const { id } = taskSettings(element.props, { place, enclosing: { loops: state.enclosing.loops, memory } });
    claim(places, id, place);
  }
}

const walkParallel = Effect.fnUntraced(function* (
  run: VerifiedRun,
  state: BranchState,
  props: ParallelProps,
  place: string,
): Steps<unknown[]> {
  const { children, maxConcurrency } = yield* evaluate(() => containerSettings("parallel", props, place));
  const { memory } = state.enclosing;
  const branches = yield* evaluate(() => [...stepsOf(children, readerFor(state), { place, memory })]);
  yield* evaluate(() => checkTasks(state, branches));
  const join = { ...keyIn(state.enclosing, `merge of ${place}`), meta: {} };
  const joined = yield* forkJoin(run, state, {
    branches,
    maxConcurrency,
    join,
    run: (branch, own) => takeStep(run, own, branch),
  });
  const clashes = joined.flatMap(({ conflicts }, index) =>
    conflicts ? `${branches[index]?.place} conflicts with an earlier branch in ${listPaths(conflicts)}.` : [],
  );
  if (clashes.length === 0) return joined.map(({ value }) => value);
  const message = `${clashes.join(" ")} Its change is saved but not merged. Put steps that edit the same lines in a <Sequence>.`;
  return yield* Effect.fail({ status: "failed" as const, error: { code: "merge_conflict", message, task: join.id } });
});

const walkBranch = Effect.fnUntraced(function* (
  run: VerifiedRun,
  state: BranchState,
  props: BranchProps,
  place: string,
): Steps<unknown> {
  const branch = yield* evaluate(() => containerSettings("branch", props, place));
  const side = (yield* evaluate(() => holds(branch.if, state, `The condition of ${place}`))) ? "then" : "else";
  return yield* walk(run, state, branch[side], `${place}.${side}`);
});

const walkLoop = Effect.fnUntraced(function* (
  run: VerifiedRun,
  state: BranchState,
  props: LoopProps,
  place: string,
): Steps<unknown> {
  const {
    children,
    maxIterations,
    until,
    onMaxIterations = "fail",
  } = yield* evaluate(() => containerSettings("loop", props, place));
  const outer = state.enclosing;
  const once = Effect.gen(function* () {
    const output = yield* walk(run, state, children, place);
    return { output, done: yield* evaluate(() => holds(until ?? false, state, `The until of ${place}`)) };
  });
  for (let iteration = 0; ; iteration++) {
    const { output, done } = yield* within(state, { ...outer, loops: [...outer.loops, iteration] }, () => once);
    const last = iteration + 1 === maxIterations;
    if (done || (last && (!until || onMaxIterations === "continue"))) return output;
    if (!last) continue;
    const message = `The until of ${place} did not hold after ${maxIterations} iteration(s).`;
    return yield* Effect.fail({ status: "failed" as const, error: { code: "loop_exhausted", message }, output });
  }
});

function takeStep(run: VerifiedRun, state: BranchState, step: Placed, chained = false): Step<unknown> {
  const { element, place, memory } = step;
  if (memory !== state.enclosing.memory)
    return within(state, { ...state.enclosing, memory }, () => takeStep(run, state, step, chained));
  switch (element.kind) {
    case "task":
      return Effect.flatMap(
        evaluate(() => taskSettings(element.props, { place, enclosing: state.enclosing })),
        (task) => runPlainTask(run, state, task, { place, chained }),
      );
    case "trellis":
      return runTrellis(run, state, element.props, place);
    case "solve":
      return runSolve(run, state, { ...element, place });
    case "prove": {
      const { children, ...options } = element.props;
      return Effect.flatMap(
        evaluate(() => proveSettings(options, place)),
        (settings) =>
          runProve(run, state, { settings, place, earlier: element.earlier, work: walk(run, state, children, place) }),
      );
    }
    case "parallel":
      return walkParallel(run, state, element.props, place);
    case "branch":
      return walkBranch(run, state, element.props, place);
    case "approval":
      return runApproval(run, state, element.props, place);
    case "loop":
      return walkLoop(run, state, element.props, place);
    case "sequence":
      return Effect.flatMap(
        evaluate(() => containerSettings("sequence", element.props, place)),
        ({ children }) => walk(run, state, children, place),
      );
  }
}
