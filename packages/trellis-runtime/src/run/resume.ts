import { randomUUID } from "node:crypto";
import { endTaggedProcesses } from "@espalier/workspace";
import type { ZodType, z } from "zod";
import { nameOf } from "../engine/history.js";
import { Readiness } from "../engine/readiness.js";
import { EspalierError, someOf } from "../errors.js";
import { type Budget, keyOf, type RunEvent } from "../journal/events.js";
import { parseOrRefuse } from "../parse.js";
import { resolveEffects } from "../tools/effects.js";
import { requireWorkflow, type Workflow } from "../workflow/define.js";
import type { Children } from "../workflow/elements.js";
import { type ResumeOptions, type RunResult, resumeOptionsSchema, sandboxSetting } from "./options.js";
import type { Owner } from "./owner.js";
import { folderOf } from "./place.js";
import { asOwner, prepare, raiseBudget, requireSameWorkflow } from "./run.js";
import { withStore } from "./store.js";

function refuseChanges(runId: string, changes: readonly string[], lost: number): EspalierError {
  const cost =
    lost > 0
      ? `${lost} finished task(s) are then set aside, and run again if reached`
      : "finished results are then kept";
  const message = `The workflow or its agents have changed since run ${runId} began:\n  ${someOf(changes)}\nUndo that, or accept the changes: ${cost}.`;
  return new EspalierError("run_changed", message);
}

/** Compares the journal with today's workflow, and gives the events that let the run go on. */
async function reconcile(
  owner: Owner,
  tree: Children,
  options: ResumeOptions & { budget?: Budget },
): Promise<RunEvent[]> {
  const { runId, acceptChanges, unknownEffects, budget } = options;
  const { rehearsal, history, refusal } = await owner.rehearse(tree, budget);
  const lost = [...history.finished.values()].filter((task) => !rehearsal.kept.has(keyOf(task)));
  if (refusal && lost.length > 0) throw new EspalierError("invalid_workflow", refusal.error.message);
  const explained = rehearsal.changedTasks.length > 0 || rehearsal.budgetChanged;
  const accepted = [
    ...[...rehearsal.changedAgents].filter((change) => !history.accepted.has(change)),
    ...rehearsal.changedTasks,
    ...(explained
      ? []
      : lost.map((task) => `task ${nameOf(task)} has finished, but is now gone or comes after a new one`)),
  ];
  if (accepted.length > 0 && !acceptChanges) throw refuseChanges(runId, accepted, lost.length);
  const discarded = lost.map(({ id, iteration }) => ({ id, iteration }));
  return [
    { type: "run.resumed", accepted, discarded, budget, processTag: randomUUID() },
    ...(unknownEffects ? resolveEffects(history, unknownEffects) : []),
  ];
}

/**
 * Goes on with a run that has not succeeded, with its stored input, folder and cap. No finished task runs again,
 * but a failure that ended the run gets a fresh attempt. For a run that has succeeded it gives the stored result.
 */
export async function resumeWorkflow<Output extends ZodType>(
  workflow: Workflow<ZodType, Output>,
  options: ResumeOptions,
): Promise<RunResult<z.output<Output>>> {
  requireWorkflow(workflow);
  parseOrRefuse(resumeOptionsSchema, options, { what: "The call of resumeWorkflow", code: "invalid_options" });
  const { runId } = options;
  const readiness = new Readiness(sandboxSetting(options.sandbox));
  const resume = async (owner: Owner): Promise<RunResult> => {
    const { status, output, branch, processTag } = owner.found;
    requireSameWorkflow(owner.found, workflow);
    if (status === "succeeded") return { runId, status, output, ...(branch && { branch }) };
    await endTaggedProcesses(processTag);
    await owner.readInbox();
    const budget = raiseBudget(owner.found.budget, options.budget);
    const { tree, needs } = prepare(workflow, { ...owner.started, budget }, options);
    const events = await reconcile(owner, tree, { ...options, budget });
    await readiness.require(needs, folderOf(owner.found, options.cwd));
    await Promise.all(events.map((event) => owner.record(event)));
    return owner.drive(tree, { snapshotFirst: needs.workspace, output: workflow.output });
  };
  const result = withStore(options, async (store) => {
    const writer = options.writer ? { ...options.writer, release: async () => {} } : await store.journal.claim(runId);
    return asOwner(store, { ...options, writer, readiness }, resume);
  });
  return result as Promise<RunResult<z.output<Output>>>;
}
