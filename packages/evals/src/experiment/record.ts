// An experiment is itself a run in the journal. Its steps are tasks, and their outputs are all of its state.

import { type Journal, type RunEvent, type RunView, readRun, type TaskView } from "@espalier/trellis-runtime";
import { isExperimentRun } from "@espalier/trellis-runtime/projection";
import { refusal } from "../common.js";
import type { RunFacts } from "../report/facts.js";
import type { Score, ScorerInfo } from "../scoring/scorer.js";
import { type Plan, trialsOf } from "./plan.js";

/** The ids of the steps. They are stored, and are only ever compared. A step of scoring has its round as its iteration. */
export const steps = {
  plan: "plan",
  banks: "banks",
  scorers: "scorers",
  trial: (runId: string) => `trial/${runId}`,
  score: ({ runId, scorer, task = "" }: Pick<Score, "runId" | "scorer" | "task">) =>
    `score/${runId}/${encodeURIComponent(scorer)}/${task}`,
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
  const started = new Set(tasks.map((task) => task.id));
  const latest = new Map(done.map((task) => [task.id, task]));
  const plan = latest.get(steps.plan)?.output as Plan;
  const { iteration: round, output: scorers } = latest.get(steps.scorers) as TaskView;
  const thisRound = new Map(done.filter(({ iteration }) => iteration === round).map((task) => [task.id, task.output]));
  const runIds = trialsOf(plan).map(({ runId }) => runId);
  const ended = runIds.filter((runId) => latest.has(steps.trial(runId)));
  return {
    run,
    tasks,
    round,
    plan,
    banksCopied: latest.has(steps.banks),
    scorers: scorers as ScorerInfo[],
    begun: new Set(runIds.filter((runId) => started.has(steps.trial(runId)))),
    facts: new Map(ended.map((runId) => [runId, latest.get(steps.trial(runId))?.output as RunFacts])),
    // A score says what it is of, and so gives the id of its own step.
    scores: new Map([...thisRound].filter((step): step is [string, Score] => step[0] === steps.score(Object(step[1])))),
    scored: new Set(runIds.filter((runId) => thisRound.has(steps.scored(runId)))),
  };
}
