import type { AttemptView, RunReport, TaskView } from "@espalier/trellis-runtime";
import { callEndOf, type Totals, totalsOf } from "@espalier/trellis-runtime/internal";
import { chargeFor, checkRoundOf, timeOf } from "@espalier/trellis-runtime/projection";

/** Whether a stop from outside, such as a kill or Ctrl-C, took the attempt's work. That is not the arm's doing. */
export function wasLost({ endedAt, error }: AttemptView): boolean {
  return endedAt === undefined || (error?.code === "cancelled" && error.cutShort === true);
}

/** What a run's own ledger counts for its calls, or for some of them. A lost call counts for more than it reported. */
export function chargeOf(tasks: readonly TaskView[], which: (attempt: AttemptView) => boolean = () => true): Totals {
  const calls = tasks.flatMap(({ descriptor, attempts }) =>
    descriptor.kind === "agent" ? attempts.filter(which) : [],
  );
  return addCharges(
    calls.map(({ endedAt, error, usage, reserved }) =>
      chargeFor({ ended: endedAt === undefined ? "cut_short" : callEndOf(error), usage, reserved }),
    ),
  );
}

export function addCharges(charges: readonly Totals[]): Totals {
  return totalsOf((measure) => charges.reduce((sum, charge) => sum + charge[measure], 0));
}

/**
 * A trial's time without its baseline, the run of the checks before any work. The first trial of a case leaves a passing
 * baseline for the others to reuse, so its time would count against whichever arm goes first.
 */
export function timeOfWork({ run, tasks }: RunReport): number {
  const { attempts = [] } = tasks.find((task) => checkRoundOf(task)?.on === "baseline") ?? {};
  const baselineMs = attempts.reduce((sum, attempt) => sum + timeOf(attempt), 0);
  return Math.max(0, run.activeMs - baselineMs);
}
