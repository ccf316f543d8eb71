import { tidy } from "./facts.js";
import { estimate } from "./statistics.js";
import type { TrialReport } from "./trials.js";

export type Measure = "success" | "score" | "tokens" | "usd" | "timeMs" | "authorTurns";

/** How one arm differs from the baseline in one measure, for each trial. */
export interface Comparison {
  arm: string;
  measure: Measure;
  /** With the measure `score`. */
  scorer?: string;
  /** How many cases and repetitions have a value in both arms. */
  pairs: number;
  difference: number | null;
  interval: [number, number] | null;
  /** Of this one interval. All of a report's intervals hold together with 0.95. */
  confidence: number;
  verdict: "higher" | "lower" | "no clear difference" | "no interval";
  /** Why there is none. */
  noInterval?: string;
}

type Compared = Pick<TrialReport, "arm" | "case" | "repetition" | "scores" | Exclude<Measure, "score">>;

/** The chance of any false alarm, 5% in all. */
const falseAlarms = { success: 0.04, others: 0.01 };
const costs = ["tokens", "usd", "timeMs", "authorTurns"] as const;

/** Compares each arm with the first. The chance of a false alarm is divided among arms and measures (Bonferroni). */
export function compare(
  trials: readonly Compared[],
  { arms, scorers }: { arms: readonly { name: string; learns: boolean }[]; scorers: readonly string[] },
): Comparison[] {
  const [baseline, ...others] = arms;
  const wanted: Pick<Comparison, "measure" | "scorer">[] = [
    { measure: "success" },
    ...scorers.map((scorer) => ({ measure: "score" as const, scorer })),
    ...costs.map((measure) => ({ measure })),
  ];
  const keyOf = (trial: Compared): string => `${trial.repetition}:${trial.case}`;
  const partners = new Map(trials.filter(({ arm }) => arm === baseline?.name).map((trial) => [keyOf(trial), trial]));
  return others.flatMap(({ name, learns }) =>
    wanted.map(({ measure, scorer }): Comparison => {
      const valueIn = (trial?: Compared): number =>
        Number((measure === "score" ? trial?.scores[scorer ?? ""] : trial?.[measure]) ?? Number.NaN);
      const matched = trials
        .filter(({ arm }) => arm === name)
        .map((trial) => ({ trial, ours: valueIn(trial), theirs: valueIn(partners.get(keyOf(trial))) }))
        .filter(({ ours, theirs }) => !Number.isNaN(ours - theirs));
      const pairs = matched.map(({ trial, ours, theirs }) => ({
        case: trial.case,
        repetition: trial.repetition,
        difference: ours - theirs,
      }));
      const inRange = matched.every(({ ours, theirs }) => Math.min(ours, theirs) >= 0 && Math.max(ours, theirs) <= 1);
      // A score that only repeats success is the same comparison, and must not get another verdict.
      const isSuccess =
        measure === "success" ||
        (measure === "score" && trials.every((trial) => valueIn(trial) === Number(trial.success ?? Number.NaN)));
      const alpha = (isSuccess ? falseAlarms.success : falseAlarms.others / (wanted.length - 1)) / others.length;
      const found = estimate(pairs, {
        alpha,
        learning: learns || baseline?.learns === true,
        bounded: (measure === "success" || measure === "score") && inRange,
      });
      const rounded = (value: number): number => tidy(Math.round(value * 1e9) / 1e9 + 0);
      const interval = found.interval && (found.interval.map(rounded) as [number, number]);
      return {
        ...{ arm: name, measure, scorer, pairs: pairs.length, interval, confidence: tidy(1 - alpha) },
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
    }),
  );
}
