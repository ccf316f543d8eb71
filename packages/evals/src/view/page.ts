import type { Grouping } from "../report/groups.js";
import type { ArmReport, ExperimentReport } from "../report/report.js";
import type { TrialReport } from "../report/trials.js";
import { absent, count } from "./format.js";
import { h, type ViewNode } from "./nodes.js";
import { plots } from "./plots.js";
import { type Cell, groupingTable, layOut, places, successText, type Table, trialsByPlace } from "./tables.js";

const runLink = (runId: string, text = runId, more: Record<string, string> = {}): ViewNode =>
  h("a", { href: `#${runId}`, "data-run": runId, ...more }, text);

const contentOf = ({ text, to }: Cell): ViewNode => (to ? h("a", { href: `#${to}` }, text) : text);

const rowOf = ([first, ...rest]: readonly (ViewNode | ViewNode[])[], id?: string): ViewNode =>
  h(
    "tr",
    { id },
    h("th", { scope: "row" }, first),
    rest.map((content) => h("td", {}, content)),
  );

/** A wide table scrolls on its own, so the keyboard must be able to reach it. */
function grid({ title, head }: Pick<Table, "title" | "head">, ...bodies: ViewNode[]): ViewNode {
  const headings = h(
    "thead",
    {},
    h(
      "tr",
      {},
      head.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": title },
    h("table", {}, headings, bodies),
  );
}

function section(table: Table, ...more: ViewNode[]): ViewNode | false {
  const { title, caption, rows } = table;
  const body = h(
    "tbody",
    {},
    rows.map((row) => rowOf(row.map(contentOf))),
  );
  return (
    rows.length > 0 &&
    h("section", {}, h("h2", {}, title), h("p", { class: "caption" }, caption), grid(table, body), more)
  );
}

const fold = (id: string | undefined, title: string, ...content: ViewNode[]): ViewNode =>
  h("details", {}, h("summary", {}, title), h("div", { id }, content));

/** Each stage of the learning curve is a part of the table. */
function runsOf(
  arm: ArmReport,
  { index, table, trials }: { index: number; table: Table; trials: TrialReport[] },
): ViewNode {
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
  return fold(places.arm(index), `${table.title} (${own.length})`, grid(table, ...bodies));
}

function pairs({ cases, arms, trials, repetitions }: ExperimentReport): ViewNode {
  const byKey = new Map(trials.map((trial) => [JSON.stringify([trial.case, trial.arm, trial.repetition]), trial]));
  const mark = (id: string, arm: string, repetition: number): ViewNode => {
    const trial = byKey.get(JSON.stringify([id, arm, repetition]));
    if (!trial) return h("span", { class: "trial" }, absent);
    const [sign, kind] = trial.success === null ? ["?", "open"] : trial.success ? ["✓", "won"] : ["✗", "lost"];
    const words = `${id}, ${arm}, repetition ${repetition}: ${successText(trial)}`;
    return runLink(trial.runId, sign, { class: `trial ${kind}`, title: words, "aria-label": words });
  };
  const rows = cases.map(({ id }) =>
    rowOf([
      id,
      ...arms.map(({ name }) => Array.from({ length: repetitions }, (_, round) => mark(id, name, round + 1))),
    ]),
  );
  const title = "Case by case";
  return h(
    "section",
    { id: places.pairs },
    h("h2", {}, title),
    h("p", { class: "caption" }, "One mark for each repetition. Each leads to its run."),
    grid({ title, head: ["Case", ...arms.map(({ name }) => name)] }, h("tbody", {}, rows)),
  );
}

function remarks({ trials }: ExperimentReport): ViewNode | false {
  const rows = trials.flatMap(({ runId, details }) =>
    details
      .filter(({ detail }) => detail)
      .map(({ scorer, task, value, detail }) =>
        rowOf([
          runLink(runId),
          task ? `${scorer}, on ${task}` : scorer,
          String(value ?? "missing"),
          h("pre", {}, detail),
        ]),
      ),
  );
  const title = "What the scorers said";
  const table = grid({ title, head: ["Run", "Scorer", "Score", "Detail"] }, h("tbody", {}, rows));
  return rows.length > 0 && fold(undefined, `${title} (${rows.length})`, table);
}

function groups(grouping: Grouping, scorers?: ExperimentReport["scorers"]): ViewNode | false {
  const lists = grouping.groups.map(({ arm, values, runs }, index) =>
    fold(
      places.group(index),
      `${[...values, ...(arm ? [arm] : [])].join(", ")}: ${count(runs.length, "run")}`,
      h(
        "ul",
        { class: "run-ids" },
        runs.map((runId) => h("li", {}, runLink(runId))),
      ),
    ),
  );
  return section(groupingTable(grouping, scorers), ...lists);
}

export function groupingView(grouping: Grouping): ViewNode {
  return h("div", { class: "report" }, groups(grouping) || h("p", {}, "No run with an agent task has ended yet."));
}

export function reportView(report: ExperimentReport): ViewNode {
  const { arms, trials, notes, problem, grouping, scorers } = report;
  const layout = layOut(report);
  const list = (kind: string, lines: readonly string[]): ViewNode | false =>
    lines.length > 0 &&
    h(
      "ul",
      { class: kind },
      lines.map((line) => h("li", {}, line)),
    );
  return h(
    "div",
    { class: "report" },
    h("p", { class: "caption" }, layout.summary),
    list("findings", layout.findings),
    list("notes", [...(problem ? [problem.message] : []), ...notes]),
    grouping && groups(grouping, scorers),
    trials.length > 0 && plots(report),
    section(layout.arms),
    section(layout.comparisons),
    section(layout.curve),
    section(layout.settings),
    pairs(report),
    h(
      "section",
      {},
      h("h2", {}, "Runs"),
      arms.map((arm, index) => runsOf(arm, { index, table: layout.runs[index] as Table, trials })),
      remarks(report),
    ),
  );
}
