import { sum } from "./facts.js";

/** One arm's value less the baseline's, on the same case in the same repetition. */
export interface Pair {
  case: string;
  repetition: number;
  difference: number;
}

export interface Design {
  /** Whether either arm learns, which makes the cases of one repetition depend on each other. */
  learning: boolean;
  /** Whether the values lie between 0 and 1, as successes and most scores do. */
  bounded: boolean;
  /** The chance that the interval misses. */
  alpha: number;
}

export type Estimate = { difference: number | null } & (
  | { interval: [number, number]; noInterval?: undefined }
  | { interval: null; noInterval: string }
);

/** With two, values that agree by chance are common, and would pass for certainty. */
const fewestUnits = 3;

/** The chance that Student's t lies within ±t, by the finite series for whole degrees of freedom. */
function chanceWithin(t: number, freedom: number): number {
  const angle = Math.atan(t / Math.sqrt(freedom));
  const odd = freedom % 2 === 1;
  let [series, term] = [0, odd ? Math.cos(angle) : 1];
  for (let power = odd ? 1 : 0; power <= freedom - 2; power += 2) {
    series += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return odd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
}

/** The t that is exceeded, in either direction, with the chance `alpha`. */
export function criticalT(alpha: number, freedom: number): number {
  let [low, high] = [0, 1e6];
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (chanceWithin(middle, freedom) < 1 - alpha) low = middle;
    else high = middle;
  }
  return high;
}

/**
 * Half the width of a t interval in which each cluster counts as one observation. With `padded`, the spread is as if
 * one more cluster had differed by 1, since a few successes that all agree do not show that the next will.
 */
function margin(clusters: readonly number[][], { alpha, padded }: { alpha: number; padded: boolean }): number {
  const count = sum(clusters.map(({ length }) => length));
  const centre = sum(clusters.flat()) / count;
  const squares = sum(clusters.map((cluster) => (sum(cluster) - cluster.length * centre) ** 2));
  const padding = padded ? (count / clusters.length) ** 2 : 0;
  const freedom = clusters.length - 1;
  return (criticalT(alpha, freedom) * Math.sqrt(((squares + padding) * clusters.length) / freedom)) / count;
}

function clustersOf(pairs: readonly Pair[], unit: "case" | "repetition"): number[][] {
  const clusters = new Map<string | number, number[]>(pairs.map((pair) => [pair[unit], []]));
  for (const pair of pairs) clusters.get(pair[unit])?.push(pair.difference);
  return [...clusters.values()];
}

/**
 * The mean paired difference. The repetitions of a case are one observation. Where an arm learns, so are the cases of
 * a repetition, and the wider of the two intervals is given.
 */
export function estimate(pairs: readonly Pair[], { learning, bounded, alpha }: Design): Estimate {
  if (pairs.length === 0) return { difference: null, interval: null, noInterval: "no case has a value in both arms" };
  const difference = sum(pairs.map((pair) => pair.difference)) / pairs.length;
  const [cases, repetitions] = [clustersOf(pairs, "case"), clustersOf(pairs, "repetition")];
  if (cases.length < fewestUnits) return { difference, interval: null, noInterval: `it takes ${fewestUnits} cases` };
  if (learning && repetitions.length < fewestUnits)
    return { difference, interval: null, noInterval: `it takes ${fewestUnits} repetitions where an arm learns` };
  const half = Math.max(
    margin(cases, { alpha, padded: bounded }),
    learning ? margin(repetitions, { alpha, padded: false }) : 0,
  );
  const reach = bounded ? 1 : Infinity;
  return { difference, interval: [Math.max(-reach, difference - half), Math.min(reach, difference + half)] };
}
