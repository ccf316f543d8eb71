// One trial is one ordinary run. All that it needs, beside the experiment's definition, is JSON.

import {
  type Budget,
  type DriveOptions,
  defineWorkflow,
  EspalierError,
  type Journal,
  type RunResult,
  resumeWorkflow,
  runWorkflow,
  type Workflow,
} from "@espalier/trellis-runtime";
import { checksSchema, parseOrRefuse } from "@espalier/trellis-runtime/internal";
import { trialWorkflowName } from "@espalier/trellis-runtime/projection";
import { z } from "zod";
import { hashOf, refusal } from "../common.js";
import { armOf, checksFor, settingsOf } from "./arms.js";
import type { Experiment } from "./define.js";
import type { Trial } from "./plan.js";
import { workOf } from "./strategies.js";

const inputSchema = z.strictObject({
  experiment: z.string(),
  arm: z.string(),
  repetition: z.int(),
  case: z.string(),
  prompt: z.string(),
  checks: checksSchema,
  banks: z.array(z.string()),
  /** A hash of the arm's settings. */
  settings: z.string(),
});
export type TrialInput = z.output<typeof inputSchema>;

export interface TrialRequest {
  runId: string;
  input: TrialInput;
  /** A commit of the project's repository. */
  revision: string;
  /** For the whole run. On a resume it replaces the stored one. */
  budget?: Budget;
  maxConcurrency: number;
}

/**
 * Starts the run, or resumes it if the journal has it, and resolves once it has stopped. Its result is read from the
 * journal. When `interrupt` fires, stop the run so that it can be resumed.
 */
export type TrialRunner = (request: TrialRequest, options: { interrupt: AbortSignal }) => Promise<unknown>;

export const fingerprintOf = (settings: Record<string, string>): string =>
  hashOf(Object.entries(settings).sort()).slice(0, 16);

export function inputFor(
  experiment: string,
  { arm, repetition, banks, case: { id, prompt, checks } }: Trial,
): TrialInput {
  const settings = fingerprintOf(arm.settings);
  return { experiment, arm: arm.name, repetition, case: id, prompt, checks, banks, settings };
}

/** The workflow of the trial with this input. It refuses a definition that is not the one the experiment began with. */
export function trialWorkflow(experiment: Experiment, given: unknown): Workflow {
  const input = parseOrRefuse(inputSchema, given, { what: "The input of the trial", code: "invalid_input" });
  const arm = armOf(experiment, input.arm);
  if (fingerprintOf(settingsOf(arm)) !== input.settings) {
    throw refusal(
      `The arm "${arm.name}" has other settings or agents here than where ${input.experiment} began. Use the same experiment file and config in both places.`,
    );
  }
  return defineWorkflow({ name: trialWorkflowName(experiment.name), view: "trellis" }, () =>
    workOf(arm, {
      prompt: [input.prompt, arm.instructions].filter(Boolean).join("\n\n"),
      checks: checksFor(arm, input.checks),
      memory: arm.memory ? { ...arm.memory, bank: undefined, banks: input.banks } : false,
    }),
  );
}

/** Starts or resumes one trial in this process. */
export async function runTrial(
  experiment: Experiment,
  { runId, input, revision, budget, maxConcurrency }: TrialRequest,
  options: Omit<DriveOptions, "budget"> & { journal: Journal },
): Promise<RunResult> {
  const workflow = trialWorkflow(experiment, input);
  const found = await options.journal.get(runId);
  if (!found) return runWorkflow(workflow, { ...options, runId, input, revision, budget, maxConcurrency });
  if (found.workflow === workflow.name) return resumeWorkflow(workflow, { ...options, runId, budget });
  throw new EspalierError("run_exists", `Another run is named ${runId}. Give the experiment another id.`);
}
