import {
  type Budget,
  type DriveOptions,
  followRun,
  type Journal,
  Projection,
  type RunReport,
  type RunResult,
  type RunView,
  type StoredEvent,
} from "@espalier/trellis-runtime";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { adviceFor, totalTokens, treeOf } from "@espalier/trellis-runtime/projection";
import { tagEnvironment } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { causeLines } from "../display/cause.js";
import { colorsFor } from "../display/format.js";
import { openProgress } from "../display/progress.js";
import { renderReport } from "../display/report.js";
import { pipeClosed, print, printError, printJson, printWarning } from "../display/terminal.js";
import type { BudgetFlags, DetachFlags } from "../options.js";
import { type Config, environmentIn } from "../project/config.js";
import { storeForRun } from "../project/memory-store.js";
import { originOf } from "../pull/origin.js";

export const exitCodes: Record<RunResult["status"], number> = {
  succeeded: 0,
  failed: 1,
  cancelled: 1,
  paused: 3,
  interrupted: 130,
};

/** Fires on Ctrl-C, a kill, a hang-up, a closed pipe or an uncaught error. A second Ctrl-C does not wait for the agents to end. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Number.POSITIVE_INFINITY;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => {
      // A wrapper such as npm passes on the Ctrl-C that the terminal has already sent here.
      if (name === "SIGINT" && Date.now() - firstAt > 500) process.exit(exitCodes.interrupted);
      firstAt = Math.min(firstAt, Date.now());
      controller.abort();
    });
  }
  // Such an error comes from an agent or a workflow, whose other work can still be saved.
  process.on("uncaughtException", (error) => {
    printError(
      `Code that the run called threw outside any task, so the run stops.\n${error instanceof Error ? error.stack : error}`,
    );
    controller.abort();
  });
  if (pipeClosed.aborted) controller.abort();
  pipeClosed.addEventListener("abort", () => controller.abort());
  return controller.signal;
}

export function budgetFrom({ maxUsd, maxTokens, maxMinutes }: BudgetFlags, base?: Budget): Budget | undefined {
  const given = {
    ...base,
    ...(maxUsd && { usd: maxUsd }),
    ...(maxTokens && { tokens: maxTokens }),
    ...(maxMinutes && { timeMs: Math.ceil(maxMinutes * 60_000) }),
  };
  return Object.keys(given).length > 0 ? given : undefined;
}

export function requireDetachFor({ uncommitted, detach }: DetachFlags): void {
  if (uncommitted && !detach)
    throw new CommandError("--uncommitted is for --detach. A run on this machine pushes nothing.");
}

interface Showing {
  config: Config;
  stateDir: string;
  /** For a resume: all that the journal holds of the run. */
  earlier?: StoredEvent[];
}

type Start = (options: DriveOptions) => Promise<RunResult>;

/** Shows a run as it goes, and gives its report. */
export async function showRun({ config, stateDir, earlier = [] }: Showing, start: Start): Promise<RunReport> {
  const projection = new Projection(earlier);
  const memoryStore = await storeForRun({ config, stateDir });
  const interrupt = interruption();
  const progress = await openProgress(projection, interrupt);
  const onEvent = (event: StoredEvent): void => {
    projection.apply(event);
    // Whatever a user's own agent spawns inherits the tag, and so is found when the run stops or resumes.
    if (event.type === "run.started" || event.type === "run.resumed") {
      Object.assign(process.env, tagEnvironment(projection.report().run.processTag));
    }
    progress.show(event);
  };
  await start({ ...environmentIn(config), memoryStore, onEvent, interrupt }).finally(() => {
    progress.close();
    return memoryStore?.close();
  });
  return projection.report();
}

/** What is left of a run's budget, for the proof of its pull request. A limit cannot be 0. */
function budgetLeft({ budget = {}, spend }: RunView): Budget {
  const { usd, tokens } = budget;
  return {
    ...budget,
    ...(usd && { usd: Math.max(1e-6, usd - spend.usd) }),
    ...(tokens && { tokens: Math.max(1, tokens - totalTokens(spend)) }),
  };
}

/** Shows a run, opens any pull request that it was started for, and reports its end. It resolves to the exit code. */
export async function runInForeground(
  { json, ...showing }: Showing & { json?: boolean },
  start: Start,
): Promise<number> {
  const { config } = showing;
  const report = await showRun(showing, start);
  const { run } = report;
  let refusalCode = 1;
  if (run.status === "succeeded" && originOf(run).pr) {
    const { openPullRequest } = await import("./pr.js");
    await openPullRequest(run.runId, { config, budget: budgetLeft(run), keepProof: true }).then(
      (pull) => Object.assign(run, { pull }),
      (error: unknown) => {
        run.pullRefusal = messageOf(error);
        if (error instanceof CommandError && error.exitCode === exitCodes.interrupted) refusalCode = error.exitCode;
      },
    );
  }
  const code = conclude(report, json);
  if (json && run.pullRefusal) printError(run.pullRefusal);
  if (config.notify) await (await import("../notify.js")).notify(config.notify, report);
  return run.pullRefusal ? refusalCode : code;
}

/** The same for a run that another process has. An interruption ends only the watching. */
export async function watch(journal: Journal, earlier: StoredEvent[], { json }: { json?: boolean }): Promise<number> {
  const projection = new Projection(earlier);
  const progress = await openProgress(projection);
  const onEvent = (event: StoredEvent): void => {
    projection.apply(event);
    progress.show(event);
  };
  const following = { after: earlier.length, onEvent, signal: interruption() };
  const { status } = await followRun(journal, projection.report().run.runId, following).finally(() => progress.close());
  return status === "running" ? exitCodes.interrupted : conclude(projection.report(), json);
}

/** Reports a run that has stopped, and gives the exit code. */
export function conclude(report: RunReport, json: boolean | undefined): number {
  const { runId, error } = report.run;
  const status = report.run.status as RunResult["status"];
  if (!json) print(renderReport(report, colorsFor(process.stdout)));
  else printJson({ runId, status, output: report.run.output ?? null, pullRequest: report.run.pull });
  if (json && process.stderr.isTTY) for (const warning of report.run.warnings) printWarning(warning);
  const cause = error && (json || error.refused) && adviceFor(report.run, treeOf(report)).cause;
  if (cause) printError(causeLines(runId, cause).join("\n"));
  return error?.refused ? 2 : exitCodes[status];
}
