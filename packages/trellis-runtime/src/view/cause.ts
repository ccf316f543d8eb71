// Why a run is not working, and in which step.

import { listPaths, shorten } from "@espalier/trellis-ir";
import type { Failure, RunError, TaskKey } from "../journal/events.js";
import { count } from "./format.js";
import { chargeNotes, partUsed, usedWords } from "./funding.js";
import { typeOf } from "./outputs.js";
import type { RunView, TaskView } from "./projection.js";
import { crashedCalls, failedCallsOf } from "./resuming.js";
import { isWaiting, openApprovals, openQuestions } from "./standing.js";
import type { NodeView, OutcomeStep, RunTree, TurnStep } from "./steps.js";
import { nameOfTask, nodesIn, tasksIn } from "./tree.js";

/** Its words can hold text from a model or a repository. They give no time, since only the reader knows the zone. */
export interface Cause {
  /** That of the error or the outcome, or else `queued`, `killed`, `interrupted` or `cancelled`. */
  code: string;
  /** A heading, such as `A worker crashed`. */
  title: string;
  /** Whole sentences, with the step's name and the message of its error. */
  message: string;
  /** Further paragraphs, such as the other steps that failed, and what the budget was charged for. */
  details: string[];
  step?: TaskKey & { name: string };
  error?: Failure;
  /** When a quota returns, in milliseconds since 1970. */
  resetsAt?: number;
  /** When an interrupted run was last heard from. */
  stoppedAt?: number;
  /** The reasons of the run's outcome say the same. */
  inOutcome?: true;
}

type Found = Omit<Cause, "details" | "step"> & { details?: string[]; task?: TaskView };
type Fault = { task: TaskView; error: Failure };

const mostFaults = 5;

const titles: Record<string, string> = {
  approval_needed: "Waiting for approval",
  auth: "An agent could not sign in",
  blocked: "The work is blocked",
  budget_exhausted: "The budget is spent",
  budget_unenforceable: "The budget cannot be held",
  effect_unknown: "A tool call may or may not have happened",
  fuel_exhausted: "The authors have no turns left",
  invalid_return: "A reply could not be used",
  invalid_subworkflow: "The author's program was rejected",
  loop_exhausted: "A loop has used all its iterations",
  merge_conflict: "Changes conflict",
  quota: "A quota is used up",
  rate_limit: "A rate limit was met",
  rejected: "An approval was rejected",
  setup: "An agent cannot run",
  timeout: "A step took too long",
  unproven: "The result is not proven",
};

const titleOf = ({ code, refused }: RunError): string =>
  titles[code] ?? (refused ? "The run was refused" : "A step failed");

/** The turns of the root that this outcome ends. A Solve that never planned has none. */
export function rootTurnsOf({ meta, task }: OutcomeStep, { all }: RunTree): TurnStep[] {
  return all.flatMap((step) =>
    step.type === "turn" && step.meta.key === meta.key && step.task.iteration === task.iteration ? step : [],
  );
}

function faultsOf(node: NodeView): Fault[] {
  const { settlement, tasks, steps } = node;
  const task = tasks.findLast(({ descriptor }) => descriptor.kind === "agent");
  if (task && settlement?.status === "runtime_failed")
    return [{ task, error: task.error ?? { code: settlement.code ?? "crash", message: settlement.summary } }];
  return faultsInLastProgram(steps.filter((step) => step.type === "turn"));
}

function faultsInLastProgram(turns: readonly TurnStep[]): Fault[] {
  return nodesIn(turns.findLast(({ program }) => program)?.program).flatMap(faultsOf);
}

/** The nodes that failed, and that nothing made up for. */
function faultsBehind(ending: OutcomeStep, run: RunView, tree: RunTree): Fault[] {
  const crashed = crashedCalls(run, tree).flatMap((task) => (task.error ? { task, error: task.error } : []));
  const turns = rootTurnsOf(ending, tree);
  const lastWorker = ending.meta.strategy === "solve" && tree.top.findLast((step) => step.type === "node");
  const latest = turns.length === 0 && lastWorker ? faultsOf(lastWorker) : faultsInLastProgram(turns);
  return [...crashed, ...latest.filter(({ task }) => !crashed.some((crash) => crash.task === task))];
}

function faultWords({ task, error }: Fault): string {
  const who = typeOf(task) === "turn" ? "author" : "worker";
  const how = error.code === "crash" ? "crashed" : `failed (${error.code})`;
  return `The ${who} ${nameOfTask(task)} ${how}: ${error.message}`;
}

function faultDetails(faults: readonly Fault[]): string[] {
  const rest = faults.slice(mostFaults).map(({ task }) => nameOfTask(task));
  const shown = faults.slice(0, mostFaults).map((fault) => shorten(faultWords(fault), 600));
  return rest.length > 0 ? [...shown, `${count(rest.length, "more node")} failed: ${listPaths(rest)}.`] : shown;
}

