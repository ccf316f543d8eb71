import { existsSync, realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  type Experiment,
  type ExperimentOptions,
  type ExperimentReport,
  groupFieldsOf,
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
import { fieldsOf, type ReportFlags, requireWritable, showReport } from "./output.js";
import { openProgress } from "./progress.js";

interface RunFlags extends ReportFlags, BudgetFlags, Pick<DetachFlags, "uncommitted"> {
  id?: string;
  fresh?: boolean;
  rescore?: boolean;
  repetitions?: number;
  maxConcurrency?: number;
  keepBanks?: boolean;
  onWorkers?: boolean;
}

/** The latest experiment of this name, if there is more to do in it. */
async function idToGoOnWith(journal: Journal, { name }: Experiment, flags: RunFlags): Promise<string | undefined> {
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

export async function run(name: string, flags: RunFlags): Promise<number> {
  reserveStdout();
  requireWritable(flags.html);
  const by = groupFieldsOf(fieldsOf(flags));
  const [cwd, file] = [process.cwd(), resolve(name)];
  const stateDir = stateDirFor(cwd);
  const config = await loadConfig(cwd);
  const defined = await loadExperiment(file, config, cwd);
  return withWritableJournal(stateDir, async (journal) => {
    const id = await idToGoOnWith(journal, defined, flags);
    const earlier = id !== undefined && (await journal.get(id)) ? (await readRun(journal, id)).run : undefined;
    if (earlier && earlier.cwd !== realpathSync(cwd) && existsSync(earlier.cwd))
      throw new CommandError(`The experiment ${id} began in ${earlier.cwd}. Go on with it there, or use --fresh.`);
    const stored = experimentLaunch.safeParse(earlier?.launch).data;
    const { repetitions = stored?.repetitions, onWorkers = stored?.onWorkers } = flags;
    const launch: ExperimentLaunch = { kind: "experiment", file, repetitions, onWorkers };
    const { rescore, keepBanks, maxConcurrency, uncommitted } = flags;
    if (uncommitted && !onWorkers) throw new CommandError("--uncommitted is for --on-workers.");
    const start = (elsewhere?: ExperimentOptions): Promise<ExperimentReport> =>
      runWithProgress(
        { ...defined, repetitions: repetitions ?? defined.repetitions },
        {
          ...elsewhere,
          config,
          id,
          cwd,
          dir: dirname(file),
          stateDir,
          journal,
          launch,
          rescore,
          keepBanks,
          maxConcurrency,
          budget: budgetFrom(flags),
        },
      );
    const ran = onWorkers
      ? await (await import("./on-workers.js")).withWorkers(defined, { file, cwd, stateDir, uncommitted }, start)
      : await start();
    showReport(by.length > 0 ? await readExperiment(journal, ran.id, { by }) : ran, flags);
    const { status, problem, budget = {} } = ran;
    const raise = problem?.code === "budget_exhausted" ? ` --max-${budget.usd ? "usd" : "tokens"} N` : "";
    if (status !== "succeeded")
      printNote(`The experiment is ${status}. To go on:\n  ${resumeLine(name, ran.id)}${raise}`);
    return status === "running" ? exitCodes.paused : exitCodes[status];
  });
}
