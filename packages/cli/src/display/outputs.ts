import type { NodeOutcome, Reading } from "@espalier/trellis-ir";
import type { CheckRound, TrellisOutcome } from "@espalier/trellis-runtime";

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
