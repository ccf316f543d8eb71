import { listPaths } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { z } from "zod";
import type { RunContext } from "../engine/context.js";
import { forkJoin } from "../engine/fork-join.js";
import type { Lane } from "../engine/lane.js";
import { evaluate, type Step } from "../engine/stop.js";
import { parseOrRefuse } from "../parse.js";
import { runTrellis } from "../trellis/trellis.js";
import { callAt, type Evaluator, type Placed, stepsOf } from "./children.js";
import type { Children, ParallelProps, SequenceProps } from "./elements.js";
import { runPlainTask } from "./plain-task.js";
import { scopeOf } from "./scope.js";

const sequenceSchema = z.strictObject({ children: z.custom<Children>().optional() });
const parallelSchema = sequenceSchema.extend({ maxConcurrency: z.int().min(1).optional() });

export function sequenceSettings(props: SequenceProps, place: string): SequenceProps {
  return parseOrRefuse(sequenceSchema, props, { what: place, code: "invalid_workflow" });
}

export function parallelSettings(props: ParallelProps, place: string): ParallelProps {
  return parseOrRefuse(parallelSchema, props, { what: place, code: "invalid_workflow" });
}

function evaluatorFor(lane: Lane): Evaluator {
  return (code, place) => callAt(place, () => code(scopeOf(lane, place)));
}

/** Takes the steps in order and gives the last one's output. */
export function walk(run: RunContext, lane: Lane, children: Children, place: string): Step<unknown> {
  return Effect.gen(function* () {
    const steps = stepsOf(children, evaluatorFor(lane), place);
    let output: unknown = null;
    for (;;) {
      const next = yield* evaluate(() => steps.next());
      if (next.done) return output;
      output = yield* takeStep(run, lane, next.value);
    }
  });
}

function walkParallel(run: RunContext, lane: Lane, props: ParallelProps, place: string): Step<unknown[]> {
  return Effect.gen(function* () {
    const { children, maxConcurrency } = yield* evaluate(() => parallelSettings(props, place));
    const branches = yield* evaluate(() => [...stepsOf(children, evaluatorFor(lane), place)]);
    const join = { id: `merge of ${place}`, iteration: lane.iteration, meta: {} };
    const joined = yield* forkJoin(run, lane, {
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
}

function takeStep(run: RunContext, lane: Lane, { element, place }: Placed): Step<unknown> {
  switch (element.kind) {
    case "task":
      return runPlainTask(run, lane, element.props, place);
    case "trellis":
      return runTrellis(run, lane, element.props, place);
    case "parallel":
      return walkParallel(run, lane, element.props, place);
    case "sequence":
      return Effect.flatMap(
        evaluate(() => sequenceSettings(element.props, place)),
        ({ children }) => walk(run, lane, children, place),
      );
  }
}
