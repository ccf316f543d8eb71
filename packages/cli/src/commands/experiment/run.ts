import { existsSync, realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  type Experiment,
  type ExperimentOptions,
  type ExperimentReport,
  forecastExperiment,
  listExperiments,
  readExperiment,
  runExperiment,
} from "@espalier/evals";
import { type Journal, readRun } from "@espalier/trellis-runtime";
import { hasCode, messageOf, stateDirFor } from "@espalier/trellis-runtime/internal";
import { tagEnvironment } from "@espalier/workspace";
import { CommandError } from "../../command-error.js";
import { printNote, reserveStdout } from "../../display/terminal.js";
import type { BudgetFlags, DetachFlags } from "../../options.js";
import { type Config, environmentIn, loadConfig } from "../../project/config.js";
import { withWritableJournal } from "../../project/journals.js";
import { storeForRun } from "../../project/memory-store.js";
import { budgetFrom, exitCodes, interruption } from "../foreground.js";
import { type ExperimentLaunch, experimentLaunch, loadExperiment, resumeLine } from "./load.js";
import { type ReportFlags, reportOptionsOf, requireWritable, showForecast, showReport } from "./output.js";
import { openProgress } from "./progress.js";

export interface RunFlags extends ReportFlags, BudgetFlags, Pick<DetachFlags, "uncommitted"> {
  id?: string;
  fresh?: boolean;
  dryRun?: boolean;
  rescore?: boolean;
  repetitions?: number;
  maxConcurrency?: number;
  keepBanks?: boolean;
  onWorkers?: boolean;
}

/** The latest experiment of this name, if there is more to do in it. */
async function idToGoOnWith(journal: Journal, name: string, flags: RunFlags): Promise<string | undefined> {
  if (flags.id !== undefined || flags.fresh) return flags.id;
  const latest = (await listExperiments(journal)).find((one) => one.name === name);
  if (flags.rescore && !latest)
    throw new CommandError(`No experiment named ${name} has run here, so there is nothing to rescore.`);
  return flags.rescore || latest?.status !== "succeeded" ? latest?.id : undefined;
}

async function runWithProgress(
  experiment: Experiment,
  { config, ...options }: ExperimentOptions & { config: Config; stateDir: string },
): Promise<ExperimentReport> {
  const memoryStore = await storeForRun({ config, stateDir: options.stateDir });
  const progress = await openProgress();
  try {
    return await runExperiment(experiment, {
      ...environmentIn(config),
      ...options,
      memoryStore,
      interrupt: interruption(),
      onProgress(event) {
        // Whatever a user's own agent or scorer spawns inherits the tag, and so is found at a stop or a resume.
        if (event.type === "experiment.started") Object.assign(process.env, tagEnvironment(event.processTag));
        progress.show(event);
      },
    });
  } catch (error) {
    if (!hasCode(error, "run_changed")) throw error;
    throw new CommandError(
      `${messageOf(error)} Use ${/rescore/.test(messageOf(error)) ? "--rescore" : "--fresh"} for that.`,
    );
  } finally {
    progress.close();
    await memoryStore?.close();
  }
}

/** The experiment that a command goes on with or names, and what is stored of how it was launched, if it has begun. */
export async function findEarlier(
  journal: Journal,
  { name, flags }: { name: string; flags: RunFlags },
): Promise<{ id?: string; stored?: ExperimentLaunch }> {
  const id = await idToGoOnWith(journal, name, flags);
  const earlier = id !== undefined && (await journal.get(id)) ? (await readRun(journal, id)).run : undefined;
  if (earlier && earlier.cwd !== realpathSync(process.cwd()) && existsSync(earlier.cwd))
    throw new CommandError(`The experiment ${id} began in ${earlier.cwd}. Go on with it there, or use --fresh.`);
  return { id, stored: experimentLaunch.safeParse(earlier?.launch).data };
}

interface Running extends Pick<ExperimentOptions, "id" | "dir"> {
  config: Config;
  journal: Journal;
  launch: ExperimentLaunch;
  flags: RunFlags;
  /** How the command line named the experiment's file. */
  typed?: string;
}

/** Runs the trials, prints the report, and gives the exit code. */
export async function runAndReport(experiment: Experiment, { flags, typed, ...running }: Running): Promise<number> {
  const cwd = process.cwd();
  const stateDir = stateDirFor(cwd);
  const { journal, launch } = running;
  const { rescore, keepBanks, maxConcurrency, uncommitted } = flags;
  const asked = reportOptionsOf(flags, Object.keys(experiment.arms));
  const options = { ...running, cwd, stateDir, rescore, keepBanks, maxConcurrency, budget: budgetFrom(flags) };
  const start = (elsewhere?: ExperimentOptions): Promise<ExperimentReport> =>
    runWithProgress(experiment, { ...elsewhere, ...options });
  const { onWorkers, file } = launch;
  const ran =
    onWorkers && file
      ? await (await import("./on-workers.js")).withWorkers(experiment, { file, cwd, stateDir, uncommitted }, start)
      : await start();
  showReport(asked.by.length > 0 || asked.compare ? await readExperiment(journal, ran.id, asked) : ran, flags);
  const { status, problem, budget = {} } = ran;
  const raise = problem?.code === "budget_exhausted" ? ` --max-${budget.usd ? "usd" : "tokens"} N` : "";
  if (status !== "succeeded")
    printNote(`The experiment is ${status}. To go on:\n  ${resumeLine({ ...launch, file: typed }, ran.id)}${raise}`);
  return status === "running" ? exitCodes.paused : exitCodes[status];
}

export async function run(typed: string, flags: RunFlags): Promise<number> {
  reserveStdout();
  requireWritable(flags.html);
  const [cwd, file] = [process.cwd(), resolve(typed)];
  const [stateDir, dir] = [stateDirFor(cwd), dirname(file)];
  const config = await loadConfig(cwd);
  const defined = await loadExperiment(file, config, cwd);
  return withWritableJournal(stateDir, async (journal) => {
    const { id, stored } = await findEarlier(journal, { name: defined.name, flags });
    const { repetitions = stored?.repetitions, onWorkers = stored?.onWorkers } = flags;
    if (flags.uncommitted && !onWorkers) throw new CommandError("--uncommitted is for --on-workers.");
    const experiment = { ...defined, repetitions: repetitions ?? defined.repetitions };
    if (flags.dryRun) {
      showForecast(await forecastExperiment(experiment, { dir, stateDir, journal, budget: budgetFrom(flags) }), flags);
      return 0;
    }
    const launch: ExperimentLaunch = { kind: "experiment", file, repetitions, onWorkers };
    return runAndReport(experiment, { config, journal, launch, flags, id, dir, typed });
  });
}
