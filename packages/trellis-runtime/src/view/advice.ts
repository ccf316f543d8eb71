// Why a run has stopped, and what can help. The command, the page and the library's refusals all take that from here.

import { keyOf } from "../journal/events.js";
import type { Action, Funding, ResumeAction } from "./actions.js";
import { type Cause, causeOf, rootTurnsOf } from "./cause.js";
import { experimentOf } from "./experiment-runs.js";
import { count } from "./format.js";
import { fundingFor } from "./funding.js";
import { typeOf } from "./outputs.js";
import type { RunView, TaskView } from "./projection.js";
import { recheckActions } from "./rechecking.js";
import { crashedCalls, hasTurnLeft, isAnswered, isDecided } from "./resuming.js";
import { hasChange, isWaiting, openApprovals, openQuestions } from "./standing.js";
import type { RunTree } from "./steps.js";
import { tasksIn } from "./tree.js";

export interface Advice {
  /** Absent for a run that is working, or has succeeded. */
  cause?: Cause;
  /** The most promising comes first. None is listed that could change nothing. */
  actions: Action[];
}

type Offered = Action | false | undefined;

const secondaryIf = (condition: boolean): { secondary?: true } => (condition ? { secondary: true } : {});
const diff: Action = { type: "diff", reason: "read the change" };
const inspect: Action = { type: "inspect", reason: "see every task" };

/** An answer is heard only by an author that has another turn. The latest question comes first. */
function answerActions(run: RunView, tree: RunTree, funding: Funding): Action[] {
  const { ending } = tree;
  const isBlocked = ending?.outcome.needs !== undefined && hasTurnLeft(ending.outcome) && !isWaiting(run);
  const goesOn = isWaiting(run) || !isDecided(run, tree);
  const heard = openQuestions(run).flatMap(({ question, node, trellis }) => {
    const resumes = isBlocked && node === "root" && trellis === ending.meta.id;
    return resumes || goesOn ? { question, resumes } : [];
  });
  return heard.reverse().map(({ question, resumes }, index) => ({
    ...{ type: "answer", question, resumes, ...(resumes && funding), ...secondaryIf(index > 0) },
    reason: resumes && funding.budget ? "answer it, and go on with a higher budget" : "answer it",
  }));
}

function approveActions(run: RunView, funding: Funding): Action[] {
  const resumes = run.status !== "running" && !isWaiting(run);
  return openApprovals(run).map(({ approval }) => ({
    ...{ type: "approve", approval, resumes, ...(resumes && funding) },
    reason: "let it go on",
  }));
}

/** Whether a resume would only pause again, at an approval that nobody has decided. */
function waitsOnlyForApproval(run: RunView, tree: RunTree): boolean {
  if (openApprovals(run).length === 0 || (run.error && run.error.code !== "approval_needed")) return false;
  const tasks = tasksIn(tree);
  if (tasks.some(({ status }) => status === "interrupted" || status === "cancelled")) return false;
  // A decision on another branch has yet to be acted on if nothing follows its plan, or if its task has not run.
  const lastSteps = tree.top.flatMap((step) => (step.type === "node" && step.steps.at(-1)) || []);
  const hasRun = new Set(tasks.map(keyOf));
  return (
    !lastSteps.some((step) => step.type === "turn" && step.approval?.decision) &&
    !run.approvals.some(({ decision, program, task }) => decision && !program && !hasRun.has(task))
  );
}

function reasonToResume({ error, launch }: RunView, { budget, needs }: Funding): string {
  if (error?.code === "budget_unenforceable")
    return `go on${budget ? " with a higher budget" : ""}, once the agent reports its usage`;
  if (needs === "edit") return "go on, once you have raised the Trellis's budget";
  const mayBeOwn = error?.code === "budget_exhausted" && Object(launch).kind === "file";
  if (budget) return `go on with a higher budget${mayBeOwn ? "; raise a Trellis's own in the file" : ""}`;
  if (error?.code === "quota" || error?.code === "rate_limit") return "go on, once the provider takes calls again";
  const mustMend = error?.refused || error?.code === "auth" || error?.code === "setup";
  return mustMend ? "go on, once you have mended the cause" : "go on from here";
}

