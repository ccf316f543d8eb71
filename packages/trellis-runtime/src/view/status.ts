// How each part of a run stands, in the words that the command and the page share.

import type { CheckSummary, Proof } from "@espalier/proof";
import type { Reading, Settlement } from "@espalier/trellis-ir";
import type { CheckRound, ReviewAnswer, StoredOutcome } from "../journal/outputs.js";
import type { Approval } from "../journal/steering.js";
import { count } from "./format.js";
import type { TaskView } from "./projection.js";

export type Tone = "waiting" | "running" | "good" | "doubtful" | "bad" | "stopped";

/** `words` can hold text from a model or a repository. */
export interface Status {
  tone: Tone;
  words: string;
}

export function taskStatus({ status, progress, error, cached, inherited }: TaskView): Status {
  if (status === "running") return { tone: "running", words: progress ?? "running" };
  if (status === "waiting") return { tone: "running", words: `will retry: ${error?.message}` };
  if (status === "failed") return { tone: "bad", words: error ? `failed: ${error.message}` : "failed" };
  if (status !== "succeeded") return { tone: "stopped", words: status };
  return { tone: "good", words: cached ? "from the cache" : inherited ? "from the original run" : "done" };
}

/** Such as `complete, verdict fail`, or `merge_conflict`. */
export function outcomeStatus({
  status,
  code,
  verdict,
}: Pick<Settlement | StoredOutcome, "status" | "code" | "verdict">): Status {
  const words = code ?? (verdict ? `${status}, verdict ${verdict}` : status);
  if (status === "complete") return { tone: (verdict ?? "pass") === "pass" ? "good" : "doubtful", words };
  return { tone: status === "skipped" ? "stopped" : status === "blocked" ? "doubtful" : "bad", words };
}

export function rejectionWords({ diagnostics }: Extract<Reading, { ok: false }>): string {
  return `rejected, not run: ${[...new Set(diagnostics.map(({ code }) => code))].join(", ")}`;
}

/** `overtaken` says that the author had a later turn. */
export function turnStatus(turn: {
  call: TaskView;
  reading?: Reading;
  approval?: Approval;
  overtaken: boolean;
}): Status {
  const { call, reading, approval, overtaken } = turn;
  if (!reading) return call.status === "succeeded" ? { tone: "waiting", words: "not yet validated" } : taskStatus(call);
  if (!reading.ok) return { tone: "bad", words: rejectionWords(reading) };
  const { tag } = reading.reply.outcome;
  if (tag === "complete" && overtaken) return { tone: "doubtful", words: "replied complete, sent back" };
  if (tag !== "subworkflow") return { tone: tag === "blocked" ? "doubtful" : "good", words: `replied ${tag}` };
  if (!approval) return { tone: "good", words: "program accepted" };
  if (!approval.decision) return { tone: "doubtful", words: "program awaits approval" };
  if (approval.decision.approved) return { tone: "good", words: "program approved" };
  return { tone: "bad", words: "turned down, not run" };
}

const checkedOn: Record<CheckRound["on"], string> = {
  baseline: "before the work",
  result: "on the result",
  original_tests: "with the original tests",
  new_tests: "with the new tests on the old code",
  rival_tests: "with the tests of",
};

/** Which files a round of checks ran on, such as `on the result (second run)`. */
export function roundWords({ on, testsOf, rerun, reused }: CheckRound): string {
  return `${checkedOn[on]}${testsOf ? ` ${testsOf}` : ""}${rerun ? " (second run)" : ""}${reused ? " (reused)" : ""}`;
}

/** New tests are meant to fail on the old code. Only a failure on the result is certain to count against the work. */
export function checkTone(on: CheckRound["on"], passed: boolean): Tone {
  if (on === "new_tests") return passed ? "doubtful" : "good";
  return passed ? "good" : on === "result" ? "bad" : "doubtful";
}

export function roundStatus({ on, checks }: CheckRound): Status {
  const passed = checks.filter((check) => check.passed).length;
  const tone = checkTone(on, passed === checks.length);
  if (on === "new_tests" && passed < checks.length)
    return { tone, words: `${checks.length - passed} of ${checks.length} failed, as expected` };
  return { tone, words: `${passed} of ${checks.length} passed` };
}

/** Such as `12 tests passed, 1 failed`. Empty when the check's exit code stands for one test. */
export function testCounts({ tests }: CheckSummary): string {
  if (!tests) return "";
  const { passed, failed, skipped } = tests;
  return [`${count(passed, "test")} passed`, failed > 0 && `${failed} failed`, skipped > 0 && `${skipped} skipped`]
    .filter(Boolean)
    .join(", ");
}

/** A verdict of `pass` beside a failed criterion does not pass the change. */
export function reviewStatus({ verdict, acceptance }: Pick<ReviewAnswer, "verdict" | "acceptance">): Status {
  if (verdict !== "pass") return { tone: "bad", words: `verdict ${verdict}` };
  return acceptance.some(({ status }) => status === "failed")
    ? { tone: "bad", words: "verdict pass, but a criterion failed" }
    : { tone: "good", words: "verdict pass" };
}

export function proofStatus({ level, reasons }: Proof): Status {
  return {
    tone: reasons.length > 0 || level === "failed" ? "bad" : level === "claimed" ? "doubtful" : "good",
    words: level,
  };
}
