import type { Trial } from "../experiment/plan.js";
import type { Score, ScorerInfo } from "../scoring/scorer.js";
import { type Figures, type RunFacts, sum, tidy } from "./facts.js";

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
  /** For a scorer of tasks, their mean. Null when it is missing. */
  scores: Record<string, number | null>;
  /** Each score as it was given. */
  details: Omit<Score, "runId">[];
}

/** Of the values that are known. Null if none is. */
export function mean(values: readonly (number | boolean | null | undefined)[]): number | null {
  const known = values.flatMap((value) => (value === null || value === undefined ? [] : Number(value)));
  return known.length > 0 ? tidy(sum(known) / known.length) : null;
}

export function reportTrial(
  { runId, arm, case: { id }, repetition, position }: Trial,
  { facts, scores, scorers }: { facts: RunFacts; scores: readonly Score[]; scorers: readonly ScorerInfo[] },
): TrialReport {
  const { succeeded, outcome, tokens, usd, timeMs, authorTurns, recalledTokens, failedRecalls } = facts;
  const by = (name: string): Score[] => scores.filter(({ scorer }) => scorer === name);
  const passes = scorers.flatMap(({ name, passAt }) =>
    passAt === null ? [] : by(name).map(({ value }) => (value === null ? null : value >= passAt)),
  );
  return {
    ...{ runId, arm: arm.name, case: id, repetition, position, outcome },
    success: !succeeded || passes.includes(false) ? false : passes.includes(null) ? null : true,
    scores: Object.fromEntries(scorers.map(({ name }) => [name, mean(by(name).map(({ value }) => value))])),
    ...{ tokens, usd, timeMs, authorTurns, recalledTokens, failedRecalls },
    details: scorers.flatMap(({ name }) => by(name)).map(({ runId: _run, ...score }) => score),
  };
}
