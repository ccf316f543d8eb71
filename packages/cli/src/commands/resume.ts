import { resolve } from "node:path";
import {
  cancelRun,
  EspalierError,
  forkWorkflow,
  Projection,
  type ResumeOptions,
  type RunReport,
  type RunView,
  readRun,
  resumeWorkflow,
  type TaskView,
} from "@espalier/trellis-runtime";
import { requireKept } from "@espalier/trellis-runtime/internal";
import { experimentOf, hasOpenSibling, treeOf, whyResumeCannotHelp } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../command-error.js";
import { oneLine, print, printError, reserveStdout } from "../display/terminal.js";
import type { BudgetFlags, DetachFlags } from "../options.js";
import { withRun } from "../project/journals.js";
import { hashOf } from "../project/launch.js";
import { reload } from "../project/reload.js";
import { originOf } from "../pull/origin.js";
import { withholdTokens } from "../pull/tokens.js";
import { budgetFrom, conclude, runInForeground } from "./foreground.js";

async function requireOrdinary(run: RunView): Promise<void> {
  const experiment = experimentOf(run);
  if (experiment) await (await import("./experiment/load.js")).refuseOutside(run, experiment);
}

function offerToAccept(how: string): (error: unknown) => never {
  return (error) => {
    const changed = error instanceof EspalierError && error.code === "run_changed";
    throw changed ? new CommandError(`${error.message}\n  ${how}`) : error;
  };
}

/** A detached run keeps its workflow until changes are accepted, so its journal alone tells that no worker could help. */
function whyNoWorkerCanHelp(
  report: RunReport,
  { acceptChanges, budget }: Pick<ResumeOptions, "acceptChanges" | "budget">,
): string | undefined {
  const { run } = report;
  if (!run.detached || acceptChanges || run.branchError) return undefined;
  const tree = treeOf(report);
  return hasOpenSibling(tree) ? undefined : whyResumeCannotHelp(run, tree, { budget });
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
    requireKept(run);
    if (run.status === "succeeded") return conclude(report, json);
    await requireOrdinary(run);
    if (uncommitted && !(run.detached && acceptChanges))
      throw new CommandError("--uncommitted goes with --accept-changes, which sends a detached run your files again.");
    const instructions = { acceptChanges, unknownEffects, budget: budgetFrom(flags) };
    const refusal = whyNoWorkerCanHelp(report, instructions);
    if (refusal) {
      const code = conclude(report, json);
      printError(refusal);
      return code;
    }
    if (run.detached || detach) {
      const { resumeOnWorkers } = await import("./cluster/detached.js");
      return resumeOnWorkers(store, run, { ...instructions, earlier, detach, uncommitted, json });
    }
    if (originOf(run).pr || originOf(run).issue) withholdTokens();
    const { config, workflow } = await reload(run, store);
    let whyUnchanged: string | undefined;
    const code = await runInForeground({ ...store, config, json, earlier }, async (options) => {
      const resuming = resumeWorkflow(workflow, { ...options, ...store, ...instructions, runId });
      const result = await resuming.catch(offerToAccept(`espalier resume ${runId} --accept-changes`));
      whyUnchanged = result.whyUnchanged;
      return result;
    });
    if (whyUnchanged) printError(whyUnchanged);
    return code;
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
    const { config, workflow, launch: stored } = await reload(run, { ...store, configFile });
    const launch = stored.kind === "file" ? { ...stored, sha256: hashOf(stored.file) } : stored;
    const { note, runId, acceptChanges, json } = flags;
    return runInForeground({ ...store, config, json }, (options) =>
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
