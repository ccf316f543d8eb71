// What a resume would do for a run that has failed. The runtime, the command and the page all ask here.

import { keyOf } from "../journal/events.js";
import { typeOf } from "./outputs.js";
import type { RunView, TaskView } from "./projection.js";
import type { NodeView, OutcomeStep, RunTree } from "./steps.js";
import { nodesIn } from "./tree.js";

/** A call that failed with one of these codes met a limit or a rule, which mending its agent does not lift. */
const faultsOfTheWork = new Set([
  "budget_exhausted",
  "invalid_return",
  "max_steps",
  "output_too_large",
  "policy_violation",
  "prompt_too_long",
  "refused",
]);

const hasCrashed = ({ descriptor, status, error }: TaskView): boolean =>
  descriptor.kind === "agent" && status === "failed" && !faultsOfTheWork.has(error?.code ?? "");

interface Tally {
  crashes: { call: TaskView; work: NodeView["work"] }[];
  /** The kinds of work that nodes have completed. `execute` counts only with a merged change. */
  done: Set<NodeView["work"]>;
}

/** Of all nodes below an author. A later program makes a crash good by completing the same kind of work, or a change. */
function tallyBelow({ steps }: NodeView): Tally {
  const tally: Tally = { crashes: [], done: new Set() };
  for (const step of steps) {
    const parts = nodesIn(step.type === "turn" ? step.program : undefined).map(tallyOf);
    const done = new Set(parts.flatMap((part) => [...part.done]));
    const open = tally.crashes.filter(({ work }) => !done.has(work) && !done.has("execute"));
    tally.crashes = [...open, ...parts.flatMap((part) => part.crashes)];
    for (const work of done) tally.done.add(work);
  }
  return tally;
}

function tallyOf(node: NodeView): Tally {
  const { work, tasks, settlement } = node;
  const { crashes, done } = tallyBelow(node);
  if (settlement?.status === "complete" && (work !== "execute" || settlement.change?.merged)) done.add(work);
  return { crashes: [...crashes, ...tasks.filter(hasCrashed).map((call) => ({ call, work }))], done };
}

/** The calls of a root, and the reviews of its proof, that failed. A resume tries those again, whatever made them fail. */
function failedCallsOf({ meta, task }: OutcomeStep, { all }: RunTree): { isReview: boolean; code?: string }[] {
  return all.flatMap((step) =>
    (step.type === "review" || (step.type === "turn" && step.meta.parent === undefined)) &&
    step.meta.id === meta.id &&
    step.task.iteration === task.iteration &&
    step.task.status === "failed"
      ? { isReview: step.type === "review", code: step.task.error?.code }
      : [],
  );
}

function isAnswered({ questions }: RunView, { outcome, meta }: OutcomeStep): boolean {
  return outcome.status === "blocked" && questions.findLast(({ trellis }) => trellis === meta.id)?.answer !== undefined;
}

/**
 * The calls of nodes that a resume makes again, although their authors have seen them fail. They failed for a cause
 * outside the work, nothing made up for them, and their Trellis then failed the run. A Trellis that lacks only more
 * budget or its review, or that has been given an answer, goes on from where it stopped instead.
 */
export function crashedCalls(run: RunView, tree: RunTree): TaskView[] {
  const goesOn = (ending: OutcomeStep): boolean =>
    ending.outcome.status === "budget_exhausted" ||
    isAnswered(run, ending) ||
    failedCallsOf(ending, tree).some(({ isReview }) => isReview);
  const failed = run.status === "failed" ? tree.outcomes.filter(({ task }) => task.status === "failed") : [];
  const roots = new Set(
    failed.flatMap((ending) => (goesOn(ending) ? [] : keyOf({ ...ending.task, id: ending.meta.key }))),
  );
  return tree.top.flatMap((step) => {
    if (step.type !== "node") return [];
    if (roots.has(step.id)) return tallyBelow(step).crashes.map(({ call }) => call);
    const calls = step.tasks.filter((task) => typeOf(task) === "worker" && hasCrashed(task));
    return calls.filter(({ descriptor: { meta }, iteration }) =>
      roots.has(keyOf({ id: meta.trellis?.id ?? "", iteration })),
    );
  });
}

/** Whether the run's end is an answer, which a resume would only give again. */
export function isDecided(run: RunView, tree: RunTree): boolean {
  const { status, error } = run;
  const { ending } = tree;
  if (status !== "failed" || !error || crashedCalls(run, tree).length > 0) return false;
  if (!ending) return ["rejected", "merge_conflict", "loop_exhausted", "unproven"].includes(error.code);
  if (ending.outcome.status === "budget_exhausted") return false;
  return !isAnswered(run, ending) && failedCallsOf(ending, tree).length === 0;
}

function lacksOnlyBudget(run: RunView, tree: RunTree): boolean {
  const isSpent = ({ code }: { code?: string } = {}): boolean => code === "budget_exhausted";
  const others = tree.ending ? failedCallsOf(tree.ending, tree) : [];
  return run.status === "failed" && isSpent(run.error) && others.every(isSpent) && crashedCalls(run, tree).length === 0;
}

/** Why a resume with no new option and the same workflow would change nothing, and what can help. Undefined if it would. */
export function whyResumeCannotHelp(run: RunView, tree: RunTree): string | undefined {
  if (!isDecided(run, tree) && !lacksOnlyBudget(run, tree)) return undefined;
  const { runId, error, head } = run;
  const fork = `To try again from one of its tasks: espalier fork ${runId} --at TASK --note "..."`;
  const recheck = head ? [`To prove its change again, with today's checks and options: espalier recheck ${runId}`] : [];
  const question = run.questions.findLast(({ to, answer }) => to === "person" && answer === undefined)?.question;
  const advice: Record<string, string[]> = {
    budget_exhausted: [
      "its budget is spent",
      "Resume it with a higher --max-usd, --max-tokens or --max-minutes, or raise the budget of its Trellis.",
    ],
    blocked: question
      ? ["its root author is blocked", `To go on: espalier answer ${runId} ${question} "..."`]
      : ["its work is blocked", `To try again with what it needs: espalier revise ${runId} "..."`, fork],
    unproven: ["the result is not proven, and the same files get the same verdict", ...recheck, fork],
    fuel_exhausted: ["its authors have no turns left", ...recheck, fork],
    rejected: ["an approval was rejected, and that decision stands", fork],
    merge_conflict: ["the same changes would conflict again", fork],
    loop_exhausted: ["a loop has used all its iterations", "Raise the loop's maxIterations, and then resume the run."],
  };
  const [reason, ...remedies] = advice[error?.code ?? ""] ?? [
    "its root author has had its last turn",
    ...recheck,
    fork,
  ];
  return [`A resume cannot change how run ${runId} ended: ${reason}.`, ...remedies].join("\n");
}
