import type { MemoryStore } from "@espalier/memory-core";
import type { Budget, DriveOptions, Journal } from "@espalier/trellis-runtime";
import { environmentShape } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import type { TrialReport } from "../report/trials.js";
import { aFunction } from "../scoring/scorer.js";
import { capSchema, type Experiment, nameSchema } from "./define.js";
import type { TrialRunner } from "./trial.js";

export type ExperimentEvent =
  /** Once, when nothing can be refused any more. `finished` counts the trials of earlier sessions. */
  | {
      type: "experiment.started";
      id: string;
      processTag: string;
      trials: number;
      finished: number;
      trialBudget: Budget;
    }
  | { type: "trial.started"; runId: string }
  /** It has been scored. */
  | { type: "trial.finished"; trial: TrialReport };

export interface ExperimentOptions extends Omit<DriveOptions, "budget" | "onEvent" | "remote"> {
  /** An experiment with this id is resumed. Default: a new one. Up to 48 letters, digits, `-` or `_`. */
  id?: string;
  /** What the definition's paths are relative to. Default: `cwd`. */
  dir?: string;
  /** Outranks the definition's. It is kept, and holds for later resumes. */
  budget?: Experiment["budget"];
  /** Outranks the definition's. */
  maxConcurrency?: number;
  /** Drop the scores on record, and score every trial with the scorers as they are now. No trial runs again. */
  rescore?: boolean;
  /** Leave the copies of the banks in the store when the experiment has finished. */
  keepBanks?: boolean;
  /** JSON of your own, kept with the experiment, such as where to load it from again. */
  launch?: unknown;
  /** Default: in this process. Whatever runs the trial must share this journal and this memory store. */
  runTrial?: TrialRunner;
  /** A commit that `runTrial` also gives to the agents' machines. It must hold no hidden file. */
  sentCommit?: string;
  /** If it throws, the experiment goes on. */
  onProgress?(event: ExperimentEvent): void;
}

const passedOn = z.unknown().optional();

export const optionsSchema = z.strictObject({
  ...environmentShape,
  id: nameSchema(48).optional(),
  cwd: z.string().optional(),
  dir: z.string().optional(),
  stateDir: z.string().optional(),
  budget: capSchema.optional(),
  maxConcurrency: z.int().min(1).optional(),
  rescore: z.boolean().optional(),
  keepBanks: z.boolean().optional(),
  runTrial: aFunction.optional(),
  sentCommit: z.string().optional(),
  onProgress: aFunction.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  interrupt: z.instanceof(AbortSignal).optional(),
  launch: passedOn,
  journal: passedOn,
  memoryStore: passedOn,
  openWorkspace: passedOn,
  clock: passedOn,
  telemetry: passedOn,
});

/** One call of `runExperiment`: its options, with the defaults filled in. An experiment that is resumed has several. */
export interface Session extends ExperimentOptions {
  experiment: Experiment;
  id: string;
  cwd: string;
  dir: string;
  stateDir: string;
  journal: Journal;
  /** Absent when no arm has memory. */
  memoryStore: MemoryStore | undefined;
  /** The budget that holds. */
  cap: Budget | undefined;
}
