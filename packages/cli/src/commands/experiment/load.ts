import { statSync } from "node:fs";
import { resolve } from "node:path";
import { defineExperiment, type Experiment, trialWorkflow, withDefaults } from "@espalier/evals";
import { roles } from "@espalier/trellis-ir";
import { type RunView, readRun, type Workflow } from "@espalier/trellis-runtime";
import { z } from "zod";
import { CommandError } from "../../command-error.js";
import { shellLine } from "../../display/format.js";
import { printNote } from "../../display/terminal.js";
import type { AgentFlags } from "../../options.js";
import { castFor } from "../../project/cast.js";
import type { Config } from "../../project/config.js";
import { withRun } from "../../project/journals.js";
import { loadDefaultExport } from "../../project/load-module.js";
import { chosenStore } from "../../project/memory-store.js";

/** Stored with each experiment, so that it can be loaded again. */
export const experimentLaunch = z.object({
  kind: z.literal("experiment"),
  /** The experiment's file. For the ready-made one, the file of its cases unless those are the mined ones. */
  file: z.string().optional(),
  repetitions: z.int().optional(),
  onWorkers: z.boolean().optional(),
  /** What the ready-made experiment began with. `cases` are ids. */
  cheapest: z
    .object({
      arms: z.array(z.string()),
      cases: z.array(z.string()),
      readable: z.array(z.string()).optional(),
      trustAgents: z.boolean().optional(),
      agent: z.string().optional(),
      reviewer: z.string().optional(),
    })
    .optional(),
});
export type ExperimentLaunch = z.output<typeof experimentLaunch>;

/** The config gives the agents, options of proof and limits that the experiment leaves out, but never memory. */
export async function withConfig(experiment: Experiment, config: Config, named?: AgentFlags): Promise<Experiment> {
  const isCast = Object.values(experiment.arms).every((arm) => {
    const { strategy, role = "sol" } = { ...experiment.trellis, ...arm };
    return (strategy === "agent" ? [role] : roles).every(
      (one) => arm.agents?.[one] ?? experiment.trellis?.agents?.[one],
    );
  });
  const cast = isCast ? undefined : await castFor(config, named);
  if (cast && !config.agents) printNote(`Agents: ${cast.source}.`);
  const { checks, allowFailing, allowTestChanges, review, require, tests, criticalExecutionPolicy, budget } = config;
  const shared = { checks, allowFailing, allowTestChanges, review, require, tests, criticalExecutionPolicy };
  return {
    ...withDefaults(experiment, { agents: cast?.agents, reviewer: cast?.reviewer, ...shared }),
    trialBudget: experiment.trialBudget ?? budget,
  };
}

export async function loadExperiment(file: string, config: Config, cwd: string): Promise<Experiment> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new CommandError(`There is no experiment file ${file}.`);
  const loaded = await loadDefaultExport(file, cwd);
  if (!Object(loaded).arms) {
    throw new CommandError(
      `${file} has no experiment as its default export. End it with: export default defineExperiment({ name, arms, cases })`,
    );
  }
  return withConfig(defineExperiment(loaded as Experiment), config);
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

export function resumeLine(
  { file = "FILE", cheapest }: Pick<ExperimentLaunch, "file" | "cheapest">,
  id: string,
): string {
  return shellLine(["espalier", "experiment", ...(cheapest ? ["cheapest"] : ["run", file]), "--id", id]);
}

/** An experiment and its trials go on only together, under its caps and in its order. */
export async function refuseOutside(run: RunView, id: string): Promise<never> {
  const { launch } =
    run.runId === id ? run : await withRun(id, async ({ journal }) => (await readRun(journal, id)).run);
  const line = resumeLine(experimentLaunch.safeParse(launch).data ?? {}, id);
  throw new CommandError(`Run ${run.runId} belongs to an experiment. To go on with that:\n  ${line}`);
}
