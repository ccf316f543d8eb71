import { refusal } from "../common.js";
import { tidy } from "./facts.js";
import { type Currency, costPerSuccessGap, falseSuccessGap } from "./ratios.js";
import { type Design, type Estimate, estimate } from "./statistics.js";
import type { TrialReport } from "./trials.js";

const costs = ["tokens", "usd", "timeMs", "authorTurns"] as const;
type Mean = "success" | "score" | (typeof costs)[number];

/** The difference in `usdPerSuccess` or `tokensPerSuccess` is a share: 1 is twice as much, and -0.5 is half. */
export type Measure = Mean | "falseSuccess" | `${Currency}PerSuccess`;

/** How one arm differs from another in one measure. */
export interface Comparison {
  arm: string;
  against: string;
  measure: Measure;
  /** With the measure `score`. */
  scorer?: string;
  /** How many cases and repetitions have a value in both arms. */
  pairs: number;
  difference: number | null;
  interval: [number, number] | null;
  /** Of this one interval. All those against the baseline hold together with 0.95, and so do all those between any two arms. */
  confidence: number;
  verdict: "higher" | "lower" | "no clear difference" | "no interval";
  /** Why there is none. */
  noInterval?: string;
}

type Compared = Pick<TrialReport, "arm" | "case" | "repetition" | "scores" | "falseSuccess" | Exclude<Mean, "score">>;
type Wanted = Pick<Comparison, "measure" | "scorer">;

interface Contestant {
  name: string;
  learns: boolean;
}

export interface Field {
  arms: readonly Contestant[];
  scorers: readonly string[];
}

/** The chance of any false alarm. It is 5% against the baseline, and 5% between any two arms. */
const falseAlarms = {
  baseline: { success: 0.04, others: 0.01 },
  anyTwo: { success: 0.02, costPerSuccess: 0.02, others: 0.01 },
};

/** The chance of a false alarm in each measure of one pair. It allows for all pairs, so any may be picked after the fact. */
export function anyTwoAlphas(arms: number): (typeof falseAlarms)["anyTwo"] {
  const pairs = Math.max(1, (arms * (arms - 1)) / 2);
  const { success, costPerSuccess, others } = falseAlarms.anyTwo;
  return { success: success / pairs, costPerSuccess: costPerSuccess / pairs, others: others / pairs };
}

/** Money, unless a trial has no price or none cost anything. */
export const currencyOf = (trials: readonly Pick<Compared, "usd">[]): Currency =>
  trials.every(({ usd }) => usd !== null) && trials.some(({ usd }) => usd) ? "usd" : "tokens";

const meansOf = (scorers: readonly string[]): Wanted[] => [
  { measure: "success" },
  ...scorers.map((scorer) => ({ measure: "score" as const, scorer })),
  ...costs.map((measure) => ({ measure })),
];

const valueIn = (trial: Compared, { measure, scorer = "" }: Wanted): number =>
  Number((measure === "score" ? trial.scores[scorer] : trial[measure as Exclude<Mean, "score">]) ?? Number.NaN);

/** A score that only repeats success is the same comparison, and must not get another verdict. */
const isSuccess = (trials: readonly Compared[], wanted: Wanted): boolean =>
  wanted.measure === "success" ||
  (wanted.measure === "score" &&
    trials.every((trial) => valueIn(trial, wanted) === Number(trial.success ?? Number.NaN)));

type Matched = [ours: Compared, theirs: Compared][];

function matchUp(trials: readonly Compared[], arm: string, against: string): Matched {
  const keyOf = (trial: Compared): string => `${trial.repetition}:${trial.case}`;
  const partners = new Map(trials.filter((trial) => trial.arm === against).map((trial) => [keyOf(trial), trial]));
  return trials.flatMap((trial): Matched => {
    const partner = trial.arm === arm && partners.get(keyOf(trial));
    return partner ? [[trial, partner]] : [];
  });
}

