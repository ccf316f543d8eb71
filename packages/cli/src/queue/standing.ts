// How a run stands for the person who asked for it. The queue's summary, the comments and the notices all say this.

import { type Budget, Projection, type RunReport, type RunView, type StoredEvent } from "@espalier/trellis-runtime";
import { measures } from "@espalier/trellis-runtime/internal";
import { openApprovals, openQuestions, treeOf } from "@espalier/trellis-runtime/projection";
import { originOf } from "../pull/origin.js";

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

export type Standing =
  /** The queue has more to do for it. */
  | { kind: "waiting" }
  | { kind: "ready"; level?: string }
  /** With `needs`, a person's words are what it lacks. `question` is the id of the question that they would answer. */
  | { kind: "person"; why: string; needs?: { question?: string } }
  /** `local` marks a cause that lies with the machine or its settings, and so is not told in public. */
  | { kind: "failed"; why: string; local?: boolean };

export function standingOf(item: Item): Standing {
  const { run } = item;
  const goesOn = run.queue && (run.queue.open || pausedForQuota(run) || ranOutOfShare(item));
  return goesOn || run.status === "running" ? { kind: "waiting" } : endOf(item);
}

/** The same for a run that has stopped, and that no queue will go on with. */
export function endOf(report: RunReport): Standing {
  const { run } = report;
  const { runId, status, error } = run;
  const outcome = treeOf(report).outcomes.at(-1)?.outcome;
  if (status === "succeeded") {
    if (run.pullRefusal) return { kind: "person", why: run.pullRefusal };
    return originOf(run).pr && !run.pull ? { kind: "waiting" } : { kind: "ready", level: outcome?.proof?.level };
  }
  if (error?.code === "blocked") {
    const asked = openQuestions(run).at(-1);
    return {
      kind: "person",
      why: asked?.text ?? outcome?.needs ?? error.message,
      needs: { question: asked?.question },
    };
  }
  if (status === "paused") {
    const [approval] = openApprovals(run);
    const how = `espalier ${approval ? "approve" : "resume"} ${runId}`;
    return { kind: "person", why: `${approval ? "A plan waits for approval." : error?.message} Go on with: ${how}` };
  }
  if (status !== "failed") return { kind: "failed", why: `The run was ${status}.` };
  const why = outcome?.reasons.join(" ") || (error?.message ?? "");
  return { kind: "failed", why, local: !outcome || outcome.status === "runtime_failed" };
}

export const requestOf = ({ input, workflow }: Pick<RunView, "input" | "workflow">): string => {
  const { prompt } = Object(input) as { prompt?: unknown };
  return typeof prompt === "string" ? prompt : workflow;
};
