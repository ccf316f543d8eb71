// What a resume would do for a run that has failed.

import { keyOf } from "../journal/events.js";
import type { StoredOutcome } from "../journal/outputs.js";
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
export function failedCallsOf({ meta, task }: OutcomeStep, { all }: RunTree): TaskView[] {
  return all.flatMap((step) =>
    (step.type === "review" || (step.type === "turn" && step.meta.parent === undefined)) &&
    step.meta.id === meta.id &&
    step.task.iteration === task.iteration &&
    step.task.status === "failed"
      ? step.task
      : [],
  );
}

export const hasTurnLeft = ({ fuel }: StoredOutcome): boolean => !fuel || fuel.spent < fuel.allocated;

/** Whether a blocked root has had an answer, with which a resume lets it go on. */
export function isAnswered({ questions }: RunView, { outcome, meta }: OutcomeStep): boolean {
  const blocking = questions.filter(({ trellis, fallback }) => trellis === meta.id && fallback === undefined);
  const isLifted = blocking.length > 0 && blocking.every(({ answer, overtaken }) => answer !== undefined || overtaken);
  return outcome.status === "blocked" && isLifted && hasTurnLeft(outcome);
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
    failedCallsOf(ending, tree).some((call) => typeOf(call) === "review");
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

/** Whether the run failed for want of budget, and for nothing that a resume would try again. */
export function lacksOnlyBudget(run: RunView, tree: RunTree): boolean {
  const isSpent = ({ error }: Pick<TaskView, "error">): boolean => error?.code === "budget_exhausted";
  const others = tree.ending ? failedCallsOf(tree.ending, tree) : [];
  return run.status === "failed" && isSpent(run) && others.every(isSpent) && crashedCalls(run, tree).length === 0;
}

/** Whether a step beside the one that ended the run may still have work to do. */
export function hasOpenSibling({ top, ending }: RunTree): boolean {
  const isOpen = ({ status }: TaskView): boolean => status === "failed" || status === "interrupted";
  const open = top.filter(({ tasks }) => tasks.some(isOpen));
  const isBeside = ({ tasks: [task] }: RunTree["top"][number]): boolean =>
    task?.descriptor.meta.trellis?.id !== ending?.meta.id;
  return ending ? open.some(isBeside) : open.length > 1;
}