export function resumeActions(run: RunView, tree: RunTree, funding: Funding): ResumeAction[] {
  const resume = (reason: string, more?: Partial<ResumeAction>): ResumeAction => ({
    ...{ type: "resume", reason },
    ...funding,
    ...more,
  });
  const code = run.error?.code;
  if (code === "loop_exhausted")
    return [resume("go on, once you have raised the loop's maxIterations", { needs: "edit" })];
  if (code === "concurrency_mismatch")
    return [resume("go on, once the Trellis's maxConcurrency equals the run's", { needs: "edit" })];
  if (isDecided(run, tree) || waitsOnlyForApproval(run, tree)) return [];
  if (code === "effect_unknown")
    return [
      resume("go on without repeating it", { unknownEffects: "happened" }),
      resume("let it be tried again", { unknownEffects: "did-not-happen" }),
    ];
  const crashed = crashedCalls(run, tree).length;
  if (crashed > 0)
    return [
      resume(`make ${count(crashed, "crashed call")} again, once you have mended the cause`),
      resume("do that with an agent that you have replaced in the config", { acceptChanges: true }),
    ];
  const hasAnswer = tree.ending && isAnswered(run, tree.ending) && !funding.budget;
  return [resume(hasAnswer ? "go on with your answer" : reasonToResume(run, funding))];
}

/** The call that shaped the result: a root's turn that can still plan, or else the latest call that is no review. */
function bestForkPoint(run: RunView, tree: RunTree): TaskView | undefined {
  const { ending } = tree;
  const turns = (ending ? rootTurnsOf(ending, tree) : []).filter(({ meta }) => meta.phase !== "repair");
  if (ending?.outcome.status === "fuel_exhausted" && turns[0]) return turns[0].task;
  const planned = ending?.outcome.status === "runtime_failed" ? undefined : turns.findLast(({ program }) => program);
  const tasks = tasksIn(tree);
  const isFirstHand = (task: TaskView): boolean =>
    task.descriptor.kind === "agent" && typeOf(task) !== "review" && !task.descriptor.meta.trellis?.correction;
  const rejected = run.error?.code === "rejected" ? tasks.findLast(({ id }) => id === run.error?.task) : undefined;
  return (planned ?? turns.at(-1))?.task ?? tasks.findLast(isFirstHand) ?? rejected;
}

function forkAction(run: RunView, tree: RunTree, isSecondary: boolean): Offered {
  const task = bestForkPoint(run, tree);
  if (!task) return undefined;
  const { id, iteration, descriptor } = task;
  const takesNote = descriptor.kind === "agent";
  const isRepeated = tasksIn(tree).some((other) => other.id === id && other !== task);
  const reason = takesNote ? "try again from that step, with a note" : "be asked again";
  return { type: "fork", reason, at: { id, iteration }, takesNote, isRepeated, ...secondaryIf(isSecondary) };
}

/** Reading, taking and dropping the change of a run that has stopped. `isOver` says that no resume can alter it. */
function deliveryActions(run: RunView, tree: RunTree, isOver: boolean): Offered[] {
  const { status, applied, pull, pullRefusal, workflow } = run;
  const [changed, succeeded] = [hasChange(run), status === "succeeded"];
  const isChecked = tree.outcomes.at(-1)?.outcome.restsOn === "checks";
  const isProven = succeeded && isChecked;
  const proposal = pullRefusal ? "try again, once you have dealt with the refusal" : "open a pull request";
  return [
    (status === "failed" || !changed) && inspect,
    changed && diff,
    changed && succeeded && !applied && { type: "apply", reason: "bring it into your files" },
    changed && isProven && !pull && { type: "pull_request", reason: proposal, ...secondaryIf(Boolean(pullRefusal)) },
    (isChecked || (workflow === "solve" && changed)) && {
      ...{ type: "revise", reason: "say what should be different" },
      ...secondaryIf(workflow !== "solve" || !isOver),
    },
    changed &&
      !succeeded &&
      !applied && { type: "apply", reason: "take it although it is not proven", force: true, ...secondaryIf(!isOver) },
    changed &&
      !isProven &&
      !pull && { type: "pull_request", reason: "open a draft, without a proof", draft: true, secondary: true },
    applied && {
      ...{ type: "apply", reason: "apply it again, if you have undone it", again: true, secondary: true },
      ...(!succeeded && { force: true }),
    },
    { type: "discard", reason: "remove its branch and its saved files", secondary: true },
  ];
}

