// How large a difference between two arms an experiment can be expected to find, from its size alone. It is worked out
// for the report's own intervals, under assumptions that the tests also simulate.

import { anyTwoAlphas } from "../report/comparisons.js";
import { sum } from "../report/facts.js";
import { criticalT, fewestUnits } from "../report/statistics.js";

export interface Size {
  arms: number;
  cases: number;
  repetitions: number;
  /** Whether either of the two arms learns. */
  learning: boolean;
}

export interface Power {
  learning: boolean;
  /** The chance that the report shows a true gap in success, for a few gaps. */
  chances: { gap: number; chance: number }[];
  /** The smallest gap in success that it shows four times in five. Null if no gap is. */
  successGap: number | null;
  /** The smallest ratio of two costs of a solved case that it shows four times in five. Null if that is above 100. */
  costRatio: number | null;
  /** How many cases would show a gap of 20 points four times in five. Null if no number would, with these repetitions. */
  casesNeeded: number | null;
}

/** Arms solve about half of the cases, whose log odds have a spread of 1. These are the other spreads. */
const assumed = {
  /** Of a trial's cost about that of its case, as a share. */
  cost: 0.5,
  /** Of the log odds between the repetitions of an arm that learns. */
  luck: 0.4,
  /** Of the logarithm of the cost between those repetitions. One with more successes costs less. */
  luckInCost: 0.16,
};

const wantedChance = 0.8;
const logistic = (x: number): number => 1 / (1 + Math.exp(-x));
/** The normal distribution function, to within 0.0002. */
const normal = (z: number): number => logistic(1.5976 * z + 0.070566 * z ** 3);
const grid = Array.from({ length: 61 }, (_, index) => (index - 30) / 6);

type Weighted = [value: number, weight: number][];

function meanOver(points: Weighted, of: (value: number) => number): number {
  return sum(points.map(([value, weight]) => weight * of(value))) / sum(points.map(([, weight]) => weight));
}

const eases: Weighted = grid.map((z) => [z, Math.exp(-(z ** 2) / 2)]);

/** How a sample's standard deviation varies about the true one. */
function spreadsWith(freedom: number): Weighted {
  return grid
    .map((z) => 1 + z / Math.sqrt(2 * freedom))
    .filter((ratio) => ratio > 0)
    .map((ratio) => [ratio, Math.exp((freedom - 1) * Math.log(ratio) - (freedom * (ratio ** 2 - 1)) / 2)]);
}

/** The x between 0 and `most` at which a rising function reaches `target`. Null if it never does. */
function solve(
  rising: (x: number) => number,
  target: number,
  { most, within = 1e-4 }: { most: number; within?: number },
): number | null {
  if (rising(most) < target) return null;
  let [low, high] = [0, most];
  while (high - low > within) {
    const middle = (low + high) / 2;
    [low, high] = rising(middle) < target ? [middle, high] : [low, middle];
  }
  return high;
}

/** A true difference, the variances of one pair of trials, and the `step` by which the interval is padded. */
type Effect = Record<"difference" | "withinCase" | "betweenCases" | "betweenRepetitions" | "step", number>;

/** Gives the chance that an interval, as `estimate` makes it, lies above 0. */
function chanceFor({ cases, repetitions, learning }: Size, alpha: number): (effect: Effect) => number {
  if (cases < fewestUnits || (learning && repetitions < fewestUnits)) return () => 0;
  const byCase = { t: criticalT(alpha, cases - 1), spreads: spreadsWith(cases - 1) };
  const byRepetition = learning && { t: criticalT(alpha, repetitions - 1), spreads: spreadsWith(repetitions - 1) };
  return ({ difference, withinCase, betweenCases, betweenRepetitions, step }) => {
    const within = withinCase / cases / repetitions;
    const [ofCases, ofRepetitions] = [betweenCases / cases, learning ? betweenRepetitions / repetitions : 0];
    const beyond = (margin: number): number =>
      normal((difference - margin) / Math.sqrt(within + ofCases + ofRepetitions));
    return meanOver(byCase.spreads, (spread) => {
      const margin = byCase.t * Math.sqrt(spread ** 2 * (within + ofCases) + step ** 2 / cases / (cases - 1));
      if (!byRepetition) return beyond(margin);
      const usual = byRepetition.t * Math.sqrt(within + ofRepetitions);
      return meanOver(byRepetition.spreads, (other) => beyond(Math.max(margin, other * usual)));
    });
  };
}

function gapInSuccess(gap: number): Effect {
  const gapAt = (odds: number) => (ease: number) => logistic(ease + odds / 2) - logistic(ease - odds / 2);
  const odds = solve((tried) => meanOver(eases, gapAt(tried)), gap, { most: 30 }) ?? 30;
  const ofOneArm = meanOver(eases, (ease) => logistic(ease + odds / 2) * logistic(-ease - odds / 2));
  return {
    difference: gap,
    withinCase: 2 * ofOneArm,
    betweenCases: meanOver(eases, (ease) => (gapAt(odds)(ease) - gap) ** 2),
    betweenRepetitions: 2 * (assumed.luck * ofOneArm) ** 2,
    step: 1,
  };
}

/** Of two arms that each solve half of the cases, so that one success counts for 2 in the ratio's logarithm. */
function gapInCost(logRatio: number): Effect {
  const { withinCase, betweenRepetitions } = gapInSuccess(0);
  return {
    difference: logRatio,
    withinCase: 4 * withinCase + 2 * assumed.cost ** 2,
    betweenCases: 0,
    betweenRepetitions: (2 * Math.sqrt(betweenRepetitions) + Math.SQRT2 * assumed.luckInCost) ** 2,
    step: 2,
  };
}

/** For a comparison of any two arms. One with the baseline has a little more. */
export function powerOf(size: Size): Power {
  const alphas = anyTwoAlphas(size.arms);
  const [inSuccess, inCost] = [chanceFor(size, alphas.success), chanceFor(size, alphas.costPerSuccess)];
  const rounded = (value: number): number => Math.round(value * 100) / 100;
  const successGap = solve((gap) => inSuccess(gapInSuccess(gap)), wantedChance, { most: 0.95 });
  const logRatio = solve((tried) => inCost(gapInCost(tried)), wantedChance, { most: Math.log(100) });
  const modest = gapInSuccess(0.2);
  const withCases = (cases: number): number => chanceFor({ ...size, cases: Math.floor(cases) }, alphas.success)(modest);
  const casesNeeded = solve(withCases, wantedChance, { most: 1024, within: 1 });
  return {
    learning: size.learning,
    chances: [0.1, 0.2, 0.4].map((gap) => ({ gap, chance: rounded(inSuccess(gapInSuccess(gap))) })),
    successGap: successGap && rounded(successGap),
    costRatio: logRatio && rounded(Math.exp(logRatio)),
    casesNeeded,
  };
}
