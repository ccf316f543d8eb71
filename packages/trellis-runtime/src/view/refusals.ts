// What a person is told who asks for an action that can change nothing: why, and what to do instead.

import { type Budget, keyOf, type TaskKey } from "../journal/events.js";
import type { Action } from "./actions.js";
import { adviceFor, resumeActions } from "./advice.js";
import { commandFor } from "./command-lines.js";
import { fundingFor, givesMore } from "./funding.js";
import { typeOf } from "./outputs.js";
import type { RunReport, RunView } from "./projection.js";
import { failedCallsOf, hasOpenSibling } from "./resuming.js";
import type { RunTree } from "./steps.js";
import { treeOf } from "./tree.js";

const continuing: Action["type"][] = ["answer", "approve", "resume", "new_run", "recheck", "revise", "fork"];

/** The problem, and a line for each action that takes the work further. */
export function withAlternatives(problem: string, run: RunView, tree: RunTree): string {
  const { actions } = adviceFor(run, tree);
  const lines = continuing
    .flatMap((type) => actions.filter((action) => action.type === type))
    .map((action) => `  To ${action.reason}: ${commandFor(run.runId, action)}`);
  return [problem, ...lines].join("\n");
}

const obstacles: Record<string, string> = {
  blocked: "its work is blocked",
  fuel_exhausted: "its authors have no turns left",
  invalid_return: "a reply stayed unusable after a second try, and a resume would only read it again",
  invalid_subworkflow:
    "its root author's program stayed rejected after a repair, and a resume would only read it again",
  loop_exhausted: "a loop has used all its iterations",
  merge_conflict: "the same changes would conflict again",
  rejected: "an approval was rejected, and that decision stands",
  unproven: "the result is not proven, and the same files get the same verdict",
};

/**
 * Why a resume with the same workflow, and with at most this budget, would change nothing, and what can help.
 * Undefined if it could.
 */
export function whyResumeCannotHelp(
  run: RunView,
  tree: RunTree,
  { budget }: { budget?: Budget } = {},
): string | undefined {
  const { runId, status, error } = run;
  const { cause, actions } = adviceFor(run, tree);
  if (!cause || cause.code === "queued") return undefined;
  // A trial is offered no resume, but its experiment resumes it.
  const [resume] = resumeActions(run, tree, fundingFor(run, tree));
  if (resume && (!resume.needs || (resume.needs === "budget" && givesMore(run, tree, budget)))) return undefined;
  if (status !== "failed") {
    const waits = actions.some(({ type }) => type === "approve");
    return waits ? withAlternatives(`A resume cannot take run ${runId} past an open approval.`, run, tree) : undefined;
  }
  const opening = `A resume cannot change how run ${runId} ended`;
  const obstacle = obstacles[tree.ending?.outcome.code ?? error?.code ?? ""];
  // The outcome's reasons are long, and the report has them. A worker's failure is not among them.
  const hidden = tree.ending && !cause.inOutcome ? [cause.message] : [];
  const sentences =
    resume?.needs === "budget"
      ? [`${opening}, unless it is given a higher budget.`, cause.message, ...cause.details]
      : obstacle
        ? [`${opening}: ${obstacle}.`, ...hidden]
        : [`${opening}.`, cause.message];
  return withAlternatives(sentences.join(" "), run, tree);
}

/** These steps only work out what follows from the results before them. */
const derived = new Set(["validation", "settlement", "merge", "verdict", "final"]);

/**
 * Why a fork at this task, with the same workflow and budget, would only repeat the run's end or have its note go unheard,
 * and what can help. Undefined if it could differ.
 */
export function whyForkCannotHelp(
  report: RunReport,
  at: TaskKey,
  { note }: { note?: string } = {},
): string | undefined {
  const { run } = report;
  if (run.status !== "succeeded" && run.status !== "failed") return undefined;
  const tasks = report.tasks.filter(({ status }) => status !== "discarded");
  const from = tasks.findIndex((task) => keyOf(task) === keyOf(at));
  const rest = tasks.slice(from);
  if (from === -1 || rest.some(({ descriptor }) => descriptor.kind === "agent")) return undefined;
  const tree = treeOf(report);
  // A fork takes over no failure that ended the run, so it does that work again wherever it starts.
  const { ending } = tree;
  if (run.status === "failed" && (!ending || failedCallsOf(ending, tree).length > 0 || hasOpenSibling(tree)))
    return undefined;
  if (rest.every((task) => derived.has(typeOf(task))))
    return withAlternatives(
      `A fork at ${at.id} would call no agent and run no check, so it would end as run ${run.runId} did.`,
      run,
      tree,
    );
  const unheard = `No agent is called from ${at.id} on, so nobody would hear the note. Leave it out, or fork earlier.`;
  return note === undefined ? undefined : withAlternatives(unheard, run, tree);
}
