import * as Effect from "effect/Effect";
import { keyOf, type TaskResult } from "../journal/events.js";
import type { DryReplay, RunContext } from "./context.js";
import { compareFingerprints, nameOf } from "./history.js";
import type { Halt, Step } from "./step.js";
import { fingerprintOf, type TaskSpec } from "./task-spec.js";

/** Where a dry replay meets work that is yet to be done. */
export const pending: Halt = { status: "paused", error: { code: "pending", message: "The task has not finished." } };

/** Whether a failure that ended the run would only recur: an outcome of the same results, or the end of the same budget. */
function wouldRecur({ history, ledger }: RunContext, { descriptor }: TaskSpec): boolean {
  const failed = history.failed.get(keyOf(descriptor));
  if (!failed) return false;
  const isOutcome = descriptor.meta.trellis?.phase === "final" && failed.output !== undefined;
  return isOutcome || failed.fingerprint?.budget === ledger.stamp(descriptor);
}

/** Gives a task's stored result if that still holds, and notes what has changed if it does not. */
export function replayDry(run: RunContext, dryReplay: DryReplay, spec: TaskSpec): Step<TaskResult> {
  const stored = run.history.finished.get(keyOf(spec.descriptor));
  if (!stored) {
    dryReplay.hasWork ||= !wouldRecur(run, spec);
    return Effect.fail(pending);
  }
  const differences = compareFingerprints(stored.fingerprint, fingerprintOf(spec));
  const commit = stored.worktree?.base ?? spec.commitOf?.(stored.output);
  if (commit && commit !== (spec.head ?? run.files.start)) differences.inputs.push("set of files");
  for (const change of differences.agents) dryReplay.changedAgents.add(change);
  if (differences.inputs.length > 0) {
    dryReplay.changedTasks.push(`task ${nameOf(stored)} has a different ${differences.inputs.join(", ")}`);
    return Effect.fail(pending);
  }
  const { budget } = stored.fingerprint ?? {};
  if (dryReplay.crashed.has(keyOf(stored)) || (budget && budget !== run.ledger.stamp(spec.descriptor))) {
    dryReplay.redoes = true;
    return Effect.fail(pending);
  }
  dryReplay.kept.add(keyOf(stored));
  return Effect.succeed(stored);
}
