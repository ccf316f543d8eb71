import {
  type Budget,
  type Journal,
  type RunError,
  type RunStatus,
  readRun,
  type Spend,
} from "@espalier/trellis-runtime";
import { totalTokens } from "@espalier/trellis-runtime/projection";
import type { Difference } from "../experiment/arms.js";
import { type PlannedArm, trialsOf } from "../experiment/plan.js";
import { type ExperimentRecord, readRecord } from "../experiment/record.js";
import { isExperimentRun } from "../experiment/run-names.js";
import type { Score, ScorerInfo } from "../scoring/scorer.js";
import { type Comparison, compare } from "./comparisons.js";
import { addFigures, sum, tidy } from "./facts.js";
import { type Grouping, groupFieldsOf, groupTasks } from "./groups.js";
import { notesOn } from "./notes.js";
import { mean, reportTrial, type TrialReport } from "./trials.js";

/** The trials at some consecutive places of the order, over all repetitions. */
export interface Stage {
  from: number;
  to: number;
  successRate: number | null;
  runs: string[];
}

/** The figures from `tokens` to `recalledTokens` are means for each trial. Each is null when no trial has it. */
export interface ArmReport {
  name: string;
  learns: boolean;
  /** How its settings differ from the baseline's. */
  differences: Difference[];
  /** Those that have ended, crashed and budget-stopped ones included. */
  trials: number;
  successes: number;
  /** Trials whose success hangs on a missing score. Only these are left out of `successRate`. */
  undecided: number;
  successRate: number | null;
  /** How many runs ended in each way. */
  outcomes: Record<string, number>;
  scores: Record<string, { mean: number | null; missing: number; modelLabelled: boolean }>;
  tokens: number | null;
  usd: number | null;
  timeMs: number | null;
  authorTurns: number | null;
  recalledTokens: number | null;
  /** In all. */
  failedRecalls: number;
  /** What all trials cost, divided by the successes. */
  usdPerSuccess: number | null;
  curve: Stage[];
  runs: string[];
}

export interface ExperimentReport {
  id: string;
  name: string;
  /** `succeeded` means that every trial has ended and been scored, whatever their results. */
  status: RunStatus;
  /** Why it paused, or what it could not clear up. */
  problem?: RunError;
  seed: number;
  cases: { id: string; commit: string }[];
  repetitions: number;
  /** How many trials there are to be. */
  planned: number;
  budget?: Budget;
  trialBudget: Budget;
  /** All that was reported, by judges and by interrupted calls too. `usd` leaves out the unpriced calls. */
  spend: { tokens: number; usd: number; unpricedCalls: number };
  scorers: Omit<ScorerInfo, "fingerprint">[];
  /** The baseline comes first. */
  arms: ArmReport[];
  comparisons: Comparison[];
  /** What a reader must know before trusting the figures. */
  notes: string[];
  /** Those that have ended and been scored, in the order of the plan. */
  trials: TrialReport[];
  /** With `by`. */
  grouping?: Grouping;
}

const mostStages = 6;

function curveOf(trials: readonly TrialReport[], cases: number): Stage[] {
  const stages = Math.min(cases, mostStages);
  return Array.from({ length: stages }, (_, stage) => {
    const [from, to] = [Math.floor((stage * cases) / stages) + 1, Math.floor(((stage + 1) * cases) / stages)];
    const own = trials.filter(({ position }) => position >= from && position <= to);
    return { from, to, successRate: mean(own.map(({ success }) => success)), runs: own.map(({ runId }) => runId) };
  });
}

