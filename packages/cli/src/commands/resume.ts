import { existsSync } from "node:fs";
import { resolve } from "node:path";
import {
  cancelRun,
  EspalierError,
  folderOf,
  forkWorkflow,
  Projection,
  type ResumeOptions,
  type RunView,
  readRun,
  resumeWorkflow,
  type TaskView,
  type Workflow,
} from "@espalier/trellis-runtime";
import { CommandError } from "../command-error.js";
import { oneLine, print, reserveStdout } from "../display/terminal.js";
import type { BudgetFlags, DetachFlags } from "../options.js";
import { type Config, loadConfig } from "../project/config.js";
import { withRun } from "../project/journals.js";
import { hashOf, type Launch, launchOf, loadWorkflow } from "../project/launch.js";
import { attend, budgetFrom, conclude } from "./attend.js";

async function requireOrdinary(run: RunView): Promise<void> {
  if (/^(experiment|trial):/.test(run.workflow)) (await import("./experiment/load.js")).refuseOutside(run);
}

/** Loads a run's config and workflow as they are now, in the folder where it began. */
async function reload(
  run: RunView,
  configFile?: string,
): Promise<{ config: Config; workflow: Workflow; launch: Launch }> {
  const [{ runId }, cwd] = [run, folderOf(run)];
  const found = launchOf(run);
  if (!existsSync(cwd))
    throw new CommandError(`Run ${runId} began in ${cwd}, which is gone. Put the project back there.`);
  const launch = { ...found, config: configFile ?? found.config };
  process.chdir(cwd);
  const config = await loadConfig(cwd, launch.config);
  return { config, launch, workflow: await loadWorkflow(launch, config, cwd) };
}

function offerToAccept(how: string): (error: unknown) => never {
  return (error) => {
    const changed = error instanceof EspalierError && error.code === "run_changed";
    throw changed ? new CommandError(`${error.message}\n  ${how}`) : error;
  };
}

export type ResumeFlags = Pick<ResumeOptions, "acceptChanges" | "unknownEffects"> &
  BudgetFlags &
  DetachFlags & { json?: boolean };

export function resume(
  runId: string,
  { acceptChanges, unknownEffects, json, detach, uncommitted, ...flags }: ResumeFlags,
): Promise<number> {
  reserveStdout();
  return withRun(runId, async (store) => {
    const earlier = await store.journal.read(runId);
    const report = new Projection(earlier).report();
    const { run } = report;
    if (run.status === "succeeded") return conclude(report, json);
    await requireOrdinary(run);
    if (uncommitted && !(run.detached && acceptChanges))
      throw new CommandError("--uncommitted goes with --accept-changes, which sends a detached run your files again.");
    const instructions = { acceptChanges, unknownEffects, budget: budgetFrom(flags) };
    if (run.detached || detach) {
      const { resumeOnWorkers } = await import("./cluster/detached.js");
      return resumeOnWorkers(store, run, { ...instructions, earlier, detach, uncommitted, json });
    }
    const { config, workflow } = await reload(run);
    return attend({ ...store, config, json, earlier }, (options) =>
      resumeWorkflow(workflow, {
        ...options,
        ...store,
        ...instructions,
        runId,
      }).catch(offerToAccept(`espalier resume ${runId} --accept-changes`)),
    );
  });
}

/** The task with this id, or the first task of the node with this id. */
function forkPoint(tasks: readonly TaskView[], { at, iteration }: { at: string; iteration?: number }): TaskView {
  const inIteration = tasks.filter((task) => iteration === undefined || task.iteration === iteration);
  const exact = inIteration.filter(({ id }) => id === at);
  const ofNode = inIteration.filter(
    ({ descriptor }) => descriptor.kind === "agent" && descriptor.meta.trellis?.node === at,
  );
  const firsts = new Map(
    ofNode.toReversed().map((task) => [`${task.iteration}:${task.descriptor.meta.trellis?.key}`, task]),
  );
  const [first, ...others] = exact.length > 0 ? exact : firsts.values();
  if (first && others.length === 0) return first;
  const choices = (first ? [first, ...others] : tasks.filter(({ descriptor }) => descriptor.kind !== "runtime")).slice(
    0,
    20,
  );
  const listed = choices.map(
    ({ id, iteration: round }) =>
      `\n  --at ${oneLine(id)}${round > 0 || others.some((task) => task.id === id) ? ` --iteration ${round}` : ""}`,
  );
  throw new CommandError(
    `The run has ${first ? "several tasks" : "no task"} named "${at}". Choose one:${listed.join("")}`,
  );
}

interface ForkFlags extends BudgetFlags {
  at: string;
  iteration?: number;
  note?: string;
  acceptChanges?: boolean;
  config?: string;
  runId?: string;
  json?: boolean;
}

export function fork(from: string, flags: ForkFlags): Promise<number> {
  reserveStdout();
  const configFile = flags.config && resolve(flags.config);
  return withRun(from, async (store) => {
    const { run, tasks } = await readRun(store.journal, from);
    const { id: at, iteration } = forkPoint(tasks, flags);
    await requireOrdinary(run);
    const { config, workflow, launch: stored } = await reload(run, configFile);
    const launch = stored.kind === "file" ? { ...stored, sha256: hashOf(stored.file) } : stored;
    const { note, runId, acceptChanges, json } = flags;
    return attend({ ...store, config, json }, (options) =>
      forkWorkflow(workflow, {
        ...options,
        ...store,
        from,
        at,
        iteration,
        note,
        acceptChanges,
        runId,
        launch,
        budget: budgetFrom(flags),
      }).catch(offerToAccept("Add --accept-changes.")),
    );
  });
}

export async function cancel(runId: string): Promise<number> {
  const status = await withRun(runId, (store) => cancelRun(runId, store));
  print(
    status === "cancelled"
      ? `Run ${runId} is cancelled, and none of its agents is running.`
      : `Run ${runId} had already ${status}.`,
  );
  return 0;
}
