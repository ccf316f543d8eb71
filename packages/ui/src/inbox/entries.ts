// Where each run belongs in the inbox, and what its row says. It groups stopped runs as the queue's summary does.

import { shorten } from "@espalier/trellis-ir";
import type { Projection, RunReport, RunSummary, RunView, StoredEvent } from "@espalier/trellis-runtime";
import {
  adviceFor,
  endOf,
  experimentOf,
  openApprovals,
  openQuestions,
  proofStatus,
  requestWordsOf,
  type Status,
  type StoredOutcome,
  treeOf,
} from "@espalier/trellis-runtime/projection";
import { originOf } from "../origin.js";
import { hasEveryWord } from "../search.js";
import type { Group, InboxRow } from "./wire.js";

type Standing = Status & { group: Group };

/** What is known of every run, shown or not. */
export interface Entry extends Standing {
  summary: RunSummary;
  /** The earlier run whose place it may take, and what that run then is. */
  follows?: { runId: string; words: "revised" | "rechecked" | "forked" };
  /** It belongs to an experiment, or proves another run's change for a pull request. That other run stands for it. */
  isPart: boolean;
  isDiscarded: boolean;
  /** The time of its latest event. */
  updatedAt: number;
}

export type Details = Pick<InboxRow, "asks" | "why" | "resetsAt" | "proof" | "size" | "spend">;

const whyLength = 280;
const followedWords = { fork: "forked", revision: "revised", recheck: "rechecked" } as const;

export function reportFrom(projection: Projection, summary: RunSummary): RunReport {
  projection.reconcile(summary);
  return projection.report();
}

function standingOf(report: RunReport, isApplied: boolean): Standing {
  const { run } = report;
  const { status, queued, worker } = run;
  if (queued) return { group: "queued", tone: "waiting", words: "queued" };
  if (status === "running") {
    const asks = openQuestions(run).length + openApprovals(run).length > 0;
    return { group: asks ? "needs" : "running", tone: "running", words: worker ? `running on ${worker}` : status };
  }
  if (run.discarded) return { group: "done", tone: "stopped", words: "discarded" };
  if (isApplied) return { group: "done", tone: "good", words: "applied" };
  if (run.pull && !run.pullRefusal)
    return { group: "done", tone: "good", words: `pull request #${run.pull.number} opened` };
  const { kind } = endOf(report);
  if (kind === "person")
    return { group: "needs", tone: "doubtful", words: run.error?.code === "blocked" ? "blocked" : status };
  if (kind === "failed") return { group: "failed", tone: status === "failed" ? "bad" : "stopped", words: status };
  return { group: experimentOf(run) ? "done" : "ready", tone: "good", words: status };
}

/** `ending` holds the events from the run's latest end on, if it has stopped there. The report needs no others but the first. */
export function entryOf(summary: RunSummary, report: RunReport, ending: readonly StoredEvent[]): Entry {
  const { runId, launch, discarded, applied, updatedAt } = report.run;
  const standing = standingOf(report, Boolean(applied) || ending.some(({ type }) => type === "run.applied"));
  const isPart = (experimentOf(summary) ?? runId) !== runId || Object(launch).pr?.proofOf !== undefined;
  const origin = originOf(report.run);
  const follows = origin && { runId: origin.runId, words: followedWords[origin.kind] };
  const group = isPart && summary.status !== "running" ? "done" : standing.group;
  return {
    summary,
    ...standing,
    group,
    isPart,
    isDiscarded: Boolean(discarded),
    updatedAt,
    follows: isPart ? undefined : follows,
  };
}

export function damagedEntry(summary: RunSummary): Entry {
  return {
    summary,
    group: "failed",
    tone: "bad",
    words: "cannot be read",
    isPart: false,
    isDiscarded: false,
    updatedAt: Number.POSITIVE_INFINITY,
  };
}

/** A result stays ready beside a fork of it, which is another choice, and when the later run came to nothing. */
function givesWay(earlier: Entry, later: Entry): boolean {
  if (earlier.group === "done" || earlier.summary.status === "running" || later.isDiscarded) return false;
  // It has gone on since, so it may have something new to show.
  if (earlier.updatedAt > later.summary.startedAt) return false;
  return earlier.summary.status !== "succeeded" || (later.follows?.words !== "forked" && later.group !== "failed");
}

