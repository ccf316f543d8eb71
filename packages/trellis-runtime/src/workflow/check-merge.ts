import * as Effect from "effect/Effect";
import { runChecks } from "../engine/commands.js";
import type { RunContext } from "../engine/context.js";
import { keyIn, type Lane } from "../engine/lane.js";
import type { Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";

/** A Trellis in a branch proves that branch alone, so its checks must also pass on the merge. */
export function checkMerge(
  run: RunContext,
  lane: Lane,
  { branches, place }: { branches: readonly Lane[]; place: string },
): Step<void> {
  return Effect.gen(function* () {
    const { head } = lane;
    const proofs = branches.flatMap(({ proven, head: last }) => (proven?.head === last ? proven : []));
    const checks = [...new Set(proofs.flatMap((proof) => proof.checks))];
    lane.proven = { head, checks };
    if (!proofs.some((proof) => proof.head !== head && proof.checks.length > 0)) return;
    const descriptor = { ...keyIn(lane.frame, `checks of ${place}`), meta: {} };
    const { output } = yield* runStep(run, { descriptor, head, inputs: { checks } }, (attempt) =>
      runChecks(run, attempt, checks),
    );
    const failed = output
      .filter((check) => !check.passed)
      .map((check) => `The check ${JSON.stringify(check.command)} fails:\n${check.output.slice(-1500)}`);
    if (failed.length === 0) return;
    const message = `Each branch passed alone, but their merge does not. ${failed.join("\n")}`;
    return yield* Effect.fail({ status: "failed" as const, error: { code: "unproven", message, task: descriptor.id } });
  });
}