function reportArm(arm: PlannedArm, all: readonly TrialReport[], { scorers, plan }: ExperimentRecord): ArmReport {
  const { name, learns, differences } = arm;
  const trials = all.filter((trial) => trial.arm === name);
  const count = (test: (trial: TrialReport) => boolean): number => trials.filter(test).length;
  const meanOf = (figure: "tokens" | "usd" | "timeMs" | "authorTurns" | "recalledTokens"): number | null =>
    mean(trials.map((trial) => trial[figure]));
  const successes = count(({ success }) => success === true);
  const { usd, failedRecalls } = addFigures(trials);
  const outcomes = [...new Set(trials.map(({ outcome }) => outcome))].sort();
  const scores = scorers.map(({ name: scorer, modelLabelledBy }) => [
    scorer,
    {
      mean: mean(trials.map((trial) => trial.scores[scorer])),
      missing: trials.flatMap(({ details }) => details).filter((one) => one.scorer === scorer && one.value === null)
        .length,
      modelLabelled: modelLabelledBy !== null,
    },
  ]);
  return {
    ...{ name, learns, differences, trials: trials.length, successes },
    undecided: count(({ success }) => success === null),
    successRate: mean(trials.map(({ success }) => success)),
    outcomes: Object.fromEntries(outcomes.map((outcome) => [outcome, count((trial) => trial.outcome === outcome)])),
    scores: Object.fromEntries(scores),
    tokens: meanOf("tokens"),
    usd: meanOf("usd"),
    timeMs: meanOf("timeMs"),
    authorTurns: meanOf("authorTurns"),
    recalledTokens: meanOf("recalledTokens"),
    failedRecalls,
    usdPerSuccess: usd !== null && successes > 0 ? tidy(usd / successes) : null,
    curve: curveOf(trials, plan.cases.length),
    runs: trials.map(({ runId }) => runId),
  };
}

function trialsIn({ plan, facts, scored, scores, scorers }: ExperimentRecord): TrialReport[] {
  const byRun = new Map<string, Score[]>([...scored].map((runId) => [runId, []]));
  for (const score of scores.values()) byRun.get(score.runId)?.push(score);
  return trialsOf(plan).flatMap((trial) => {
    const [known, given] = [facts.get(trial.runId), byRun.get(trial.runId)];
    return known && given ? reportTrial(trial, { facts: known, scores: given, scorers }) : [];
  });
}

async function spendIn(journal: Journal, { run, begun, facts }: ExperimentRecord): Promise<ExperimentReport["spend"]> {
  const parts: Spend[] = [run.spend];
  for (const runId of begun) {
    const part = facts.get(runId)?.spend ?? ((await journal.get(runId)) && (await readRun(journal, runId)).run.spend);
    if (part) parts.push(part);
  }
  return {
    tokens: sum(parts.map(totalTokens)),
    usd: tidy(sum(parts.map((part) => part.usd))),
    unpricedCalls: sum(parts.map((part) => part.unpricedCalls)),
  };
}

/** The report of an experiment as it stands, from the journal alone. With `by`, it also groups the agent tasks. */
export async function readExperiment(
  journal: Journal,
  id: string,
  { by = [] }: { by?: readonly string[] } = {},
): Promise<ExperimentReport> {
  const fields = groupFieldsOf(by);
  const record = await readRecord(journal, id);
  const { run, plan, facts } = record;
  const trials = trialsIn(record);
  const grouped = trials.map((trial) => ({ ...trial, tasks: facts.get(trial.runId)?.tasks ?? [] }));
  const report = {
    ...{ id, name: plan.name, status: run.status, problem: run.error, seed: plan.seed },
    cases: plan.cases.map((one) => ({ id: one.id, commit: one.commit })),
    repetitions: plan.orders.length,
    planned: plan.arms.length * plan.cases.length * plan.orders.length,
    budget: run.budget,
    trialBudget: plan.trialBudget,
    spend: await spendIn(journal, record),
    scorers: record.scorers.map(({ fingerprint: _fingerprint, ...scorer }) => scorer),
    arms: plan.arms.map((arm) => reportArm(arm, trials, record)),
    comparisons: compare(trials, { arms: plan.arms, scorers: record.scorers.map(({ name }) => name) }),
  };
  return {
    ...report,
    notes: notesOn({ ...report, trials }, plan),
    trials,
    ...(fields.length > 0 && { grouping: groupTasks(grouped, fields) }),
  };
}

export interface ExperimentSummary {
  id: string;
  name: string;
  status: RunStatus;
  startedAt: number;
}

/** Newest first. */
export async function listExperiments(journal: Journal): Promise<ExperimentSummary[]> {
  return (await journal.list())
    .filter(isExperimentRun)
    .map(({ runId, input, status, startedAt }) => ({ id: runId, name: Object(input).name, status, startedAt }));
}
