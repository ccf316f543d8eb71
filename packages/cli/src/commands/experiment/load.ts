import { statSync } from "node:fs";
import { resolve } from "node:path";
import { defineExperiment, type Experiment, trialWorkflow, withDefaults } from "@espalier/evals";
import { roles } from "@espalier/trellis-ir";
import type { RunView, Workflow } from "@espalier/trellis-runtime";
import { z } from "zod";
import { CommandError } from "../../command-error.js";
import { shellLine } from "../../display/format.js";
import { printNote } from "../../display/terminal.js";
import { castFor } from "../../project/cast.js";
import type { Config } from "../../project/config.js";
import { loadDefaultExport } from "../../project/load-module.js";
import { chosenStore } from "../../project/memory-store.js";

/** Stored with each experiment, so that it can be loaded again. */
export const experimentLaunch = z.object({
  kind: z.literal("experiment"),
  file: z.string(),
  repetitions: z.int().optional(),
  onWorkers: z.boolean().optional(),
});
export type ExperimentLaunch = z.output<typeof experimentLaunch>;

/** The file's experiment. The config gives the agents, options of proof and limits that it leaves out, but never memory. */
export async function loadExperiment(file: string, config: Config, cwd: string): Promise<Experiment> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new CommandError(`There is no experiment file ${file}.`);
  const loaded = await loadDefaultExport(file, cwd);
  if (!Object(loaded).arms) {
    throw new CommandError(
      `${file} has no experiment as its default export. End it with: export default defineExperiment({ name, arms, cases })`,
    );
  }
  const experiment = defineExperiment(loaded as Experiment);
  const isCast = Object.values(experiment.arms).every((arm) =>
    roles.every((role) => arm.agents?.[role] ?? experiment.trellis?.agents?.[role]),
  );
  const cast = isCast ? undefined : await castFor(config);
  if (cast && !config.agents) printNote(`Agents: ${cast.source}.`);
  const { checks, allowFailing, allowTestChanges, review, require, tests, criticalExecutionPolicy, budget } = config;
  const shared = { checks, allowFailing, allowTestChanges, review, require, tests, criticalExecutionPolicy };
  return {
    ...withDefaults(experiment, { agents: cast?.agents, ...shared }),
    trialBudget: experiment.trialBudget ?? budget,
  };
}

/** Stored with a trial that runs on a worker. `store` is the kind of memory store that has its banks. */
const trialLaunch = z.object({ kind: z.literal("trial"), file: z.string(), store: z.string() });
export type TrialLaunch = z.output<typeof trialLaunch>;

export async function loadTrial({ launch, input }: RunView, config: Config, cwd: string): Promise<Workflow> {
  const { file, store } = trialLaunch.parse(launch);
  if (store !== chosenStore()) {
    throw new CommandError(
      `The experiment keeps its memory in ${store}, and this worker in ${chosenStore()}. Set HINDSIGHT_URL alike for both.`,
    );
  }
  return trialWorkflow(await loadExperiment(resolve(cwd, file), config, cwd), input);
}

export const resumeLine = (file: string, id: string): string =>
  shellLine(["espalier", "experiment", "run", file, "--id", id]);

/** An experiment and its trials go on only together, under its caps and in its order. */
export function refuseOutside(run: RunView, id: string): never {
  const line = resumeLine(experimentLaunch.safeParse(run.launch).data?.file ?? "FILE", id);
  throw new CommandError(`Run ${run.runId} belongs to an experiment. To go on with that:\n  ${line}`);
}