/** Moves the runs whose place a later run has taken to those that are done. */
export function withoutReplaced(entries: readonly Entry[]): Entry[] {
  const byId = new Map(entries.map((entry) => [entry.summary.runId, entry]));
  for (const later of entries) {
    const earlier = later.follows && byId.get(later.follows.runId);
    if (later.follows && earlier && givesWay(earlier, later))
      byId.set(later.follows.runId, { ...earlier, group: "done", tone: "stopped", words: later.follows.words });
  }
  return [...byId.values()];
}

function valuesIn(input: unknown): string[] {
  if (typeof input === "object") return Object.values(input ?? {}).flatMap(valuesIn);
  return typeof input === "string" || typeof input === "number" ? [String(input)] : [];
}

const hasRequest = ({ input }: RunSummary): boolean =>
  typeof Object(input).prompt === "string" && /\S/.test(Object(input).prompt);

/** A run that takes no request is known by its workflow and the values of its input. */
export function subjectOf(run: RunSummary): string {
  if (hasRequest(run)) {
    const { request, feedback } = requestWordsOf(run);
    // The feedback comes last, where it tells two revisions of one request apart.
    return feedback.length > 0 ? `Revision: ${request}\n${feedback.at(-1)}` : request;
  }
  const values = experimentOf(run) ? "" : valuesIn(run.input).join(", ");
  return values ? `${run.workflow}: ${values}` : run.workflow;
}

/**
 * Each word must be in the request as it was typed, or else name the run, its workflow or how it stands. A few
 * letters would be in many ids, and nearly every run is a Solve, so those find nothing.
 */
export function matches({ summary, words }: Entry, query: string): boolean {
  const { runId, workflow, status, queued } = summary;
  const { request, feedback } = requestWordsOf(summary);
  const text = [hasRequest(summary) ? request : subjectOf(summary), ...feedback].join("\n");
  const names = [runId, !queued && status, workflow !== "solve" && workflow, ...words.split(" ")];
  const namesRun = (word: string): boolean =>
    names.some((name) => name && name.toLowerCase() === word) || (word.length > 3 && hasEveryWord([runId], word));
  const rest = query
    .toLowerCase()
    .split(/\s+/)
    .filter((word) => !namesRun(word));
  return hasEveryWord([text], rest.join(" "));
}

function sizeOf({ run: { files, status } }: RunReport): Details["size"] {
  if (!files?.length || status === "running") return undefined;
  const sum = (name: "added" | "removed"): number => files.reduce((total, file) => total + file[name], 0);
  return { files: files.length, added: sum("added"), removed: sum("removed") };
}

const proofIn = (outcome: StoredOutcome | null | undefined): Details["proof"] =>
  outcome?.proof && proofStatus(outcome.proof);

function askedBy(run: RunView, outcome: StoredOutcome | undefined): string | undefined {
  const question = openQuestions(run).at(-1)?.text;
  if (run.error?.code === "blocked") return question ?? outcome?.needs;
  if (run.error?.code === "approval_needed") return openApprovals(run)[0]?.message;
  return run.status === "running" && !run.queued ? (openApprovals(run)[0]?.message ?? question) : undefined;
}

/** From a report of all the run's events. */
export function detailsOf(report: RunReport): Details {
  const [{ run }, tree] = [report, treeOf(report)];
  const { cause } = adviceFor(run, tree);
  const outcome = tree.outcomes[0]?.outcome;
  const asks = askedBy(run, outcome);
  // The group says as much of a run that only waits its turn.
  const why = asks || (run.queued && run.queue?.open) ? undefined : (run.pullRefusal ?? cause?.message);
  return {
    asks: asks && shorten(asks, whyLength),
    why: why && shorten(why, whyLength),
    resetsAt: cause?.resetsAt,
    // Where nothing was changed, a failed proof tells nothing.
    proof: run.head || run.status === "succeeded" ? proofIn(outcome) : undefined,
    size: sizeOf(report),
    spend: run.spend,
  };
}

/** The output of a built-in workflow that succeeded is its outcome, so its end tells all. Undefined for other runs. */
export function detailsOfEnd(report: RunReport, { spend }: RunSummary): Details | undefined {
  const { status, launch, output, pullRefusal } = report.run;
  if (status !== "succeeded" || pullRefusal || !["solve", "trellis", "recheck"].includes(Object(launch).kind))
    return undefined;
  return { proof: proofIn(output as StoredOutcome | null), size: sizeOf(report), spend };
}
