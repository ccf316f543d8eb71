// The message of a commit that holds agents' work.

import type { Proof } from "@espalier/proof";

const SUBJECT_LENGTH = 72;
const REQUEST_LENGTH = 8000;
/** A forge acts on these when the commit is pushed, so only the user may write them. */
const ACTS_ON_PUSH =
  /\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+\S*(#|\/issues\/|GH-)\d+|\[(skip \w+|\w+ skip|no ci)\]/gi;

/** The text of an issue is its reporter's and not the user's, and the issue keeps it. */
const ISSUE_TEXT = /\n\n<issue_text\b[\s\S]*?\n<\/issue_text>/;

const printable = (text: string): string =>
  text.replace(/\r\n?/g, "\n").replace(/(?![\n\t])[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu, "");

function firstLine(text: string): string {
  const line = (printable(text).trim().split("\n", 1)[0] ?? "").replace(/^#+\s+/, "").replace(/\s+/g, " ");
  const characters = [...line.slice(0, 4 * SUBJECT_LENGTH)];
  if (characters.length <= SUBJECT_LENGTH) return line;
  return `${characters
    .slice(0, SUBJECT_LENGTH - 1)
    .join("")
    .replace(/(?<=.{40}) \S*$/, "")}…`;
}

function subjectOf({ title = "", goal = "", request }: Words): string {
  const allowed = new Set(request.toLowerCase().match(ACTS_ON_PUSH));
  const isOwn = (text: string): boolean =>
    (text.match(ACTS_ON_PUSH) ?? []).every((words) => allowed.has(words.toLowerCase()));
  return [title, goal].map(firstLine).find((line) => line !== "" && isOwn(line)) ?? firstLine(request);
}

function proofLines({ level, fixed, review, reasons }: Proof, checks: readonly string[]): string {
  return [
    `Proof: ${reasons.length > 0 ? "none; this change is not proven" : level}`,
    fixed.length > 0 && `Tests from failing to passing: ${fixed.length}`,
    ...checks.map((check) => `Check: ${firstLine(check)}`),
    review && `Review: ${review.passed ? "passed" : "failed"} by ${firstLine(review.agent)}`,
  ]
    .filter(Boolean)
    .join("\n");
}

interface Words {
  /** The agent's own subject for the change. */
  title?: string;
  /** What the agent was asked, which stands in for a missing title. */
  goal?: string;
  /** The user's own words. */
  request: string;
}

/** `ending` says who made the change, or how it was proven. */
export function commitMessage(words: Words, ending: string | { proof: Proof; checks: readonly string[] }): string {
  const request = printable(words.request).replace(ISSUE_TEXT, "").trim();
  const subject = subjectOf({ ...words, request });
  const half = REQUEST_LENGTH / 2;
  const shown = request.length > REQUEST_LENGTH ? `${request.slice(0, half)}\n[…]\n${request.slice(-half)}` : request;
  const last = typeof ending === "string" ? ending : proofLines(ending.proof, ending.checks);
  return [subject, shown !== subject && shown, last].filter(Boolean).join("\n\n");
}
