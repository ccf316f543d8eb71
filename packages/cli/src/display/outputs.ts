// The runtime's own tasks have outputs of known types. Trusted metadata says which task is which.

import type { NodeOutcome, Reading } from "@espalier/trellis-ir";
import type { CheckRound, TaskView, TrellisOutcome } from "@espalier/trellis-runtime";

function outputIn<Output>(phase: string): (task: TaskView) => Output | undefined {
  return ({ descriptor: { meta }, output }) =>
    meta.trellis?.phase === phase && !meta.trellis.merge && output ? (output as Output) : undefined;
}

export const readingOf = outputIn<Reading>("validation");
export const settlementOf = outputIn<NodeOutcome>("settlement");
export const checkRoundOf = outputIn<CheckRound>("check");
export const finalOutcomeOf = outputIn<TrellisOutcome>("final");

export const checkedOn: Record<CheckRound["on"], string> = {
  baseline: "before the work",
  result: "on the result",
  original_tests: "with the original tests",
};

/** Such as `complete, verdict fail`, or `merge_conflict`. */
export function outcomeWords({
  status,
  code,
  verdict,
}: Pick<NodeOutcome | TrellisOutcome, "status" | "code" | "verdict">): string {
  return code ?? (verdict ? `${status}, verdict ${verdict}` : status);
}

export function problemCodes(reading: Extract<Reading, { ok: false }>): string {
  return [...new Set(reading.diagnostics.map((diagnostic) => diagnostic.code))].join(", ");
}
