import { stringify } from "csv-stringify/sync";
import type { Figures } from "./facts.js";
import type { Grouping } from "./groups.js";
import type { ExperimentReport } from "./report.js";

export const csvTables = ["trials", "arms", "comparisons", "curve"] as const;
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

export function groupingToCsv({ by, groups }: Grouping, scorers: Scorers = []): string {
  type Row = Grouping["groups"][number];
  return csv(groups, [
    ...(groups.some(({ arm }) => arm !== undefined) ? fields<Row>("arm") : []),
    ...by.map((field, index): Columns<Row>[number] => [field, ({ values }) => values[index]]),
    ...fields<Row>("tasks", "successRate"),
    ...scores<Row>(scorers, (group, name) => group.scores[name]),
    ...figures<Row>(),
    runs,
  ]);
}

/** One table of the report. A missing value is an empty cell. */
export function reportToCsv(
  { trials, arms, comparisons, scorers }: ExperimentReport,
  table: CsvTable = "trials",
): string {
  type Trial = (typeof trials)[number];
  type Arm = (typeof arms)[number];
  type Compared = (typeof comparisons)[number];
  if (table === "trials") {
    return csv(trials, [
      ...fields<Trial>("arm", "case", "repetition", "position", "outcome", "success"),
      ...scores<Trial>(scorers, (trial, name) => trial.scores[name]),
      ...figures<Trial>(),
      ...fields<Trial>("runId"),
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
    ]);
  }
  if (table === "comparisons") {
    const labels = new Map(scorers.map((scorer) => [scorer.name, labelOf(scorer)]));
    return csv(comparisons, [
      ["arm", ({ arm }) => arm],
      ["measure", ({ measure, scorer }) => (scorer === undefined ? measure : labels.get(scorer))],
      ...fields<Compared>("pairs", "difference"),
      ["low", ({ interval }) => interval?.[0]],
      ["high", ({ interval }) => interval?.[1]],
      ...fields<Compared>("confidence", "verdict", "noInterval"),
    ]);
  }
  const stages = arms.flatMap(({ name, curve }) => curve.map((stage) => ({ arm: name, ...stage })));
  return csv(stages, [...fields<(typeof stages)[number]>("arm", "from", "to", "successRate"), runs]);
}