function whileUnderWay(run: RunView, tree: RunTree): Offered[] {
  const waits = isWaiting(run);
  const inQueue = waits && run.queue?.open === true;
  return [
    ...answerActions(run, tree, {}),
    ...approveActions(run, {}),
    inQueue && { type: "run_queue", reason: "work through the queue" },
    waits && !inQueue && { type: "run_worker", reason: "start a worker, if none is running" },
    inQueue && !run.detached && { type: "resume", reason: "run it now, without the queue", secondary: true },
    { type: "watch", reason: "watch it", ...secondaryIf(waits) },
    hasChange(run) ? diff : !waits && inspect,
    { type: "cancel", reason: inQueue ? "take it out of the queue" : "stop it", ...secondaryIf(!waits) },
  ];
}

function onceStopped(run: RunView, tree: RunTree): Offered[] {
  const { status, error, workflow } = run;
  const isOver = status === "succeeded" || isDecided(run, tree);
  const funding = fundingFor(run, tree);
  const resumes = status === "succeeded" ? [] : resumeActions(run, tree, funding);
  const steering =
    status === "succeeded" ? [] : [...answerActions(run, tree, funding), ...approveActions(run, funding)];
  const isDeadEnd = status === "failed" && resumes.length + steering.length === 0;
  return [
    ...steering,
    ...resumes,
    error?.code === "budget_unenforceable" && {
      type: "new_run",
      workflow,
      reason: "start the request again, with no limit on money or tokens",
    },
    ...(isOver && hasChange(run) ? recheckActions(run, tree) : []),
    // A revision is the simpler way to tell a Solve something.
    forkAction(run, tree, !isDeadEnd || workflow === "solve"),
    ...deliveryActions(run, tree, isOver),
    (status === "paused" || status === "interrupted") && { type: "cancel", reason: "give it up", secondary: true },
  ];
}

/** A trial goes on only with its experiment, and only that knows whether its change is right. */
function inExperiment(run: RunView, experiment: string, trialPassed: boolean): Offered[] {
  const isSound = trialPassed && run.status === "succeeded" && hasChange(run) && !run.applied;
  return [
    { type: "experiment", reason: "see the experiment's results", experiment },
    hasChange(run) && diff,
    isSound && { type: "apply", reason: "bring it into your files", secondary: true },
    run.status === "running" && { type: "cancel", reason: "stop it", secondary: true },
  ];
}

function offersFor(run: RunView, tree: RunTree, trialPassed: boolean): Offered[] {
  if (run.discarded) return [];
  const experiment = experimentOf(run);
  if (experiment) return inExperiment(run, experiment, trialPassed);
  return run.status === "running" || isWaiting(run) ? whileUnderWay(run, tree) : onceStopped(run, tree);
}

/** `trialPassed` says that the run is a trial which its experiment counts as a success. Only then may it be applied. */
export function adviceFor(run: RunView, tree: RunTree, { trialPassed = false } = {}): Advice {
  const actions = offersFor(run, tree, trialPassed).flatMap((action) => action || []);
  const isSecondary = ({ secondary }: Action): number => Number(secondary === true);
  return { cause: causeOf(run, tree), actions: actions.sort((one, other) => isSecondary(one) - isSecondary(other)) };
}
