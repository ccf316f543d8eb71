// How work that was to be proven ends: the parts of its outcome that are the same for every strategy.

import {
  assess,
  type CheckResult,
  type CheckSummary,
  type Evidence,
  type Proof,
  summarizeCheck,
} from "@espalier/proof";
import type { FileChange } from "@espalier/workspace";
import * as Effect from "effect/Effect";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import type { Step } from "../engine/step.js";
import { runTask, type StepSpec } from "../engine/task.js";
import type { Failure, TaskResult } from "../journal/events.js";
import type { Outcome } from "../journal/outputs.js";
import { toJson } from "../parse.js";
import type { Terms } from "./terms.js";

const summaries = (results: readonly (CheckResult | undefined)[]): CheckSummary[] =>
  results.flatMap((result) => (result ? summarizeCheck(result) : []));

/** How each check last fared on the result. */
export function resultsOf({ checks }: Evidence): CheckSummary[] {
  return summaries(checks.map(({ result, resultRerun }) => (resultRerun?.passed ? resultRerun : result)));
}

/** The same, without the detected lint and type checks that failed before the work, which no agent need mend. */
export function countingResultsOf(evidence: Evidence): CheckSummary[] {
  const checks = evidence.checks.filter(({ detected = "test", baseline }) => detected === "test" || baseline?.passed);
  return resultsOf({ ...evidence, checks });
}

export function checkFindings(
  evidence: Evidence,
  { proof, terms }: { proof: Proof; terms: Terms },
): Pick<Outcome, "proof" | "restsOn" | "baseline" | "checks" | "withOriginalTests" | "testChanges"> {
  const { checks } = evidence;
  const withOriginalTests = summaries(checks.map(({ originalTests }) => originalTests));
  const approvedBy = terms.allowTestChanges ? "caller" : proof.review?.passed ? "review" : undefined;
  return {
    proof,
    restsOn: checks.length > 0 ? "checks" : "agents_word",
    baseline: summaries(checks.map(({ baseline }) => baseline)),
    checks: resultsOf(evidence),
    withOriginalTests: withOriginalTests.length > 0 ? withOriginalTests : undefined,
    testChanges: assess(evidence, terms).approvals.files.map((file) => ({ ...file, approvedBy })),
  };
}

/** The status of work that was finished, given its proof. `failure` is that of a review which gave no verdict. */
export function statusOf({
  proof,
  failure,
}: {
  proof: Proof;
  failure?: Failure;
}): Pick<Outcome, "status" | "reasons" | "code"> {
  if (!failure) return { status: proof.reasons.length === 0 ? "complete" : "unproven", reasons: proof.reasons };
  const { code, message } = failure;
  const reasons = [
    `The review did not finish (${code}), so the change is not proven. A resume calls it again. ${message}`,
  ];
  return { status: code === "budget_exhausted" ? code : "runtime_failed", code, reasons };
}

export async function filesBetween(run: RunContext, base: Head, head: Head): Promise<FileChange[]> {
  if (head === null || head === base) return [];
  return (await run.files.workspace()).measure({ from: await run.files.commit(base), to: head });
}

/** Journals an outcome as a task. Any outcome but `complete` fails that task, with the outcome as its output. */
export function recordOutcome(
  run: RunContext,
  spec: StepSpec,
  compute: () => Promise<Pick<Outcome, "status" | "reasons">>,
): Step<TaskResult> {
  return Effect.suspend(() =>
    runTask(run, {
      ...spec,
      descriptor: { ...spec.descriptor, kind: "runtime" },
      async work() {
        const outcome = await compute();
        const failure = { kind: "fatal" as const, code: outcome.status, message: outcome.reasons.join(" ") };
        return { output: toJson(outcome), ...(outcome.status !== "complete" && { failure }) };
      },
    }),
  );
}
