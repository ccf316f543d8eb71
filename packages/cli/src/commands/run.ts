import { existsSync } from "node:fs";
import {
  type Budget,
  cancelRun,
  type DriveOptions,
  EspalierError,
  Projection,
  parseOrRefuse,
  type ResumeOptions,
  type RunResult,
  resumeWorkflow,
  runWorkflow,
  type StoredEvent,
  stateDirFor,
} from "@espalier/trellis-runtime";
import { tagEnvironment } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { colorsFor } from "../display/format.js";
import { openProgress } from "../display/progress.js";
import { errorLines, renderReport } from "../display/report.js";
import {
  pipeClosed,
  print,
  printError,
  printJson,
  printNote,
  printWarning,
  reserveStdout,
} from "../display/terminal.js";
import { type InputFlags, readInput } from "../input/workflow-input.js";
import type { BudgetFlags } from "../options.js";
import { type Config, loadConfig } from "../project/config.js";
import { withRun } from "../project/journals.js";
import { launchFor, launchSchema, loadWorkflow } from "../project/launch.js";
import { storeForRun } from "../project/memory-store.js";
import { trellisInput } from "../project/trellis-workflow.js";
import { correctedCommand } from "./corrected-command.js";

interface RunFlags extends InputFlags, BudgetFlags {
  maxConcurrency?: number;
  check?: string[];
  allowTestChanges?: boolean;
  runId?: string;
  json?: boolean;
}

const exitCodes: Record<RunResult["status"], number> = {
  succeeded: 0,
  failed: 1,
  cancelled: 1,
  paused: 3,
  interrupted: 130,
};

/** Fires on Ctrl-C, a kill, a hang-up or a closed pipe. A second Ctrl-C does not wait for the agents to end. */
function interruption(): AbortSignal {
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
  if (pipeClosed.aborted) controller.abort();
  pipeClosed.addEventListener("abort", () => controller.abort());
  return controller.signal;
}

function budgetFrom({ maxUsd, maxTokens, maxMinutes }: BudgetFlags, base?: Budget): Budget | undefined {
  const given = {
    ...base,
    ...(maxUsd && { usd: maxUsd }),
    ...(maxTokens && { tokens: maxTokens }),
    ...(maxMinutes && { timeMs: Math.ceil(maxMinutes * 60_000) }),
  };
  return Object.keys(given).length > 0 ? given : undefined;
}

async function attend(
  {
    config,
    stateDir,
    json,
    earlier = [],
  }: { config: Config; stateDir: string; json?: boolean; earlier?: StoredEvent[] },
  start: (options: DriveOptions) => Promise<RunResult>,
): Promise<number> {
  const projection = new Projection(earlier);
  const progress = await openProgress(projection);
  const onEvent = (event: StoredEvent): void => {
    projection.apply(event);
    // Whatever a user's own agent spawns inherits the tag, and so is found when the run stops or resumes.
    if (event.type === "run.started" || event.type === "run.resumed") {
      Object.assign(process.env, tagEnvironment(projection.report().run.processTag));
    }
    progress.show(event);
  };
  const { sandbox, include, timeoutMs, protectedPaths, setup } = config;
  const memoryStore = await storeForRun({ config, stateDir });
  const running = start({
    sandbox,
    include,
    timeoutMs,
    protectedPaths,
    setup,
    memoryStore,
    onEvent,
    interrupt: interruption(),
  });
  const { runId, status, error } = await running.finally(() => {
    progress.close();
    return memoryStore?.close();
  });
  const report = projection.report();
  if (!json) print(renderReport(report, colorsFor(process.stdout)));
  else printJson({ runId, status, output: report.run.output ?? null });
  if (json && process.stderr.isTTY) for (const warning of report.run.warnings) printWarning(warning);
  if (error && (json || error.refused)) printError(errorLines(report.run).join("\n"));
  return error?.refused ? 2 : exitCodes[status];
}

