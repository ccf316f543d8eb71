// The part of a report that tells how one Trellis or proof ended. It leads with the evidence, and ends with the agents' words.

import type { CheckSummary, Proof } from "@espalier/proof";
import {
  approvalWords,
  proofMeaning,
  type StoredOutcome,
  summarizeReview,
  type TestList,
  testCounts,
  testListsOf,
} from "@espalier/trellis-runtime/projection";
import { bullets, first, prose, type Section, table } from "./format.js";
import { oneLine } from "./terminal.js";

const mostTests = 10;
const mostMessageLines = 6;
const mostOutputLines = 12;

/** The bar keeps a line of foreign text from passing for one of ours. */
const quoted = (lines: string[]): string[] => lines.map((line) => `  | ${line.slice(0, 200)}`);

function testLines(tests: TestList["tests"], total = tests.length): string[] {
  const shown = tests.slice(0, mostTests);
  const lines = shown.flatMap(({ name, message = "" }) => [
    `- ${oneLine(name, 300)}`,
    ...quoted(
      prose(message)
        .filter((line) => line.trim() !== "")
        .slice(0, mostMessageLines),
    ),
  ]);
  return total > shown.length ? [...lines, `and ${total - shown.length} more`] : lines;
}

/** A failing check that names no tests stands in the proof's lists under its command. The section on checks shows it. */
function testSections({ proof, checks }: StoredOutcome): Section[] {
  const failing = new Set(checks.filter(({ passed }) => !passed).map(({ command }) => command));
  return (proof ? testListsOf(proof) : []).map(({ title, tests }) => [
    title,
    testLines(tests.filter(({ name }) => !failing.has(name))),
  ]);
}

/** What a failing check has to add to the proof's lists: its other failed tests, or its output if it names none. */
function failureLines({ passed, failures = [], tests, output }: CheckSummary, listed: Set<string>): string[] {
  if (passed) return [];
  if (failures.length === 0) return output.trim() ? quoted(prose(output).slice(-mostOutputLines)) : [];
  const others = failures.filter(({ name }) => !listed.has(name));
  return testLines(others, others.length === failures.length ? tests?.failed : undefined).map((line) => `  ${line}`);
}

function checkLines({ proof, checks, baseline, withOriginalTests = [] }: StoredOutcome): string[] {
  const listed = new Set(proof && [...proof.broken, ...proof.stillFailing, ...proof.flaky]);
  const word = ({ passed }: CheckSummary): string => (passed ? "passed" : "failed");
  return checks.flatMap((check) => {
    const [before, original] = [baseline, withOriginalTests].map((round) =>
      round.find(({ command }) => command === check.command),
    );
    const details = [
      before && `${word(before)} before the work`,
      original && `${word(original)} with the original tests`,
    ].filter(Boolean);
    const cells = [
      word(check),
      oneLine(check.command),
      details.length > 0 && `(${details.join("; ")})`,
      testCounts(check),
    ];
    return [cells.filter(Boolean).join("  "), ...failureLines(check, listed)];
  });
}

function testChangeLines({ testChanges, proof }: StoredOutcome): string[] {
  const files = table(
    testChanges.map((change) => [change.status, oneLine(change.path), oneLine(approvalWords(change))]),
  );
  return [...first(files, 20), ...testLines((proof?.edited ?? []).map((name) => ({ name })))];
}

function reviewLines({ review, level }: Proof, { reasons, summary: ofOutcome }: StoredOutcome): string[] {
  if (!review) return level === "demonstrated" ? ["None took place."] : [];
  const { headline, caveats, findings } = summarizeReview(review);
  const isNew = (text: string): boolean =>
    text !== ofOutcome && !reasons.some((reason) => reason.endsWith(`: ${text}`));
  const summary = !review.passed && isNew(review.summary) ? [oneLine(review.summary, 600)] : [];
  return [oneLine(headline), ...caveats, ...summary, ...bullets(findings.filter(isNew))];
}

function sincePreviousLines({ sincePrevious }: StoredOutcome): string[] {
  if (!sincePrevious) return [];
  const lines = Object.entries(sincePrevious).flatMap(([list, names]) =>
    testLines(names.map((name) => ({ name: `${list}: ${name}` }))),
  );
  return lines.length > 0 ? lines : ["No test was fixed, broken or lost."];
}

function criteriaLines({ acceptance = [] }: StoredOutcome): string[] {
  return table(acceptance.map(({ status, id, evidence }) => [status, oneLine(id), oneLine(evidence.join("; "), 160)]));
}

export function outcomeSections(outcome: StoredOutcome): Section[] {
  const { proof, reasons, summary, code, result, verdict } = outcome;
  const meaning = proofMeaning(outcome);
  const isReviewers = (finding: string): boolean => proof?.review?.findings.includes(finding) === true;
  return [
    [proof ? `Proof: ${proof.level}` : "Proof", meaning ? [meaning] : []],
    ["Why not complete", bullets(reasons)],
    ...testSections(outcome),
    ["Against the previous result", sincePreviousLines(outcome)],
    ["Checks", checkLines(outcome)],
    ["Tests and check scripts changed", testChangeLines(outcome)],
    ["Notes on the proof", bullets(proof?.notes)],
    ["Review", proof ? reviewLines(proof, outcome) : []],
    ["Summary", code || !summary.trim() || reasons.includes(summary) ? [] : prose(summary)],
    ["Result", result === undefined ? [] : prose(JSON.stringify(result, null, 2))],
    ["Criteria", criteriaLines(outcome)],
    ["Verdict", verdict ? [verdict] : []],
    ["Findings", bullets(outcome.findings?.filter((finding) => !isReviewers(finding)))],
    ["Risks", bullets(outcome.risks)],
  ];
}
