import type { CheckSummary, Proof } from "@espalier/proof";
import { type CheckRound, roundWords } from "@espalier/trellis-runtime/projection";
import { oneLine } from "./terminal.js";

const mostNames = 3;

function failingNames({ tests, failures = [] }: CheckSummary): string {
  const names = failures.slice(0, mostNames).map(({ name }) => oneLine(name, 120));
  const more = (tests?.failed ?? 0) - names.length;
  return names.length === 0 ? "" : `: ${names.join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** Such as `fails on the result: sum.test.js > adds`. */
export function checkWords(check: CheckSummary, round: CheckRound): string {
  const ended = check.passed ? "passes" : check.exitCode === null ? "does not finish" : "fails";
  return `${ended} ${roundWords(round)}${failingNames(check)}`;
}

/** The level, and the first reason against the change. */
export function proofWords({ level, reasons }: Proof): string {
  return [level, ...reasons.slice(0, 1)].join(": ");
}
