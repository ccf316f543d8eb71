// The title and the body of a pull request.

import type { RunReport, Spend } from "@espalier/trellis-runtime";
import { recordOf } from "@espalier/trellis-runtime/internal";
import {
  approvalWords,
  briefSpend,
  proofMeaning,
  type StoredOutcome,
  summarizeReview,
  testCounts,
  testListsOf,
  treeOf,
} from "@espalier/trellis-runtime/projection";
import { fit, inert, inertCell } from "../forge/text.js";
import { withoutFence } from "./issue-request.js";

const mostTestsOfAList = 25;

export const outcomeOf = (report: RunReport): StoredOutcome | undefined => treeOf(report).outcomes.at(-1)?.outcome;

/** A run without checks can succeed too, on its agents' word, and so can a workflow that asks for no proof. */
export const isProven = (report: RunReport): boolean =>
  report.run.status === "succeeded" && ["demonstrated", "reviewed"].includes(outcomeOf(report)?.proof?.level ?? "");

export const quoted = (text: string): string => inert(text.trim()).trim().replace(/^/gm, "> ");
const listed = (items: readonly string[]): string => items.map((item) => `- ${inertCell(item)}`).join("\n");

function tableOf(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  return rows.length > 0
    ? [head, head.map(() => "---"), ...rows.map((row) => row.map(inertCell))].map(line).join("\n")
    : "";
}

function proofSections(outcome: StoredOutcome): string[] {
  const { proof, baseline, checks, testChanges, reasons } = outcome;
  const resultOf = (check: StoredOutcome["checks"][number] | undefined): string =>
    check ? [check.passed ? "passes" : "fails", testCounts(check)].filter(Boolean).join(": ") : "not run";
  const before = (command: string) => baseline.find((check) => check.command === command);
  const tests = (proof ? testListsOf(proof) : []).flatMap(({ title, tests: all }) => [
    ...all.slice(0, mostTestsOfAList).map(({ name }) => [name, title]),
    ...(all.length > mostTestsOfAList ? [[`and ${all.length - mostTestsOfAList} more`, title]] : []),
  ]);
  return [
    proofMeaning(outcome) ?? "",
    listed(reasons),
    tableOf(
      ["Check", "Before", "After"],
      checks.map((check) => [check.command, resultOf(before(check.command)), resultOf(check)]),
    ),
    tableOf(["Test", "Result"], tests),
    tableOf(
      ["Existing test or check script", "Change"],
      testChanges.map((change) => [change.path, `${change.status}, ${approvalWords(change)}`]),
    ),
    listed(proof?.notes ?? []),
  ];
}

function reviewSections({ proof }: StoredOutcome): string[] {
  if (!proof?.review) return ["None took place."];
  const { headline, caveats, findings } = summarizeReview(proof.review);
  return [
    [`A model reviewed the change: ${inertCell(headline)}.`, ...caveats].join(" "),
    quoted(proof.review.summary),
    listed(findings),
  ];
}

export interface PullFacts {
  /** The run that made the change, and the one whose proof is shown. */
  change: RunReport;
  proof: RunReport;
  /** Whether that proof holds, and is of the very commit. */
  proven: boolean;
  commit: string;
  issue?: number;
  /** Of all the runs that the pull request rests on. */
  spend: Spend;
  watched: boolean;
}

export function pullBody({ change, proof, proven, commit, issue, spend, watched }: PullFacts, max: number): string {
  const [summary, outcome] = [outcomeOf(change)?.summary, outcomeOf(proof)];
  const { runId } = proof.run;
  const sections = [
    !proven && "**This change is not proven.**",
    issue !== undefined && `${proven ? "Closes" : "For"} #${issue}`,
    summary && inert(summary),
    "## Request",
    quoted(withoutFence(recordOf(change).prompt ?? `The workflow ${change.run.workflow}`)),
    `## Proof: ${proven ? outcome?.proof?.level : proof.run.status === "succeeded" ? "none" : "failed"}`,
    proven && `The proof was made on ${commit}.`,
    ...(outcome ? [...proofSections(outcome), "## Review", ...reviewSections(outcome)] : []),
    "## Cost",
    briefSpend(spend) || "No usage was reported.",
    "---",
    `Made by Espalier. \`espalier inspect ${runId}\` shows the whole record.${watched ? " To have it changed, submit a review with comments, or write a comment that starts with `/revise`. That needs write access." : ""}`,
  ];
  return fit(
    sections.map((section) => section || ""),
    max,
  );
}
