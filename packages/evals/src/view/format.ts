import * as shared from "@espalier/trellis-runtime/projection";
import type { Comparison, Measure } from "../report/comparisons.js";
import type { ExperimentReport, Stage } from "../report/report.js";

export const absent = "–";

export type Format = (value: number | null | undefined) => string;

const orAbsent =
  (format: (value: number) => string): Format =>
  (value) =>
    value === null || value === undefined ? absent : format(value);

export const percent = orAbsent((share) => `${Math.round(share * 100)}%`);
export const decimal = orAbsent((value) => value.toFixed(2));
export const whole = orAbsent(shared.whole);
export const duration = orAbsent(shared.duration);

/** One format for all the money that stands beside these amounts. */
export const dollarsFor = (amounts: readonly (number | null)[]): Format => orAbsent(shared.dollarsFor(amounts));

/** The one format of a report's money, in which the costs of its arms and of its groups, and any `more`, can be told apart. */
export const dollarsIn = ({ arms, grouping }: ExperimentReport, ...more: number[]): Format =>
  dollarsFor([...arms, ...(grouping?.groups ?? [])].map(({ usd }) => usd).concat(more));

const points = orAbsent((share) => `${Math.round(share * 100)} points`);
/** Of a ratio, whose interval can end far out. */
const growth = orAbsent((share) => (share >= 100 ? "9,999% or more" : `${shared.whole(share * 100)}%`));

/** Money has no format here, since each report has its own. */
export const measures: Record<Measure, { title: string; format?: Format }> = {
  success: { title: "Success", format: points },
  usdPerSuccess: { title: "Cost per solved case", format: growth },
  tokensPerSuccess: { title: "Tokens per solved case", format: growth },
  falseSuccess: { title: "False successes", format: points },
  score: { title: "Score", format: decimal },
  tokens: { title: "Tokens", format: whole },
  usd: { title: "USD" },
  timeMs: { title: "Time", format: duration },
  authorTurns: { title: "Author turns", format: decimal },
};

export function signed(measure: Measure, value: number | null, dollars = dollarsFor([])): string {
  const size = (measures[measure].format ?? dollars)(value === null ? null : Math.abs(value));
  return value ? `${value > 0 ? "+" : "-"}${size}` : size;
}

export function intervalText({ measure, interval }: Comparison, dollars?: Format): string {
  return interval
    ? `${signed(measure, interval[0], dollars).replace(" points", "")} to ${signed(measure, interval[1], dollars)}`
    : absent;
}

export function scorerTitle({ name, modelLabelledBy }: ExperimentReport["scorers"][number]): string {
  return modelLabelledBy ? `${name} (model-labelled)` : name;
}

export const stageTitle = ({ from, to }: Stage): string => (from === to ? String(from) : `${from}–${to}`);