function estimateOf(
  all: Matched,
  wanted: Wanted,
  terms: Pick<Design, "learning" | "alpha">,
): Estimate & { pairs: number } {
  const { measure } = wanted;
  const having = (...needed: Wanted[]): Matched =>
    all.filter((pair) => pair.every((trial) => needed.every((one) => !Number.isNaN(valueIn(trial, one)))));
  const sidesOf = (pairs: Matched) => [pairs.map(([ours]) => ours), pairs.map(([, theirs]) => theirs)] as const;
  if (measure === "falseSuccess") return { ...falseSuccessGap(sidesOf(all), terms), pairs: all.length };
  if (measure === "usdPerSuccess" || measure === "tokensPerSuccess") {
    const currency = measure === "usdPerSuccess" ? "usd" : "tokens";
    const matched = having({ measure: currency });
    return { ...costPerSuccessGap(sidesOf(matched), currency, terms), pairs: matched.length };
  }
  const matched = having(wanted);
  const pairs = matched.map(([ours, theirs]) => ({
    case: ours.case,
    repetition: ours.repetition,
    difference: valueIn(ours, wanted) - valueIn(theirs, wanted),
  }));
  const inRange = matched.flat().every((trial) => valueIn(trial, wanted) >= 0 && valueIn(trial, wanted) <= 1);
  const bounded = (measure === "success" || measure === "score") && inRange;
  return { ...estimate(pairs, { ...terms, bounded }), pairs: pairs.length };
}

function comparePair(
  trials: readonly Compared[],
  [arm, against]: [Contestant, Contestant],
  measures: readonly (Wanted & { alpha: number })[],
): Comparison[] {
  const matched = matchUp(trials, arm.name, against.name);
  return measures.map(({ alpha, ...wanted }): Comparison => {
    const found = estimateOf(matched, wanted, { alpha, learning: arm.learns || against.learns });
    const rounded = (value: number): number => tidy(Math.round(value * 1e9) / 1e9 + 0);
    // A ratio's upper end can overflow, and JSON has no infinity.
    const interval = found.interval && (found.interval.map((end) => rounded(Math.min(end, 1e15))) as [number, number]);
    return {
      ...{ arm: arm.name, against: against.name, ...wanted, pairs: found.pairs, interval, confidence: tidy(1 - alpha) },
      difference: found.difference === null ? null : rounded(found.difference),
      verdict: !interval
        ? "no interval"
        : interval[0] > 0
          ? "higher"
          : interval[1] < 0
            ? "lower"
            : "no clear difference",
      noInterval: found.noInterval,
    };
  });
}

/** Compares each arm with the first. The chance of a false alarm is divided among arms and measures (Bonferroni). */
export function compare(trials: readonly Compared[], { arms, scorers }: Field): Comparison[] {
  const [baseline, ...others] = arms;
  const means = meansOf(scorers);
  const { success, others: rest } = falseAlarms.baseline;
  const measures = means.map((wanted) => ({
    ...wanted,
    alpha: (isSuccess(trials, wanted) ? success : rest / (means.length - 1)) / others.length,
  }));
  return others.flatMap((arm) => comparePair(trials, [arm, baseline as Contestant], measures));
}

/** Compares two arms in success, in the cost of a solved case, in false successes, and then in all else. */
export function compareTwo(
  trials: readonly Compared[],
  { arms, scorers }: Field,
  names: readonly [arm: string, against: string],
): Comparison[] {
  const [arm, against] = names.map((name) => {
    const found = arms.find((one) => one.name === name);
    if (found) return found;
    throw refusal(
      `The experiment has no arm named "${name}". Its arms are: ${arms.map((one) => one.name).join(", ")}.`,
    );
  }) as [Contestant, Contestant];
  if (arm === against) throw refusal(`That compares "${arm.name}" with itself. Name two arms.`);
  const alphas = anyTwoAlphas(arms.length);
  const judged = trials.some(({ falseSuccess }) => falseSuccess !== null);
  const rest: Wanted[] = [...(judged ? [{ measure: "falseSuccess" as const }] : []), ...meansOf(scorers).slice(1)];
  return comparePair(
    trials,
    [arm, against],
    [
      { measure: "success", alpha: alphas.success },
      { measure: `${currencyOf(trials)}PerSuccess`, alpha: alphas.costPerSuccess },
      ...rest.map((wanted) => ({
        ...wanted,
        alpha: isSuccess(trials, wanted) ? alphas.success : alphas.others / rest.length,
      })),
    ],
  );
}
