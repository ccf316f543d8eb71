import type { Comparison, Measure } from "../report/comparisons.js";
import type { ExperimentReport, Stage } from "../report/report.js";

export const absent = "–";

type Format = (value: number | null | undefined) => string;

const orAbsent =
  (format: (value: number) => string): Format =>
  (value) =>
    value === null || value === undefined ? absent : format(value);

export const percent = orAbsent((share) => `${Math.round(share * 100)}%`);
export const decimal = orAbsent((value) => value.toFixed(2));
export const whole = orAbsent((value) => Math.round(value).toLocaleString("en"));
export const dollars = orAbsent((usd) => `$${usd.toFixed(usd === 0 || usd >= 0.1 ? 2 : usd >= 0.0001 ? 4 : 6)}`);
export const seconds = orAbsent((ms) =>
  ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${(ms / 60_000).toFixed(1)} min`,
);

export const measures: Record<Measure, { title: string; format: Format }> = {
  success: { title: "Success", format: orAbsent((share) => `${Math.round(share * 100)} points`) },
  score: { title: "Score", format: decimal },
  tokens: { title: "Tokens", format: whole },
  usd: { title: "USD", format: dollars },
  timeMs: { title: "Time", format: seconds },
  authorTurns: { title: "Author turns", format: decimal },
};

export function signed(measure: Measure, value: number | null): string {
  const size = measures[measure].format(value === null ? null : Math.abs(value));
  return value ? `${value > 0 ? "+" : "-"}${size}` : size;
}

export function intervalText({ measure, interval }: Comparison): string {
  return interval
    ? `${signed(measure, interval[0]).replace(" points", "")} to ${signed(measure, interval[1])}`
    : absent;
}

export function scorerTitle({ name, modelLabelledBy }: ExperimentReport["scorers"][number]): string {
  return modelLabelledBy ? `${name} (model-labelled)` : name;
}

export const stageTitle = ({ from, to }: Stage): string => (from === to ? String(from) : `${from}–${to}`);

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`;
