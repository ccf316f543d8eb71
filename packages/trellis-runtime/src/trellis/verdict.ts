import {
  type CheckResult,
  type FailureCode,
  listPaths,
  type MeasuredFile,
  type Settlement,
} from "@espalier/trellis-ir";
import { type ZodType, z } from "zod";
import type { SettledNode } from "./job.js";

/** A test or check script that the run changed. */
export interface TestChange extends Pick<MeasuredFile, "path" | "status"> {
  /** `caller`, or the id of the review node that passed it. Absent if neither did. */
  approvedBy?: string;
}

/** What the runtime itself saw of the checks. */
export interface Proof {
  baseline: CheckResult[];
  /** On the current head. */
  checks: CheckResult[];
  testChanges: TestChange[];
  /** With the original tests put back. They run only when `checks` pass and tests were changed. */
  withOriginalTests?: CheckResult[];
}

/** The output of a Trellis. */
export interface TrellisOutcome<Result = unknown>
  extends Proof,
    Omit<Settlement, "status" | "change" | "result" | "agent"> {
  /** `complete`: every root criterion and every check passed. `unproven`: the root finished, but one did not. */
  status: "complete" | "unproven" | "blocked" | "fuel_exhausted" | "budget_exhausted" | "runtime_failed";
  /** Why it is not `complete`, in the runtime's words. */
  reasons: string[];
  /** `agents_word` when the caller gave no check. */
  restsOn: "checks" | "agents_word";
  result?: Result;
  /** The measured difference between the start and the result. */
  files: MeasuredFile[];
  /** Changes that were saved but are not in the result. */
  unmerged: { node: string; status: Settlement["status"]; code?: FailureCode; commit: string; files: string[] }[];
  fuel: { allocated: number; spent: number };
}

/** A verdict of pass beside a failed criterion is no pass. */
export function reviewPassed({ status, verdict, acceptance = [] }: Settlement): boolean {
  return status === "complete" && verdict === "pass" && acceptance.every((criterion) => criterion.status !== "failed");
}

/**
 * The review, if any, that passed exactly this content and was not by an agent that edited the file. It does not count
 * against a review that objected to the same commit, or to the `final` one.
 */
export function findApproval(
  { path, blob }: Pick<MeasuredFile, "path" | "blob">,
  nodes: readonly SettledNode[],
  final: string | null,
): string | undefined {
  const editors = new Set(
    nodes
      .filter((node) => node.work === "execute" && node.change?.files.some((file) => file.path === path))
      .map((node) => node.agent),
  );
  const reviews = nodes.filter((node) =>
    node.testsShown?.files.some((file) => file.path === path && file.blob === blob),
  );
  const disputed = new Set(reviews.filter((review) => !reviewPassed(review)).map((review) => review.testsShown?.head));
  const standing = reviews.filter((review) => !disputed.has(review.testsShown?.head) && !editors.has(review.agent));
  return disputed.has(final) ? undefined : standing.map((review) => review.node).sort()[0];
}

/** Why the checks do not prove the result. Empty when they do. */
export function objections({ checks, testChanges, withOriginalTests = [] }: Proof): string[] {
  const failed = checks
    .filter((check) => !check.passed)
    .map((check) => `The check ${JSON.stringify(check.command)} fails.`);
  const unapproved = testChanges.filter((change) => !change.approvedBy).map((change) => change.path);
  if (unapproved.length === 0 || withOriginalTests.every((check) => check.passed)) return failed;
  const reason = `The checks pass only with changes to ${listPaths(unapproved)}, which no review by another agent has passed.`;
  return [...failed, reason];
}

export interface Findings {
  proof: Proof;
  /** The root's `complete` rests on edits of its own. */
  editedAlone: boolean;
  /** Some node ran out of budget. */
  starved: boolean;
}

type Verdict = Pick<TrellisOutcome, "status" | "reasons">;

function judgeRoot(root: Settlement, { proof, editedAlone }: Findings): Verdict {
  if (root.status === "blocked")
    return { status: "blocked", reasons: [`The root author is blocked. It needs: ${root.needs}`] };
  if (root.status !== "complete") {
    const status = root.code === "fuel_exhausted" || root.code === "budget_exhausted" ? root.code : "runtime_failed";
    return { status, reasons: [`The root author did not finish (${root.code}). ${root.summary}`] };
  }
  const unmet = (root.acceptance ?? []).filter((criterion) => criterion.status !== "passed");
  const reasons = [
    ...unmet.map(({ id, status }) => `The criterion ${JSON.stringify(id)} is ${status}.`),
    ...objections(proof),
  ];
  if (editedAlone) reasons.push("The root author edited files itself, and only delegated edits are merged.");
  return { status: reasons.length === 0 ? "complete" : "unproven", reasons };
}

export function judge(root: Settlement, findings: Findings): Verdict {
  const verdict = judgeRoot(root, findings);
  if (!findings.starved || verdict.status === "complete") return verdict;
  return { status: "budget_exhausted", reasons: ["The budget ran out before the work was done.", ...verdict.reasons] };
}

/** The schema of a Trellis's output, for `output(id, schema)`. Give it the Trellis's `outputs.result` to type `result`. */
export function trellisOutcome<Result extends ZodType = z.ZodOptional<z.ZodUnknown>>(
  result?: Result,
): ZodType<Omit<TrellisOutcome, "result"> & { result: z.output<Result> }> {
  const shape = {
    status: z.string(),
    summary: z.string(),
    restsOn: z.string(),
    result: result ?? z.unknown().optional(),
  };
  return z.looseObject(shape) as ZodType as ReturnType<typeof trellisOutcome<Result>>;
}
