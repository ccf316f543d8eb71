// The cost of a solved case and the rate of false successes each divide one sum over trials by another. Each trial gets
// its first-order part in the ratio (the delta method), so that the interval of a mean serves for the ratio too.

import { average, sum } from "./facts.js";
import { type Design, type Estimate, estimate, fewestUnits, wilsonInterval } from "./statistics.js";
import type { TrialReport } from "./trials.js";

type Counted = Pick<TrialReport, "case" | "repetition" | "success" | "falseSuccess" | "usd" | "tokens">;
export type Currency = "usd" | "tokens";

/**
 * One value for each trial, unless the figure does not exist. Their mean is the figure, and `step` is what one trial with
 * another result would add.
 */
interface Parts {
  values?: number[];
  step?: number;
  noInterval?: string;
}

/** Of the logarithm of the cost of a solved case. */
function costParts(trials: readonly Counted[], currency: Currency): Parts {
  const solved = trials.map(({ success }) => Number(success === true));
  const [cost, rate] = [average(trials.map((trial) => trial[currency] ?? 0)), average(solved)];
  const noInterval = sum(solved) < fewestUnits ? `it takes ${fewestUnits} successes in each arm` : undefined;
  if (!rate || !cost) return { noInterval: noInterval ?? "an arm cost nothing" };
  const values = trials.map(
    (trial, index) => Math.log(cost / rate) + (trial[currency] ?? 0) / cost - (solved[index] ?? 0) / rate,
  );
  return { values, step: 1 / rate, noInterval };
}

function falseSuccessParts(trials: readonly Counted[]): Parts {
  const judged = trials.flatMap(({ falseSuccess }) => (falseSuccess === null ? [] : Number(falseSuccess)));
  const noInterval =
    judged.length < fewestUnits ? `it takes ${fewestUnits} runs that succeeded in each arm` : undefined;
  if (judged.length === 0) return { noInterval };
  const [rate, step] = [average(judged), trials.length / judged.length];
  const values = trials.map(
    ({ falseSuccess }) => rate + (falseSuccess === null ? 0 : (Number(falseSuccess) - rate) * step),
  );
  return { values, step, noInterval };
}

/** The figure of the first side, less that of the second if there is one. The sides' trials are paired by their places. */
function estimateFrom(
  sides: readonly (readonly Counted[])[],
  partsOf: (trials: readonly Counted[]) => Parts,
  design: Design,
): Estimate {
  const parts = sides.map(partsOf);
  const [ours, theirs] = parts;
  const noInterval = ours?.noInterval ?? theirs?.noInterval;
  if (noInterval && parts.some(({ values }) => !values)) return { difference: null, interval: null, noInterval };
  const pairs = (sides[0] ?? []).map((trial, index) => ({
    case: trial.case,
    repetition: trial.repetition,
    difference: (ours?.values?.[index] ?? 0) - (theirs?.values?.[index] ?? 0),
  }));
  const found = estimate(pairs, { ...design, step: Math.max(...parts.map(({ step = 0 }) => step)) });
  return noInterval ? { difference: found.difference, interval: null, noInterval } : found;
}

function mapped(found: Estimate, map: (value: number) => number): Estimate {
  const difference = found.difference === null ? null : map(found.difference);
  return found.interval
    ? { difference, interval: [map(found.interval[0]), map(found.interval[1])] }
    : { ...found, difference };
}

type Sides = readonly [readonly Counted[], readonly Counted[]];
type Terms = Pick<Design, "learning" | "alpha">;

/** By what share a solved case costs more in the first arm: 1 is twice as much, and -0.5 is half. */
export function costPerSuccessGap(sides: Sides, currency: Currency, terms: Terms): Estimate {
  return mapped(
    estimateFrom(sides, (trials) => costParts(trials, currency), { ...terms, bounded: false }),
    Math.expm1,
  );
}

export function falseSuccessGap(sides: Sides, terms: Terms): Estimate {
  return estimateFrom(sides, falseSuccessParts, { ...terms, bounded: true });
}

/** The 95% interval of one arm's cost of a solved case. */
export function costPerSuccessInterval(
  trials: readonly Counted[],
  { currency, learning }: { currency: Currency; learning: boolean },
): [number, number] | null {
  if (trials.some((trial) => trial[currency] === null)) return null;
  const design = { learning, alpha: 0.05, bounded: false };
  return mapped(
    estimateFrom([trials], (own) => costParts(own, currency), design),
    Math.exp,
  ).interval;
}

/** The 95% interval of one arm's rate of false successes. Near 0 and 1 a t interval is too narrow, so it covers Wilson's too. */
export function falseSuccessInterval(trials: readonly Counted[], learning: boolean): [number, number] | null {
  const { difference: rate, interval } = estimateFrom([trials], falseSuccessParts, {
    learning,
    alpha: 0.05,
    bounded: true,
  });
  if (rate === null || !interval) return null;
  const cases = new Set(trials.flatMap((trial) => (trial.falseSuccess === null ? [] : trial.case)));
  const [low, high] = wilsonInterval(Math.min(1, Math.max(0, rate)), cases.size);
  return [Math.max(0, Math.min(low, interval[0])), Math.max(high, interval[1])];
}
