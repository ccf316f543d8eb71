// The lines that a queue prints as it works, and its summary.

import { listPaths } from "@espalier/trellis-ir";
import type { Budget, RunReport, RunStatus, RunSummary, Spend } from "@espalier/trellis-runtime";
import {
  adviceFor,
  briefSpend,
  compact,
  count,
  dollarsFor,
  latestWordsOf,
  type Standing,
  treeOf,
} from "@espalier/trellis-runtime/projection";
import type { QueueEvent } from "../queue/queue.js";
import { type Item, standingOf } from "../queue/standing.js";
import { causeInBrief, localTime } from "./cause.js";
import { type Colors, first, indent, renderSections, type Section, table } from "./format.js";
import { oneLine } from "./terminal.js";

export const firstLineOf = (words: string): string => oneLine(words.trim().split("\n", 1)[0] ?? "", 60);

/** The first line of a run's request, or of a revision's feedback. */
export const subjectOf = (run: Pick<RunSummary, "input" | "workflow">): string => firstLineOf(latestWordsOf(run));

/** Undefined unless the run waits for a quota to return. */
export function quotaWords(report: RunReport): string | undefined {
  const { cause } = adviceFor(report.run, treeOf(report));
  return cause?.resetsAt ? causeInBrief(cause) : undefined;
}

export function limitWords({ usd, tokens, timeMs }: Budget): string {
  const limits = [
    usd && dollarsFor([usd])(usd),
    tokens && `${compact(tokens)} tokens`,
    timeMs && `${+(timeMs / 60_000).toFixed(2)} minutes`,
  ];
  return limits.filter(Boolean).join(", ");
}

export function eventWords(event: QueueEvent, { onWorkers }: { onWorkers: boolean }): string {
  if (event.type === "budget.spent")
    return `The budget is too low for the ${count(event.waiting, "run")} left in the queue.`;
  const { run } = event.item;
  if (event.type === "run.started") {
    const most = limitWords({ ...event.budget, timeMs: undefined });
    const what = run.workflow === "recheck" ? "the proof for a pull request" : subjectOf(run);
    return `${run.runId} ${onWorkers ? "goes to the workers" : "starts"}${most && `, with up to ${most}`}: ${what}`;
  }
  return event.notBefore
    ? `${run.runId} met a quota, so the queue waits until ${localTime(event.notBefore)}.`
    : `${run.runId} has used up its share of the budget, and waits for more.`;
}

export function settledWords(item: Item): string {
  const [standing, { runId, pull, spend }] = [standingOf(item), item.run];
  const words = { ready: "is ready", person: "waits for you", failed: "failed", waiting: "waits" }[standing.kind];
  const details = "why" in standing ? oneLine(standing.why, 300) : pull?.url;
  const figures = briefSpend(spend);
  return `${runId} ${words}${figures && ` (${figures})`}${details ? `: ${details}` : ""}`;
}

export interface SummaryRow {
  runId: string;
  request: string;
  subject: string;
  /** The quota that holds it back. */
  waitsFor?: string;
  status: RunStatus | "queued";
  standing: Standing;
  spend: Spend;
  /** The address of its pull request. */
  pull?: string;
}

export interface QueueSummary {
  rows: SummaryRow[];
  /** Of the runs and of the proofs for their pull requests. */
  spend: Spend;
  conflicts: { runs: [string, string]; files: string[] }[];
}

function rowLines(rows: readonly SummaryRow[]): string[] {
  const heads = table(
    rows.map(({ runId, subject, standing, spend }) => [
      runId,
      subject,
      (standing.kind === "ready" && standing.level) || "",
      briefSpend(spend),
    ]),
  );
  return rows.flatMap(({ standing, waitsFor, pull }, index) => {
    const command = standing.kind === "person" && standing.needs?.command;
    const details = [
      "why" in standing ? oneLine(standing.why, 500) : waitsFor && oneLine(waitsFor, 500),
      command && oneLine(command, 1000),
      pull && oneLine(pull),
    ];
    return [heads[index] ?? "", ...indent(details.flatMap((line) => line || []))];
  });
}

export function renderSummary({ rows, spend, conflicts }: QueueSummary, colors: Colors): string {
  if (rows.length === 0) return "No request was in the queue.";
  const of = (kind: Standing["kind"]): SummaryRow[] => rows.filter(({ standing }) => standing.kind === kind);
  const groups = [
    ["Ready", of("ready")],
    ["Waiting for you", of("person")],
    ["Failed", of("failed")],
    ["Still in the queue", of("waiting")],
  ] as const;
  const next = [
    of("ready").some(({ pull }) => !pull) && ["espalier diff RUN", "# read a change; apply and pr take it further"],
    of("failed").length > 0 && ["espalier inspect RUN", "# see why one failed"],
    of("waiting").length > 0 && ["espalier queue run", "# go on with the rest"],
  ];
  const pairs = conflicts.map(({ runs, files }) => `${runs.join(" and ")}, in ${oneLine(listPaths(files))}`);
  const sections: Section[] = [
    ...groups.map(([title, group]): Section => [`${title} (${group.length})`, rowLines(group)]),
    ["Results that conflict with each other", first(pairs, 40)],
    ["Spend", [briefSpend(spend) || "no usage reported"]],
    ["Next", table(next.filter((step) => step !== false))],
  ];
  return renderSections(sections, colors).join("\n\n");
}
