import { stringify } from "csv-stringify/sync";
import type { Comparison } from "./comparisons.js";
import type { Figures } from "./facts.js";
import type { Grouping } from "./groups.js";
import { compareArms, type ExperimentReport } from "./report.js";

export const csvTables = ["trials", "arms", "comparisons", "pairs", "curve"] as const;
export type CsvTable = (typeof csvTables)[number];

type Cell = string | number | boolean | null | undefined;
type Scorers = ExperimentReport["scorers"];
/** Each column's heading and its cell. */
type Columns<Row> = [string, (row: Row) => Cell][];

/** A cell that a spreadsheet would take for a formula gets a leading apostrophe. Numbers stay numbers. */
function csv<Row>(rows: readonly Row[], columns: Columns<Row>): string {
  const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
  return stringify([columns.map(([heading]) => heading), ...cells], {
    escape_formulas: true,
    // Where a spreadsheet splits at these instead, no formula may follow one.
    quoted_match: /[;\t\r]/,
    cast: { boolean: String },
  });
}

const fields = <Row>(...names: (keyof Row & string)[]): Columns<Row> =>
  names.map((name) => [name, (row) => row[name] as Cell]);

const figures = <Row extends Record<keyof Figures, number | null>>(): Columns<Row> =>
  fields<Row>("tokens", "usd", "timeMs", "authorTurns", "recalledTokens", "failedRecalls");

const labelOf = ({ name, modelLabelledBy }: Scorers[number]): string =>
  `score: ${name}${modelLabelledBy ? " (model-labelled)" : ""}`;

const scores = <Row>(scorers: Scorers, cell: (row: Row, name: string) => Cell): Columns<Row> =>
  scorers.map((scorer) => [labelOf(scorer), (row) => cell(row, scorer.name)]);

const runs: [string, (row: { runs: string[] }) => Cell] = ["runs", (row) => row.runs.join(" ")];

/** With `withTotal`, the last row is the grouping's total, if it has one. */
export function groupingToCsv(
  { by, groups, total }: Grouping,
  scorers: Scorers = [],
  { withTotal = false } = {},
): string {
  type Row = Grouping["groups"][number];
  return csv(withTotal && total ? [...groups, { ...total, values: ["Total"] }] : groups, [
    ...(groups.some(({ arm }) => arm !== undefined) ? fields<Row>("arm") : []),
    ...by.map((field, index): Columns<Row>[number] => [field, ({ values }) => values[index]]),
    ...fields<Row>("tasks", "successRate"),
    ...scores<Row>(scorers, (group, name) => group.scores[name]),
    ...figures<Row>(),
    runs,
    ...fields<Row>("unpricedCalls", "incompleteCalls"),
  ]);
}

function comparisonsToCsv(comparisons: readonly Comparison[], scorers: Scorers): string {
  const labels = new Map(scorers.map((scorer) => [scorer.name, labelOf(scorer)]));
  return csv(comparisons, [
    ["arm", ({ arm }) => arm],
    ["measure", ({ measure, scorer }) => (scorer === undefined ? measure : labels.get(scorer))],
    ...fields<Comparison>("pairs", "difference"),
    ["low", ({ interval }) => interval?.[0]],
    ["high", ({ interval }) => interval?.[1]],
    ...fields<Comparison>("confidence", "verdict", "noInterval", "against"),
  ]);
}

/** The table that the report was asked for: its groups, or else its two compared arms, or else its trials. */
export function askedTableToCsv(report: ExperimentReport): string {
  const { grouping, compared, scorers } = report;
  if (grouping) return groupingToCsv(grouping, scorers);
  return compared ? comparisonsToCsv(compared, scorers) : reportToCsv(report);
}

/** One table of the report. `pairs` compares each arm with each earlier one. A missing value is an empty cell. */
export function reportToCsv(report: ExperimentReport, table: CsvTable = "trials"): string {
  const { trials, arms, comparisons, scorers } = report;
  type Trial = (typeof trials)[number];
  type Arm = (typeof arms)[number];
  if (table === "trials") {
    return csv(trials, [
      ...fields<Trial>("arm", "case", "repetition", "position", "outcome", "success"),
      ...scores<Trial>(scorers, (trial, name) => trial.scores[name]),
      ...figures<Trial>(),
      ...fields<Trial>("runId", "falseSuccess"),
    ]);
  }
  if (table === "arms") {
    return csv(arms, [
      ["arm", ({ name }) => name],
      ...fields<Arm>("trials", "successes", "undecided", "successRate"),
      ...scores<Arm>(scorers, (arm, name) => arm.scores[name]?.mean),
      ...figures<Arm>(),
      ...fields<Arm>("usdPerSuccess"),
      runs,
      ...fields<Arm>("tokensPerSuccess", "falseSuccesses", "falseSuccessRate"),
      ...(["usdPerSuccess", "tokensPerSuccess", "falseSuccessRate"] as const).flatMap(
        (name): Columns<Arm> => [
          [`${name}Low`, ({ intervals }) => intervals[name]?.[0]],
          [`${name}High`, ({ intervals }) => intervals[name]?.[1]],
        ],
      ),
    ]);
  }
  if (table === "comparisons") return comparisonsToCsv(comparisons, scorers);
  if (table === "pairs") {
    const pairs = arms.flatMap((arm, index) =>
      arms.slice(0, index).flatMap(({ name }) => compareArms(report, arm.name, name)),
    );
    return comparisonsToCsv(pairs, scorers);
  }
  const stages = arms.flatMap(({ name, curve }) => curve.map((stage) => ({ arm: name, ...stage })));
  return csv(stages, [...fields<(typeof stages)[number]>("arm", "from", "to", "successRate"), runs]);
}
