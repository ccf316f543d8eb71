import { accessSync, constants, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  type CsvTable,
  type ExperimentReport,
  type Grouping,
  groupingTable,
  groupingToCsv,
  groupingToHtml,
  layOut,
  reportToCsv,
  reportToHtml,
  type Table,
} from "@espalier/evals";
import { CommandError } from "../../command-error.js";
import { type Colors, colorsFor, table } from "../../display/format.js";
import { oneLine, plain, print, printJson, printNote } from "../../display/terminal.js";

export interface ReportFlags {
  by?: string[];
  runs?: boolean;
  json?: boolean;
  csv?: boolean;
  table?: CsvTable;
  html?: string;
}

export const fieldsOf = ({ by = [] }: ReportFlags): string[] => by.flatMap((fields) => fields.split(","));

/** So that a slip in the path shows before the experiment runs, and not after. */
export function requireWritable(file: string | undefined): void {
  if (file === undefined) return;
  if (!/\.html?$/i.test(file)) throw new CommandError(`--html needs a file name that ends in .html, not "${file}".`);
  try {
    const found = statSync(file, { throwIfNoEntry: false });
    if (found?.isDirectory()) throw new Error("It is a folder.");
    accessSync(found ? file : dirname(resolve(file)), constants.W_OK);
  } catch {
    throw new CommandError(
      `Cannot write ${file}. Give --html a file in a folder that exists and that you can write in.`,
    );
  }
}

function tableLines({ title, caption, head, rows }: Table, colors: Colors): string[] {
  if (rows.length === 0) return [];
  const texts = [head, ...rows.map((row) => row.map(({ text }) => text))];
  const [heading = "", ...lines] = table(texts.map((row) => row.map((text) => oneLine(text, 90))));
  return ["", colors.bold(oneLine(title)), ...(caption ? [colors.dim(caption)] : []), colors.dim(heading), ...lines];
}

function groupLines(grouping: Grouping, { runs }: ReportFlags, scorers?: ExperimentReport["scorers"]): string[] {
  const members = grouping.groups.flatMap(({ values, arm, runs: ids }) => [
    "",
    `${oneLine([...values, ...(arm ? [arm] : [])].join(", "))}:`,
    ...ids.map((id) => `  ${id}`),
  ]);
  return [...tableLines(groupingTable(grouping, scorers), colorsFor(process.stdout)), ...(runs ? members : [])];
}

function reportLines(report: ExperimentReport, flags: ReportFlags): string[] {
  const colors = colorsFor(process.stdout);
  const { summary, findings, settings, arms, comparisons, curve, runs } = layOut(report);
  const paragraph = (lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", ...lines.map((line) => oneLine(line, 1000))] : [];
  return [
    colors.bold(`Experiment ${report.id}`),
    summary,
    ...[settings, arms, comparisons, curve, ...(flags.runs ? runs : [])].flatMap((one) => tableLines(one, colors)),
    ...(report.grouping ? groupLines(report.grouping, flags, report.scorers) : []),
    ...paragraph(report.notes.map((note) => `Note: ${note}`)),
    ...paragraph(findings),
    ...(flags.runs
      ? []
      : paragraph([`For the runs behind these figures: espalier experiment report ${report.id} --runs`])),
  ];
}

function show(flags: ReportFlags, as: { json: unknown; html(): string; csv(): string; text(): string[] }): void {
  if (flags.json) printJson(as.json);
  else if (flags.csv || flags.table) process.stdout.write(plain(as.csv()));
  else print(as.text().join("\n").trimStart());
  if (flags.html === undefined) return;
  writeFileSync(flags.html, as.html());
  printNote(`Wrote ${resolve(flags.html)}`);
}

export function showReport(report: ExperimentReport, flags: ReportFlags): void {
  const { grouping, scorers } = report;
  show(flags, {
    json: report,
    html: () => reportToHtml(report),
    csv: () => (grouping ? groupingToCsv(grouping, scorers) : reportToCsv(report, flags.table)),
    text: () => reportLines(report, flags),
  });
  if (report.problem) printNote(`\n${report.problem.message}`);
}

export function showGrouping(grouping: Grouping, flags: ReportFlags): void {
  show(flags, {
    json: grouping,
    html: () => groupingToHtml(grouping),
    csv: () => groupingToCsv(grouping),
    text: () =>
      grouping.groups.length > 0 ? groupLines(grouping, flags) : ["No run with an agent task has ended yet."],
  });
}
