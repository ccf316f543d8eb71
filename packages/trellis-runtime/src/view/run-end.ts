// How a run stands for the person who asked for it. The queue's summary, the inbox, the comments and the notices all say this.

import { adviceFor } from "./advice.js";
import type { Cause } from "./cause.js";
import { commandFor } from "./command-lines.js";
import type { RunReport } from "./projection.js";
import { treeOf } from "./tree.js";

export type Standing =
  /** The queue has more to do for it. */
  | { kind: "waiting" }
  | { kind: "ready"; level?: string }
  /**
   * With `needs`, a person's words are what it lacks. `question` is the id of the question that they would answer, and
   * `command` gives them.
   */
  | { kind: "person"; why: string; needs?: { question?: string; command?: string } }
  /** `local` marks a cause that lies with the machine or its settings, and so is not told in public. */
  | { kind: "failed"; why: string; local?: boolean };

/** These words travel to other machines, so the time is in UTC. */
function wordsOf({ message, resetsAt, details }: Cause): string {
  const reset = resetsAt ? [`The provider says to try again at ${new Date(resetsAt).toUTCString()}.`] : [];
  return [message, ...reset, ...details].join(" ");
}

/** For a run that has stopped, and that no queue will go on with. The `kind` rests on the run alone, not on its tasks. */
export function endOf(report: RunReport): Standing {
  const [{ run }, tree] = [report, treeOf(report)];
  const { runId, status, error } = run;
  const outcome = tree.outcomes.at(-1)?.outcome;
  if (status === "succeeded") {
    if (run.pullRefusal) return { kind: "person", why: run.pullRefusal };
    return Object(run.launch).pr && !run.pull ? { kind: "waiting" } : { kind: "ready", level: outcome?.proof?.level };
  }
  const { cause, actions } = adviceFor(run, tree);
  const why = cause ? wordsOf(cause) : (error?.message ?? "");
  if (error?.code === "blocked") {
    const answer = actions.find((action) => action.type === "answer");
    const way = answer ?? actions.find(({ type }) => type === "revise" || type === "fork");
    const asked = run.questions.find(({ question }) => question === answer?.question);
    const needs = { question: answer?.question, command: way && commandFor(runId, way) };
    return { kind: "person", why: asked?.text ?? outcome?.needs ?? error.message, needs };
  }
  if (status === "paused") {
    const way = actions.find(({ type }) => type === "approve" || type === "resume");
    return { kind: "person", why: way ? `${why} Go on with: ${commandFor(runId, way)}` : why };
  }
  if (status !== "failed") return { kind: "failed", why };
  // The error of a worker is the agent's own text, which can tell of its machine.
  const tellsOfAgent =
    cause?.code !== "budget_exhausted" && (cause?.error !== undefined || Boolean(cause?.details.length));
  return { kind: "failed", why, local: !outcome || outcome.status === "runtime_failed" || tellsOfAgent };
}
