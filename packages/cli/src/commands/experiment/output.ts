import { accessSync, constants, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import {
  askedTableToCsv,
  type CsvTable,
  type ExperimentReport,
  type Forecast,
  type GroupField,
  type Grouping,
  groupFieldsOf,
  groupingTable,
  groupingToCsv,
  groupingToHtml,
  layOut,
  layOutForecast,
  type ReportOptions,
  reportToCsv,
  reportToHtml,
  type Table,
} from "@espalier/evals";
import { CommandError } from "../../command-error.js";
import { type Colors, colorsFor, table } from "../../display/format.js";
import { limitWords } from "../../display/queue.js";
import { oneLine, plain, print, printJson, printNote } from "../../display/terminal.js";

export interface ReportFlags {
  by?: string[];
  compare?: string[];
  runs?: boolean;
  json?: boolean;
  csv?: boolean;
  table?: CsvTable;
  html?: string;
}

/** With the names of the `arms`, a slip in one shows before the experiment runs. */
export function reportOptionsOf(
  { by = [], compare }: ReportFlags,
  arms?: readonly string[],
): ReportOptions & { by: GroupField[] } {
  const fields = groupFieldsOf(by.flatMap((names) => names.split(",")));
  if (!compare) return { by: fields };
  const [arm, against] = compare;
  if (arm === undefined || against === undefined || compare.length > 2 || arm === against)
    throw new CommandError(
      '--compare takes two arms, as in: --compare rivals "recall only". An experiment\'s name or file goes before it.',
    );
  const unknown = arms && compare.find((name) => !arms.includes(name));
  if (typeof unknown === "string")
    throw new CommandError(`--compare names "${unknown}", and the arms are: ${arms?.join(", ")}.`);
  return { by: fields, compare: [arm, against] };
}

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

function groupLines(grouping: Grouping, { runs }: ReportFlags, grouped = groupingTable(grouping)): string[] {
  const members = grouping.groups.flatMap(({ values, arm, runs: ids }) => [
    "",
    `${oneLine([...values, ...(arm ? [arm] : [])].join(", "))}:`,
    ...ids.map((id) => `  ${id}`),
  ]);
  return [...tableLines(grouped, colorsFor(process.stdout)), ...(runs ? members : [])];
}

function reportLines(report: ExperimentReport, flags: ReportFlags): string[] {
  const colors = colorsFor(process.stdout);
  const { summary, cheapest, findings, settings, arms, comparisons, compared, curve, groups, runs } = layOut(report);
  const paragraph = (lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", ...lines.map((line) => oneLine(line, 1000))] : [];
  return [
    colors.bold(`Experiment ${report.id}`),
    summary,
    ...[settings, arms, compared ?? comparisons, curve, ...(flags.runs ? runs : [])].flatMap((one) =>
      tableLines(one, colors),
    ),
    ...(report.grouping ? groupLines(report.grouping, flags, groups) : []),
    ...paragraph(report.notes.map((note) => `Note: ${note}`)),
    ...paragraph(findings),
    ...paragraph(cheapest ? [cheapest] : []),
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
  show(flags, {
    json: report,
    html: () => reportToHtml(report),
    csv: () => (flags.table ? reportToCsv(report, flags.table) : askedTableToCsv(report)),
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
      grouping.groups.length > 0
        ? groupLines(grouping, flags)
        : ["No run outside an experiment has called an agent yet."],
  });
}

export function forecastText(forecast: Forecast, stream: NodeJS.WriteStream): string {
  const colors = colorsFor(stream);
  const { summary, arms, paragraphs } = layOutForecast(forecast);
  const limits = limitWords(forecast.trialBudget);
  return [
    colors.bold(`Forecast of the experiment ${forecast.name}`),
    limits ? `${summary} Each may use ${limits}.` : summary,
    ...tableLines(arms, colors),
    ...paragraphs.flatMap((text) => ["", text]),
  ].join("\n");
}

export function showForecast(forecast: Forecast, { json }: ReportFlags): void {
  if (json) printJson(forecast);
  else print(forecastText(forecast, process.stdout));
}