function capAdvice(argv: string[], required: number): string {
  return `Run:\n  ${correctedCommand(argv, { "--max-concurrency": String(required) })}`;
}

/** The input with its defaults filled in, so that a later release resumes the run with the same limits. */
function pinTrellisInput(input: unknown, flags: RunFlags, argv: string[]): unknown {
  const pinned = parseOrRefuse(trellisInput, input, {
    what: 'The input of the workflow "trellis"',
    code: "invalid_input",
  });
  const [required, given] = [pinned.maxConcurrency, flags.maxConcurrency];
  if (given === required) return pinned;
  if (given === undefined)
    throw new CommandError(`Trellis needs --max-concurrency, even at its default. ${capAdvice(argv, required)}`);
  const raised = JSON.stringify({
    ...(input as object),
    ...(flags.prompt !== undefined && { prompt: undefined }),
    maxConcurrency: given,
  });
  const allowed = trellisInput.shape.maxConcurrency.safeParse(given).success;
  const other = allowed ? `\nOr, for ${given} at once:\n  ${correctedCommand(argv, { "--input": raised })}` : "";
  throw new CommandError(
    `--max-concurrency is ${given}, but the input maxConcurrency is ${required}. They must be equal. ${capAdvice(argv, required)}${other}`,
  );
}

export function runCommand(argv: string[]): (name: string, flags: RunFlags) => Promise<number> {
  return async (name, flags) => {
    reserveStdout();
    const cwd = process.cwd();
    const launch = launchFor(name, flags);
    const given = await readInput(flags);
    const input = launch.kind === "trellis" ? pinTrellisInput(given, flags, argv) : given;
    const config = await loadConfig(cwd);
    const workflow = await loadWorkflow(launch, config, cwd);
    const { maxConcurrency, runId, json } = flags;
    return attend({ config, stateDir: stateDirFor(cwd), json }, async (options) => {
      try {
        const result = await runWorkflow(workflow, {
          ...options,
          input,
          maxConcurrency,
          runId,
          cwd,
          launch,
          budget: budgetFrom(flags, config.budget),
        });
        const required = result.error?.requiredConcurrency;
        if (required) printNote(`This run's cap cannot change. ${capAdvice(argv, required)}`);
        return result;
      } catch (error) {
        const required = error instanceof EspalierError && error.requiredConcurrency;
        throw required ? new CommandError(`${error.message} ${capAdvice(argv, required)}`) : error;
      }
    });
  };
}

export function resume(
  runId: string,
  {
    acceptChanges,
    unknownEffects,
    json,
    ...flags
  }: Pick<ResumeOptions, "acceptChanges" | "unknownEffects"> & BudgetFlags & { json?: boolean },
): Promise<number> {
  reserveStdout();
  return withRun(runId, async (store) => {
    const earlier = await store.journal.read(runId);
    const { cwd, launch: stored, status, output } = new Projection(earlier).report().run;
    if (status === "succeeded")
      return attend({ ...store, config: {}, json, earlier }, async () => ({ runId, status, output }));
    const launch = launchSchema.safeParse(stored).data;
    if (!launch) throw new CommandError(`Run ${runId} was started by a program. Resume it there, with resumeWorkflow.`);
    if (!existsSync(cwd))
      throw new CommandError(`Run ${runId} began in ${cwd}, which is gone. Put the project back there.`);
    process.chdir(cwd);
    const config = await loadConfig(cwd);
    const workflow = await loadWorkflow(launch, config, cwd);
    return attend({ ...store, config, json, earlier }, (options) =>
      resumeWorkflow(workflow, {
        ...options,
        ...store,
        runId,
        acceptChanges,
        unknownEffects,
        budget: budgetFrom(flags),
      }).catch((error: unknown) => {
        const changed = error instanceof EspalierError && error.code === "run_changed";
        throw changed ? new CommandError(`${error.message}\n  espalier resume ${runId} --accept-changes`) : error;
      }),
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
