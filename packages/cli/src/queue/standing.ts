// How a run stands in the queue.

import { type Budget, Projection, type RunReport, type RunView, type StoredEvent } from "@espalier/trellis-runtime";
import { measures } from "@espalier/trellis-runtime/internal";
import { endOf, type Standing } from "@espalier/trellis-runtime/projection";

/** A run as its events alone give it, with the budget that it was given at first. */
export interface Item extends RunReport {
  ceiling: Budget;
  /** How often it has paused for a quota since any agent last replied. */
  pauses: number;
  /** A question has been answered since it last ended. */
  hasNewAnswer: boolean;
}

const isQuota = (code: string | undefined): boolean => code === "quota" || code === "rate_limit";

export function itemOf(events: readonly StoredEvent[]): Item {
  const replied = events.findLastIndex((event) => event.type === "task.finished" && event.agent !== undefined);
  const pauses = events.slice(replied + 1).filter((event) => event.type === "run.ended" && isQuota(event.error?.code));
  const ceiling = (events[0]?.type === "run.started" && events[0].budget) || {};
  const latest = events.findLast(({ type }) => type === "question.answered" || type === "run.ended");
  const hasNewAnswer = latest?.type === "question.answered";
  return { ...new Projection(events).report(), ceiling, pauses: pauses.length, hasNewAnswer };
}

/** Whether the run ended for want of a budget that the queue had set below the run's own. */
export function ranOutOfShare({ run, ceiling }: Item): boolean {
  const { status, error, budget = {}, activeMs } = run;
  if (status !== "failed" || error?.code !== "budget_exhausted" || !run.queue) return false;
  const isLower = (limit: "usd" | "tokens" | "timeMs"): boolean =>
    (budget[limit] ?? Infinity) < (ceiling[limit] ?? Infinity) * 0.999;
  return activeMs >= 0.75 * (budget.timeMs ?? Infinity) ? isLower("timeMs") : measures.some(isLower);
}

export const pausedForQuota = ({ status, error }: RunView): boolean => status === "paused" && isQuota(error?.code);

export function standingOf(item: Item): Standing {
  const { run } = item;
  const goesOn = run.queue && (run.queue.open || pausedForQuota(run) || ranOutOfShare(item));
  return goesOn || run.status === "running" ? { kind: "waiting" } : endOf(item);
}
