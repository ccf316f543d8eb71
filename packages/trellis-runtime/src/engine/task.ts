import * as Effect from "effect/Effect";
import { EspalierError } from "../errors.js";
import { keyOf, type TaskDescriptor, type TaskKey, type TaskResult } from "../journal/events.js";
import type { Attempt } from "./attempt.js";
import type { Rehearsal, RunContext } from "./context.js";
import { compareFingerprints, nameOf } from "./history.js";
import { type Step, type Stop, stopFor } from "./stop.js";
import { TaskRun } from "./task-run.js";
import { fingerprintOf, type TaskSpec } from "./task-spec.js";

/** Where a rehearsal meets work that is yet to be done. */
const pending: Stop = { status: "paused", error: { code: "pending", message: "The task has not finished." } };

function rehearse(run: RunContext, rehearsal: Rehearsal, spec: TaskSpec): Step<TaskResult> {
  const stored = run.history.finished.get(keyOf(spec.descriptor));
  if (!stored) return Effect.fail(pending);
  const drift = compareFingerprints(stored.fingerprint, fingerprintOf(spec));
  if (stored.worktree && stored.worktree.base !== (spec.head ?? run.files.start)) drift.inputs.push("set of files");
  for (const change of drift.agents) rehearsal.changedAgents.add(change);
  if (drift.inputs.length > 0) {
    rehearsal.changedTasks.push(`task ${nameOf(stored)} has a different ${drift.inputs.join(", ")}`);
    return Effect.fail(pending);
  }
  const { budget } = stored.fingerprint ?? {};
  if (budget && budget !== run.ledger.stamp(spec.descriptor)) {
    rehearsal.budgetChanged = true;
    return Effect.fail(pending);
  }
  rehearsal.kept.add(keyOf(stored));
  return Effect.succeed(stored);
}

export function duplicateId(id: string, first: string, second: string): EspalierError {
  return new EspalierError("invalid_workflow", `${first} and ${second} both have the id "${id}". Give each its own.`);
}

/** Fails if another step of this walk has the same id and iteration. */
export function claimId(run: RunContext, task: TaskKey, place: string): Step<void> {
  return Effect.suspend(() => {
    const first = run.reached.get(keyOf(task));
    if (first) return Effect.fail(stopFor(duplicateId(task.id, first, place)));
    run.reached.set(keyOf(task), place);
    return Effect.void;
  });
}

/** Gives a task's result: from the journal, or else by running it. The result is durable before it is returned. */
export function runTask(run: RunContext, spec: TaskSpec): Step<TaskResult> {
  return Effect.flatMap(claimId(run, spec.descriptor, spec.place ?? "a step of the runtime"), () => {
    if (run.rehearsal) return rehearse(run, run.rehearsal, spec);
    const stored = run.history.finished.get(keyOf(spec.descriptor));
    return stored ? Effect.succeed(stored) : new TaskRun(run, spec).result();
  });
}

/** The output of a task whose failure ends the run. */
export function outputOf(spec: Pick<TaskSpec, "descriptor">, { error, output }: TaskResult): Step<unknown> {
  if (!error) return Effect.succeed(output);
  return Effect.fail({ status: "failed", error: { ...error, task: spec.descriptor.id }, output });
}

export type StepSpec = Pick<TaskSpec, "head" | "inputs" | "digest" | "place"> & {
  descriptor: Omit<TaskDescriptor, "kind">;
};

/** A step of the runtime's own, such as a merge. `Output` is plain JSON. */
export function runStep<Output>(
  run: RunContext,
  spec: StepSpec,
  compute: (attempt: Attempt) => Output | Promise<Output>,
): Step<Pick<TaskResult, "digest"> & { output: Output }> {
  const descriptor: TaskDescriptor = Object.assign({}, spec.descriptor, { kind: "runtime" as const });
  const work: TaskSpec["work"] = async (attempt) => ({ output: await compute(attempt) });
  const task = runTask(run, { work, ...spec, descriptor });
  return Effect.flatMap(task, (result) =>
    Effect.map(outputOf({ descriptor }, result), (output) => ({ output: output as Output, digest: result.digest })),
  );
}
