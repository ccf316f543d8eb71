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
  /** How much one differing pair would add. Default: 1 for bounded values, and 0 for others, whose spread is not padded. */
  step?: number;
  /** The chance that the interval misses. */
  alpha: number;
}

export type Estimate = { difference: number | null } & (
  | { interval: [number, number]; noInterval?: undefined }
  | { interval: null; noInterval: string }
);

/** With two, values that agree by chance are common, and would pass for certainty. */
export const fewestUnits = 3;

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
 * Half the width of a t interval in which each cluster counts as one observation. The spread is as if
 * one more cluster had differed by `step`, since a few successes that all agree do not show that the next will.
 */
function margin(clusters: readonly number[][], { alpha, step }: { alpha: number; step: number }): number {
  const count = sum(clusters.map(({ length }) => length));
  const centre = sum(clusters.flat()) / count;
  const squares = sum(clusters.map((cluster) => (sum(cluster) - cluster.length * centre) ** 2));
  const padding = ((step * count) / clusters.length) ** 2;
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
export function estimate(
  pairs: readonly Pair[],
  { learning, bounded, alpha, step = Number(bounded) }: Design,
): Estimate {
  if (pairs.length === 0) return { difference: null, interval: null, noInterval: "no case has a value in both arms" };
  const difference = sum(pairs.map((pair) => pair.difference)) / pairs.length;
  const [cases, repetitions] = [clustersOf(pairs, "case"), clustersOf(pairs, "repetition")];
  if (cases.length < fewestUnits) return { difference, interval: null, noInterval: `it takes ${fewestUnits} cases` };
  if (learning && repetitions.length < fewestUnits)
    return { difference, interval: null, noInterval: `it takes ${fewestUnits} repetitions where an arm learns` };
  const half = Math.max(margin(cases, { alpha, step }), learning ? margin(repetitions, { alpha, step: 0 }) : 0);
  const reach = bounded ? 1 : Infinity;
  return { difference, interval: [Math.max(-reach, difference - half), Math.min(reach, difference + half)] };
}

/** Wilson's 95% interval for a share that was seen in `units` independent observations. */
export function wilsonInterval(share: number, units: number): [number, number] {
  const z = 1.959964;
  const [centre, scale] = [share + z ** 2 / (2 * units), 1 + z ** 2 / units];
  const half = z * Math.sqrt((share * (1 - share)) / units + (z / (2 * units)) ** 2);
  return [Math.max(0, (centre - half) / scale), Math.min(1, (centre + half) / scale)];
}
