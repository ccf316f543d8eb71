// A report as a tree of elements in the hast format, which becomes the HTML file or the UI's page. A string is always
// text. A link's `href` is a place in the page, and its `data-run` names the run that the UI opens instead. The UI also
// offers to save a heading's `data-table`, and remembers by its `data-fold` which list is open.

import { count } from "@espalier/trellis-runtime/projection";
import type { Element } from "hast";
import { type Child, h } from "hastscript";
import type { CsvTable } from "../report/csv.js";
import type { Grouping } from "../report/groups.js";
import type { ArmReport, ExperimentReport } from "../report/report.js";
import type { TrialReport } from "../report/trials.js";
import { absent } from "./format.js";
import { plots } from "./plots.js";
import { type Cell, groupingTable, layOut, places, successText, type Table, trialsByPlace } from "./tables.js";

type Saved = CsvTable | "groups" | "compared";

const each = (tag: string, contents: readonly Child[], properties: Record<string, string> = {}): Element[] =>
  contents.map((content) => h(tag, properties, content));

const runLink = (runId: string, text = runId, more: Record<string, string> = {}): Element =>
  h("a", { href: `#${runId}`, "data-run": runId, ...more }, text);

const contentOf = ({ text, to }: Cell): Child => (to ? h("a", { href: `#${to}` }, text) : text);

const rowOf = ([first, ...rest]: readonly Child[], id?: string): Element =>
  h("tr", { id }, h("th", { scope: "row" }, first), each("td", rest));

/** A wide table scrolls on its own, so the keyboard must be able to reach it. */
function grid({ title, head }: Pick<Table, "title" | "head">, ...bodies: Element[]): Element {
  const headings = h("thead", h("tr", each("th", head, { scope: "col" })));
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": title }, h("table", headings, bodies));
}

/** `saved` names the table of CSV that holds the same. */
const heading = (title: string, saved?: Saved): Element => h("h2", { "data-table": saved }, title);

function section(table: Table, saved?: Saved, ...more: Element[]): Element | undefined {
  if (table.rows.length === 0) return undefined;
  const rows = table.rows.map((row) => rowOf(row.map(contentOf)));
  return h("section", heading(table.title, saved), h("p.caption", table.caption), grid(table, h("tbody", rows)), more);
}

/** Its `name` stays the same while the report grows, which its title and its place may not. */
const fold = ({ id, name, title }: { id?: string; name: string; title: string }, content: Element): Element =>
  h("details", { "data-fold": name }, h("summary", title), h("div", { id }, content));

/** Each stage of the learning curve is a part of the table. */
function runsOf(
  arm: ArmReport,
  { index, table, trials }: { index: number; table: Table; trials: TrialReport[] },
): Element {
  const own = trialsByPlace(arm, trials);
  const rows = own.map(({ runId }, row) =>
    rowOf([...(table.rows[row] ?? []).slice(0, -1).map(contentOf), runLink(runId)], runId),
  );
  const bodies = arm.curve.map(({ from, to }, stage) =>
    h(
      "tbody",
      { id: places.stage(index, stage) },
      rows.filter((_, row) => (own[row]?.position ?? 0) >= from && (own[row]?.position ?? 0) <= to),
    ),
  );
  return fold(
    { id: places.arm(index), name: table.title, title: `${table.title} (${own.length})` },
    grid(table, ...bodies),
  );
}

function pairs({ cases, arms, trials, repetitions }: ExperimentReport): Element {
  const byKey = new Map(trials.map((trial) => [JSON.stringify([trial.case, trial.arm, trial.repetition]), trial]));
  const mark = (id: string, arm: string, repetition: number): Element => {
    const trial = byKey.get(JSON.stringify([id, arm, repetition]));
    if (!trial) return h("span.trial", absent);
    const [sign, kind] = trial.success === null ? ["?", "open"] : trial.success ? ["✓", "won"] : ["✗", "lost"];
    const words = `${id}, ${arm}, repetition ${repetition}: ${successText(trial)}`;
    return runLink(trial.runId, sign, { class: `trial ${kind}`, title: words, "aria-label": words });
  };
  const rows = cases.map(({ id }) =>
    rowOf([
      id,
      ...arms.map(({ name }) => Array.from({ length: repetitions }, (_, index) => mark(id, name, index + 1))),
    ]),
  );
  const title = "Case by case";
  return h("section", { id: places.pairs }, [
    h("h2", title),
    h("p.caption", "One mark for each repetition. Each leads to its run."),
    grid({ title, head: ["Case", ...arms.map(({ name }) => name)] }, h("tbody", rows)),
  ]);
}

function remarks({ trials }: ExperimentReport): Element | undefined {
  const rows = trials.flatMap(({ runId, details }) =>
    details
      .filter(({ detail }) => detail)
      .map(({ scorer, task, value, detail }) =>
        rowOf([runLink(runId), task ? `${scorer}, on ${task}` : scorer, String(value ?? "missing"), h("pre", detail)]),
      ),
  );
  if (rows.length === 0) return undefined;
  const title = "What the scorers said";
  const table = grid({ title, head: ["Run", "Scorer", "Score", "Detail"] }, h("tbody", rows));
  return fold({ name: title, title: `${title} (${rows.length})` }, table);
}

function groups(grouping: Grouping, table = groupingTable(grouping)): Element | undefined {
  const lists = grouping.groups.map(({ arm, values, runs }, index) => {
    const group = [...values, ...(arm ? [arm] : [])].join(", ");
    const title = `${group}: ${count(runs.length, "run")}`;
    const links = runs.map((runId) => runLink(runId));
    return fold(
      { id: places.group(index), name: `${grouping.by}: ${group}`, title },
      h("ul.run-ids", each("li", links)),
    );
  });
  return section(table, "groups", ...lists);
}

export function groupingView(grouping: Grouping): Element {
  return h("div.report", groups(grouping) ?? h("p", "No run outside an experiment has called an agent yet."));
}

export function reportView(report: ExperimentReport): Element {
  const { arms, trials, notes, problem, grouping } = report;
  const layout = layOut(report);
  const list = (kind: string, lines: readonly string[]): Element | undefined =>
    lines.length > 0 ? h("ul", { class: kind }, each("li", lines)) : undefined;
  const runs = arms.map((arm, index) => runsOf(arm, { index, table: layout.runs[index] as Table, trials }));
  return h("div.report", [
    h("p.caption", layout.summary),
    list("findings", [...(layout.cheapest ? [layout.cheapest] : []), ...layout.findings]),
    list("notes", [...(problem ? [problem.message] : []), ...notes]),
    layout.compared && section(layout.compared, "compared"),
    grouping && groups(grouping, layout.groups),
    trials.length > 0 ? plots(report) : undefined,
    ...(["arms", "comparisons", "curve"] as const).map((table) => section(layout[table], table)),
    section(layout.settings),
    pairs(report),
    h("section", heading("Runs", "trials"), runs, remarks(report)),
  ]);
}
