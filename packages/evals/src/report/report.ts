import type { Budget, Journal, RunError, RunStatus } from "@espalier/trellis-runtime";
import { isExperimentRun } from "@espalier/trellis-runtime/projection";
import type { Difference } from "../experiment/arms.js";
import type { PlannedArm } from "../experiment/plan.js";
import { type ExperimentRecord, readRecord } from "../experiment/record.js";
import type { ScorerInfo } from "../scoring/scorer.js";
import { type Comparison, compare, compareTwo, currencyOf } from "./comparisons.js";
import { addFigures, type Total, tidy, totalOf } from "./facts.js";
import { type Grouping, groupFieldsOf, groupTasks } from "./groups.js";
import { notesOn } from "./notes.js";
import { type Currency, costPerSuccessInterval, falseSuccessInterval } from "./ratios.js";
import { spendWithTrials } from "./run-list.js";
import { mean, type TrialReport, trialsIn } from "./trials.js";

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
  /** The cost of a solved case: what all trials cost, divided by the successes. */
  usdPerSuccess: number | null;
  tokensPerSuccess: number | null;
  /** Trials whose run succeeded although their hidden tests fail. */
  falseSuccesses: number;
  /** Their share of the runs that succeeded and were judged. */
  falseSuccessRate: number | null;
  /** Each holds with 95% confidence on its own. To tell two arms apart, compare them. */
  intervals: Record<`${Currency}PerSuccess` | "falseSuccessRate", [number, number] | null>;
  curve: Stage[];
  runs: string[];
}

/** The arm whose solved cases cost least. */
export interface Cheapest {
  arm: string;
  /** Tokens stand in for money when a trial has no price. */
  measure: `${Currency}PerSuccess`;
  /** Each other arm against it, in that measure and in success. */
  comparisons: Comparison[];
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
  spend: Total;
  scorers: Omit<ScorerInfo, "fingerprint">[];
  /** The baseline comes first. */
  arms: ArmReport[];
  /** Each other arm against the baseline. */
  comparisons: Comparison[];
  /** Absent with one arm, and until a case has been solved at a known cost. */
  cheapest?: Cheapest;
  /** With `compare`: the first of those arms against the second. */
  compared?: Comparison[];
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
  const { usd, tokens, failedRecalls } = addFigures(trials);
  const perSuccess = (total: number | null): number | null =>
    total !== null && successes > 0 ? tidy(total / successes) : null;
  const rounded = (interval: [number, number] | null) =>
    interval?.every(Number.isFinite) ? (interval.map((end) => Number(end.toPrecision(6))) as [number, number]) : null;
  const costInterval = (currency: Currency) => rounded(costPerSuccessInterval(trials, { currency, learning: learns }));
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
    usdPerSuccess: perSuccess(usd),
    tokensPerSuccess: perSuccess(tokens),
    falseSuccesses: count(({ falseSuccess }) => falseSuccess === true),
    falseSuccessRate: mean(trials.map(({ falseSuccess }) => falseSuccess)),
    intervals: {
      usdPerSuccess: costInterval("usd"),
      tokensPerSuccess: costInterval("tokens"),
      falseSuccessRate: rounded(falseSuccessInterval(trials, learns)),
    },
    curve: curveOf(trials, plan.cases.length),
    runs: trials.map(({ runId }) => runId),
  };
}

type Standings = Pick<ExperimentReport, "arms" | "trials" | "scorers">;

/**
 * One arm against another. The intervals of all pairs of arms hold together with 95% confidence, so the two may be
 * chosen after reading the report.
 */
export function compareArms({ arms, trials, scorers }: Standings, arm: string, against: string): Comparison[] {
  return compareTwo(trials, { arms, scorers: scorers.map(({ name }) => name) }, [arm, against]);
}

function cheapestOf(report: Standings): Cheapest | undefined {
  const { arms, trials } = report;
  const measure = `${currencyOf(trials)}PerSuccess` as const;
  const solving = arms.filter(({ successes }) => successes > 0);
  if (arms.length < 2 || solving.some((arm) => arm[measure] === null)) return undefined;
  const [best] = solving.sort((one, other) => Number(one[measure]) - Number(other[measure]));
  if (!best) return undefined;
  const comparisons = arms
    .flatMap((arm) => (arm === best ? [] : compareArms(report, arm.name, best.name)))
    .filter((one) => one.measure === measure || one.measure === "success");
  return { arm: best.name, measure, comparisons };
}

export interface ReportOptions {
  /** Also group the agent tasks by these fields. */
  by?: readonly string[];
  /** Also compare the first of these arms with the second. */
  compare?: readonly [arm: string, against: string];
}

/** The report of an experiment as it stands, from the journal alone. */
export async function readExperiment(
  journal: Journal,
  id: string,
  { by = [], compare: pair }: ReportOptions = {},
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
    spend: totalOf(await spendWithTrials(journal, run, await journal.list())),
    scorers: record.scorers.map(({ fingerprint: _fingerprint, ...scorer }) => scorer),
    arms: plan.arms.map((arm) => reportArm(arm, trials, record)),
    comparisons: compare(trials, { arms: plan.arms, scorers: record.scorers.map(({ name }) => name) }),
  };
  return {
    ...report,
    cheapest: cheapestOf({ ...report, trials }),
    ...(pair && { compared: compareArms({ ...report, trials }, ...pair) }),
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
