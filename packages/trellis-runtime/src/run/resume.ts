import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { endTaggedProcesses } from "@espalier/workspace";
import type { ZodType, z } from "zod";
import type { DryReplay } from "../engine/context.js";
import { pending } from "../engine/dry-replay.js";
import { Preflight } from "../engine/preflight.js";
import type { Halt } from "../engine/step.js";
import { resolveEffects } from "../engine/tools/effects.js";
import { EspalierError, someOf } from "../errors.js";
import type { Budget, RunEvent } from "../journal/events.js";
import { parseOrRefuse } from "../parse.js";
import { fundingFor } from "../view/funding.js";
import type { RunView } from "../view/projection.js";
import { whyResumeCannotHelp } from "../view/refusals.js";
import { treeOf } from "../view/tree.js";
import { requireWorkflow, type Workflow } from "../workflow/define.js";
import type { Children } from "../workflow/elements.js";
import { changesBehind, lostTasks } from "./lost-tasks.js";
import { type ResumeOptions, type RunResult, resumeOptionsSchema, sandboxSetting } from "./options.js";
import type { Owner } from "./owner.js";
import { folderOf, requireKept } from "./place.js";
import { claimState } from "./project-state.js";
import { asOwner, prepare, raiseBudget, requireSameWorkflow } from "./run.js";
import { withStore } from "./store.js";

function refuseChanges(runId: string, changes: readonly string[], effect: string): EspalierError {
  const message = `The workflow or its agents have changed since run ${runId} began:\n  ${someOf(changes)}\nUndo that, or accept the changes: ${effect}.`;
  return new EspalierError("run_changed", message);
}

function effectOfAccepting({ changedTasks, crashed }: DryReplay, lost: number): string {
  if (crashed.size > 0 && changedTasks.length === 0)
    return `${crashed.size} crashed call(s) and the tasks that rest on them then run again, and all other results are kept`;
  return lost > 0
    ? `${lost} finished task(s) are then set aside, and run again if reached`
    : "finished results are then kept";
}

/** Whether a walk that has found nothing to run came to the very end that is on record. */
function endsAsBefore({ status, error, branchError }: RunView, halt: Halt | undefined): boolean {
  if (status !== "failed" || !error || error.refused || branchError || !halt) return false;
  return halt === pending || (halt.error.code === error.code && halt.error.message === error.message);
}

/**
 * Whether the run lacks a budget or a decision, and neither the caller nor today's workflow supplies it. A walk alone
 * would not tell, since a lower limit is a new one too, and an answer is work even if nothing can pay for it.
 */
async function staysStuck(owner: Owner, tree: Children, { budget, writer }: ResumeOptions): Promise<boolean> {
  const { found: run } = owner;
  const view = treeOf(owner.report);
  if (writer || run.branchError || !whyResumeCannotHelp(run, view, { budget })) return false;
  const { needs } = fundingFor(run, view);
  const isPaused = run.status === "paused" && !budget;
  if (!needs && !isPaused) return false;
  const { dryReplay, halt } = await owner.replayDry(tree, run.budget);
  if (dryReplay.changedTasks.length > 0 || dryReplay.redoes) return false;
  if (isPaused) return !dryReplay.hasWork && halt?.error.code === "approval_needed";
  const cannotPay = view.ending?.outcome.needs !== undefined || run.error?.code === "budget_unenforceable";
  return cannotPay || (!dryReplay.hasWork && halt === pending);
}

function unchanged({ found: run, report }: Owner, { budget }: ResumeOptions): RunResult {
  const { runId, status, output, error, branch } = run;
  const whyUnchanged =
    whyResumeCannotHelp(run, treeOf(report), { budget }) ?? `A resume cannot change how run ${runId} ended.`;
  const stopped = status === "paused" ? status : "failed";
  return { runId, status: stopped, output, error, ...(branch && { branch }), unchanged: true, whyUnchanged };
}

/** Compares the journal with today's workflow, and gives the events that let the run go on: none, if it would only end as before. */
async function reconcile(
  owner: Owner,
  tree: Children,
  options: ResumeOptions & { budget?: Budget },
): Promise<RunEvent[]> {
  const { runId, acceptChanges, unknownEffects, budget } = options;
  const { dryReplay, history, halt } = await owner.replayDry(tree, budget, owner.crashed);
  const lost = lostTasks(history, dryReplay);
  if (halt?.error.refused && lost.length > 0) throw new EspalierError("invalid_workflow", halt.error.message);
  // A worker has taken the run from the queue, and only a new end gives it back.
  if (!dryReplay.hasWork && lost.length === 0 && !options.writer && endsAsBefore(owner.found, halt)) return [];
  const accepted = [
    ...[...dryReplay.changedAgents].filter((change) => !history.accepted.has(change)),
    ...changesBehind(lost, dryReplay),
  ];
  if (accepted.length > 0 && !acceptChanges)
    throw refuseChanges(runId, accepted, effectOfAccepting(dryReplay, lost.length));
  // A root's turn that failed after a crashed call may never be reached again, and must not go on counting as failed.
  const overtaken = dryReplay.crashed.size > 0 ? history.failed.values() : [];
  const discarded = [...lost, ...overtaken].map(({ id, iteration }) => ({ id, iteration }));
  return [
    { type: "run.resumed", accepted, discarded, budget, processTag: randomUUID() },
    ...(unknownEffects ? resolveEffects(history, unknownEffects) : []),
  ];
}

/**
 * Goes on with a run that has not succeeded, with its stored input, folder and cap. No finished task runs again,
 * but a failure that ended the run gets a fresh attempt, and so do the crashed calls of a Trellis that failed the run.
 * For a run that has succeeded it gives the stored result. So it does, marked `unchanged`, where nothing would change.
 */
export async function resumeWorkflow<Output extends ZodType>(
  workflow: Workflow<ZodType, Output>,
  options: ResumeOptions,
): Promise<RunResult<z.output<Output>>> {
  requireWorkflow(workflow);
  parseOrRefuse(resumeOptionsSchema, options, { what: "The call of resumeWorkflow", code: "invalid_options" });
  const { runId } = options;
  const preflight = new Preflight(sandboxSetting(options.sandbox));
  const resume = async (owner: Owner, stateDir: string): Promise<RunResult> => {
    const { status, output, branch, processTag } = owner.found;
    requireSameWorkflow(owner.found, workflow);
    if (status === "succeeded") return { runId, status, output, ...(branch && { branch }) };
    requireKept(owner.found);
    await endTaggedProcesses(processTag);
    await owner.readInbox();
    const budget = raiseBudget(owner.found.budget, options.budget);
    const { tree, needs } = prepare(workflow, { ...owner.started, budget }, options);
    const isStuck = await staysStuck(owner, tree, options);
    const events = isStuck ? [] : await reconcile(owner, tree, { ...options, budget });
    if (events.length === 0) return unchanged(owner, options);
    const cwd = folderOf(owner.found, { ...options, stateDir });
    await preflight.require(needs, { ...options, cwd });
    if (!owner.found.detached && existsSync(cwd)) await claimState(cwd, stateDir);
    await Promise.all(events.map((event) => owner.record(event)));
    return owner.execute(tree, { snapshotFirst: needs.workspace, output: workflow.output });
  };
  const result = withStore(options, async (store) => {
    const writer = options.writer ? { ...options.writer, release: async () => {} } : await store.journal.claim(runId);
    return asOwner(store, { ...options, writer, preflight }, (owner) => resume(owner, store.stateDir));
  });
  return result as Promise<RunResult<z.output<Output>>>;
}
