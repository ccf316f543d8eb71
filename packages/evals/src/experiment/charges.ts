import type { AttemptView, TaskView } from "@espalier/trellis-runtime";
import { chargeFor } from "@espalier/trellis-runtime/projection";
import { type Amounts, amountsOf } from "./gate.js";

/** Whether a stop from outside, such as a kill or Ctrl-C, took the attempt's work. That is not the arm's doing. */
export function wasLost({ endedAt, error }: AttemptView): boolean {
  return endedAt === undefined || (error?.code === "cancelled" && error.cutShort === true);
}

/** What a run's own ledger counts for its calls, or for some of them. A lost call counts for more than it reported. */
export function chargeOf(tasks: readonly TaskView[], which: (attempt: AttemptView) => boolean = () => true): Amounts {
  const calls = tasks.flatMap(({ descriptor, attempts }) =>
    descriptor.kind === "agent" ? attempts.filter(which) : [],
  );
  const charges = calls.map(({ endedAt, error, usage, reserved }) => {
    const failed = error !== undefined && error.code !== "invalid_return";
    const ended = endedAt === undefined || error?.cutShort ? "cut_short" : failed ? "failed" : "replied";
    return chargeFor({ ended, usage, reserved });
  });
  return amountsOf((measure) => charges.reduce((sum, charge) => sum + charge[measure], 0));
}
