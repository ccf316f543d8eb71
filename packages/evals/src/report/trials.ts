import { type Trial, trialsOf } from "../experiment/plan.js";
import type { ExperimentRecord } from "../experiment/record.js";
import type { Score, ScorerInfo } from "../scoring/scorer.js";
import { average, type Figures, type RunFacts, tidy } from "./facts.js";

export interface TrialReport extends Figures {
  runId: string;
  arm: string;
  case: string;
  repetition: number;
  /** The place of its case in the repetition's order, from 1. */
  position: number;
  /** A Trellis's status, such as `complete`, `runtime_failed` or `budget_exhausted`. */
  outcome: string;
  /** The run succeeded, and so did each scorer with a `passAt`. Null when that hangs on a missing score. */
  success: boolean | null;
  /**
   * The run succeeded, and yet its result fails hidden tests or another scorer that success needs and no model gives.
   * Null when the run did not succeed, or no such scorer has judged it.
   */
  falseSuccess: boolean | null;
  /** For a scorer of tasks, their mean. Null when it is missing. */
  scores: Record<string, number | null>;
  /** Each score as it was given. */
  details: Omit<Score, "runId">[];
}

/** Of the values that are known. Null if none is. */
export function mean(values: readonly (number | boolean | null | undefined)[]): number | null {
  const known = values.flatMap((value) => (value === null || value === undefined ? [] : Number(value)));
  return known.length > 0 ? tidy(average(known)) : null;
}

export function reportTrial(
  { runId, arm, case: { id }, repetition, position }: Trial,
  { facts, scores, scorers }: { facts: RunFacts; scores: readonly Score[]; scorers: readonly ScorerInfo[] },
): TrialReport {
  const { succeeded, outcome, tokens, usd, timeMs, authorTurns, recalledTokens, failedRecalls } = facts;
  const by = (name: string): Score[] => scores.filter(({ scorer }) => scorer === name);
  const passedAll = (judging: readonly ScorerInfo[]): boolean | null => {
    const passes = judging.flatMap(({ name, passAt }) =>
      passAt === null ? [] : by(name).map(({ value }) => (value === null ? null : value >= passAt)),
    );
    return passes.includes(false) ? false : passes.includes(null) ? null : true;
  };
  const tests = scorers.filter(
    ({ of, passAt, modelLabelledBy }) => of === "run" && passAt !== null && !modelLabelledBy,
  );
  const holds = succeeded && tests.some(({ name }) => by(name).length > 0) ? passedAll(tests) : null;
  return {
    ...{ runId, arm: arm.name, case: id, repetition, position, outcome },
    success: succeeded && passedAll(scorers),
    falseSuccess: holds === null ? null : !holds,
    scores: Object.fromEntries(scorers.map(({ name }) => [name, mean(by(name).map(({ value }) => value))])),
    ...{ tokens, usd, timeMs, authorTurns, recalledTokens, failedRecalls },
    details: scorers.flatMap(({ name }) => by(name)).map(({ runId: _run, ...score }) => score),
  };
}

/** Those that have ended and been scored, in the order of the plan. */
export function trialsIn({ plan, facts, scored, scores, scorers }: ExperimentRecord): TrialReport[] {
  const byRun = new Map<string, Score[]>([...scored].map((runId) => [runId, []]));
  for (const score of scores.values()) byRun.get(score.runId)?.push(score);
  return trialsOf(plan).flatMap((trial) => {
    const [known, given] = [facts.get(trial.runId), byRun.get(trial.runId)];
    return known && given ? reportTrial(trial, { facts: known, scores: given, scorers }) : [];
  });
}