function outOfBudget(run: RunView, tree: RunTree): Found {
  const code = "budget_exhausted";
  const task = tasksIn(tree).find(({ error, descriptor }) => error?.code === code && descriptor.kind !== "runtime");
  const used = usedWords(run, tree);
  const met = `${used ? "The budget" : "The budget of its Trellis"} had too little left${task ? ` for the step ${nameOfTask(task)}` : ""}.`;
  const hasRest = (partUsed(run, tree) ?? 1) < 0.99;
  const rest = hasRest ? " The rest is held back for later steps, or is less than a call needs." : "";
  const isAnswered = run.questions.length > 0 && openQuestions(run).length === 0;
  const needs = !isAnswered && tree.ending?.outcome.needs;
  return {
    ...{ code, title: titleOf({ code, message: "" }), task, error: task?.error },
    message: used ? `${met} The run has been charged ${used}.${rest}` : met,
    details: needs ? [`The work is also blocked. It needs: ${needs}`] : [],
  };
}

function ofOutcome(ending: OutcomeStep, run: RunView, tree: RunTree): Found {
  const { status, code = status, reasons, summary } = ending.outcome;
  const faults = faultsBehind(ending, run, tree);
  const [first, ...others] = faults;
  const lastTurn = rootTurnsOf(ending, tree).at(-1);
  const call = failedCallsOf(ending, tree).at(-1);
  const isRejected = lastTurn?.reading?.ok === false;
  const message = reasons.join(" ") || summary;
  if (first && !call && !isRejected) {
    const title = faults.length > 1 ? `${faults.length} workers failed` : "A worker failed";
    return { ...first, code: first.error.code, title, message: faultWords(first), details: faultDetails(others) };
  }
  const error = call?.error ?? (isRejected ? { code, message: summary } : undefined);
  const task = call ?? (isRejected || status !== "unproven" ? lastTurn?.task : undefined) ?? ending.task;
  const title = call && typeOf(call) === "review" ? "The review gave no verdict" : titleOf({ code, message });
  return { code, title, message, task, error, details: faultDetails(faults), inOutcome: true };
}

function ofError(error: RunError, run: RunView, tree: RunTree): Found {
  const { code, message, resetsAt } = error;
  const named = tasksIn(tree).filter(({ id }) => id === error.task);
  const task = named.findLast((one) => one.error) ?? named.at(-1);
  const name = task ? nameOfTask(task) : error.task;
  const found = { code, title: titleOf(error), task, error, resetsAt };
  if (code !== "approval_needed") return { ...found, message: name ? `${name}: ${message}` : message };
  const open = openApprovals(run).map(({ approval }) => approval);
  if (open.length > 0) return { ...found, message: `It waits for your decision on ${listPaths(open)}.` };
  return { code, title: "Ready to go on", message: "Your decision is recorded, and the run has yet to be resumed." };
}

function ofStop({ status, interruption }: RunView, tree: RunTree): Found {
  const cut = tasksIn(tree).filter((task) => task.status === "interrupted" || task.status === "cancelled");
  const last = tasksIn(tree).at(-1);
  const during = cut.length > 0 && ` during the step${cut.length > 1 ? "s" : ""} ${listPaths(cut.map(nameOfTask))}`;
  const where = during || (last ? ` after the step ${nameOfTask(last)}` : " before any step");
  const found = { task: cut[0] ?? last, stoppedAt: interruption?.at };
  if (status === "cancelled")
    return { ...found, code: status, title: "The run was cancelled", message: `It was cancelled${where}.` };
  if (!interruption?.killed) {
    const message = `Its process was told to stop${where}, as by Ctrl-C or a shutdown.`;
    return { ...found, code: "interrupted", title: "The run was interrupted", message };
  }
  const message = `Its process ended${where} and recorded no reason. It may have been killed, or its machine may have stopped.`;
  return { ...found, code: "killed", title: "The run's process ended", message };
}

function ofWaiting({ queue }: RunView): Found {
  const resetsAt = queue?.open ? queue.notBefore : undefined;
  if (resetsAt)
    return {
      code: "queued",
      title: "Waiting for a quota",
      message: "It met a quota, and waits in the queue.",
      resetsAt,
    };
  return {
    code: "queued",
    title: "Queued",
    message: queue?.open ? "It waits in the queue." : "It waits for a worker.",
  };
}

function find(run: RunView, tree: RunTree): Found | undefined {
  const { status, error } = run;
  if (isWaiting(run)) return ofWaiting(run);
  if (status === "running" || status === "succeeded") return undefined;
  if (!error) return ofStop(run, tree);
  if (error.code === "budget_exhausted") return outOfBudget(run, tree);
  return tree.ending ? ofOutcome(tree.ending, run, tree) : ofError(error, run, tree);
}

/** Undefined for a run that is working, or has succeeded. */
export function causeOf(run: RunView, tree: RunTree): Cause | undefined {
  const found = find(run, tree);
  if (!found) return undefined;
  const { task, details = [], ...cause } = found;
  const step = task && { id: task.id, iteration: task.iteration, name: nameOfTask(task) };
  return { ...cause, step, details: [...details, ...chargeNotes(run, tree)] };
}
