// An experiment is itself a run in the journal. Its steps are tasks, and their outputs are all of its state.

import {
  type Journal,
  type RunEvent,
  type RunSummary,
  type RunView,
  readRun,
  type TaskView,
} from "@espalier/trellis-runtime";
import { refusal } from "../common.js";
import type { RunFacts } from "../report/facts.js";
import type { Score, ScorerInfo } from "../scoring/scorer.js";
import type { Plan } from "./plan.js";

/** The steps of scoring have the round of scoring as their iteration. */
export const steps = {
  plan: "plan",
  banks: "banks",
  scorers: "scorers",
  trial: (runId: string) => `trial/${runId}`,
  score: (runId: string, scorer: string, task = "") => `score/${runId}/${encodeURIComponent(scorer)}/${task}`,
  scored: (runId: string) => `scored/${runId}`,
};

export interface ExperimentRecord {
  run: RunView;
  tasks: TaskView[];
  plan: Plan;
  banksCopied: boolean;
  /** From 0. A rescoring begins the next. */
  round: number;
  scorers: ScorerInfo[];
  /** The run ids of the trials that have been started. */
  begun: Set<string>;
  /** Of the trials that have ended, by run id. */
  facts: Map<string, RunFacts>;
  /** Of this round, by step. */
  scores: Map<string, Score>;
  /** The trials that every scorer of this round has seen. */
  scored: Set<string>;
}

export const workflowOf = (name: string): string => `experiment:${name}`;

export function isExperimentRun({ workflow, input }: Pick<RunSummary, "workflow" | "input">): boolean {
  return workflow === workflowOf(Object(input).name);
}

/** The id of the experiment that this run is a trial of. */
export function experimentOfTrial({ workflow, input }: Pick<RunSummary, "workflow" | "input">): string | undefined {
  return workflow.startsWith("trial:") ? Object(input).experiment : undefined;
}

type Started = Extract<RunEvent, { type: "task.started" }>;

export function stepStarted(id: string, more: Partial<Started> = {}): Started {
  return { type: "task.started", id, iteration: 0, attempt: 1, kind: "runtime", meta: {}, ...more };
}

export function stepFinished(id: string, output: unknown, iteration = 0): RunEvent {
  return { type: "task.finished", id, iteration, status: "succeeded", output };
}

export function wholeStep(id: string, output: unknown, iteration = 0): RunEvent[] {
  return [stepStarted(id, { iteration }), stepFinished(id, output, iteration)];
}

export async function readRecord(journal: Journal, id: string): Promise<ExperimentRecord> {
  const { run, tasks } = await readRun(journal, id);
  if (!isExperimentRun(run))
    throw refusal(`${id} is a run, but not an experiment. "espalier experiment list" lists those.`);
  const done = tasks.filter(({ status }) => status === "succeeded");
  const latest = (step: string): TaskView | undefined => done.findLast((task) => task.id === step);
  const { iteration: round, output: scorers } = latest(steps.scorers) as TaskView;
  const thisRound = done.filter(({ iteration }) => iteration === round);
  const under = (prefix: string, among: TaskView[]): TaskView[] => among.filter((task) => task.id.startsWith(prefix));
  const runIdOf = (task: TaskView): string => task.id.split("/")[1] as string;
  return {
    run,
    tasks,
    round,
    plan: latest(steps.plan)?.output as Plan,
    banksCopied: latest(steps.banks) !== undefined,
    scorers: scorers as ScorerInfo[],
    begun: new Set(under("trial/", tasks).map(runIdOf)),
    facts: new Map(under("trial/", done).map((task) => [runIdOf(task), task.output as RunFacts])),
    scores: new Map(under("score/", thisRound).map((task) => [task.id, task.output as Score])),
    scored: new Set(under("scored/", thisRound).map(runIdOf)),
  };
}
