// How the runs of an experiment are told from other runs.

import type { RunSummary } from "../journal/journal.js";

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
