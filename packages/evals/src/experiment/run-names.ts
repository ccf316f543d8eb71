// How the runs of an experiment are told from other runs. This file loads nothing, so any command can ask.

import type { RunSummary } from "@espalier/trellis-runtime";

type Run = Pick<RunSummary, "workflow" | "input">;

export const experimentWorkflowName = (name: string): string => `experiment:${name}`;
export const trialWorkflowName = (name: string): string => `trial:${name}`;

export function isExperimentRun({ workflow, input }: Run): boolean {
  return workflow === experimentWorkflowName(Object(input).name);
}

/** The id of the experiment that this run is a trial of. */
export function experimentOfTrial({ workflow, input }: Run): string | undefined {
  return workflow.startsWith(trialWorkflowName("")) ? Object(input).experiment : undefined;
}

/** The id of the experiment that this run is, or is a trial of. Undefined for an ordinary run. */
export function experimentOf(run: Run & Pick<RunSummary, "runId">): string | undefined {
  return isExperimentRun(run) ? run.runId : experimentOfTrial(run);
}

/** `sequence` ends in its repetition, as in `.r2`, and `nonce` is eight hexadecimal digits. */
export const trialBankName = (sequence: string, nonce: string, index: number): string =>
  `${sequence}.${nonce}-${index + 1}`;

/** Whether this is the copy of a bank that an arm has to itself. The name tells, since projects can share a store. */
export const isTrialBank = (bank: string): boolean => /^[\w-]+\.[\w-]+\.r\d+\.[0-9a-f]{8}-\d+$/.test(bank);
