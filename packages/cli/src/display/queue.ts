// The lines that a queue prints as it works, and its summary.

import { listPaths } from "@espalier/trellis-ir";
import type { Budget, RunStatus, Spend } from "@espalier/trellis-runtime";
import { briefSpend, compact, count, dollars } from "@espalier/trellis-runtime/projection";
import type { QueueEvent } from "../queue/queue.js";
import { type Item, requestOf, type Standing, standingOf } from "../queue/standing.js";
import { type Colors, first, indent, renderSections, type Section, table } from "./format.js";
import { oneLine } from "./terminal.js";

/** The first line of a request. */
export const subjectOf = (request: string): string => oneLine(request.trim().split("\n", 1)[0] ?? "", 60);

export function limitWords({ usd, tokens, timeMs }: Budget): string {
  const limits = [
    usd && dollars(usd),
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
    const what = run.workflow === "recheck" ? "the proof for a pull request" : subjectOf(requestOf(run));
    return `${run.runId} ${onWorkers ? "goes to the workers" : "starts"}${most && `, with up to ${most}`}: ${what}`;
  }
  return event.notBefore
    ? `${run.runId} met a quota, so the queue waits until ${new Date(event.notBefore).toString()}.`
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
    rows.map(({ runId, request, standing, spend }) => [
      runId,
      subjectOf(request),
      (standing.kind === "ready" && standing.level) || "",
      briefSpend(spend),
    ]),
  );
  return rows.flatMap(({ runId, standing, pull }, index) => {
    const needs = standing.kind === "person" && standing.needs;
    const how = needs && (needs.question ? `answer ${runId} ${needs.question}` : `revise ${runId}`);
    const details = [
      "why" in standing && oneLine(standing.why, 500),
      how && `espalier ${how} "..."`,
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
