import type { Proof, Review } from "../types.js";
import { type Assessment, assess, someOf, whyUnapproved } from "./assess.js";
import { type Lists, listNames } from "./compare-runs.js";
import type { Evidence, Policy } from "./evidence.js";

/** Why the proof fails even if a review passes the change. */
function reasonsBeforeReview(assessment: Assessment, { checks, change }: Evidence, policy: Policy): string[] {
  const { reasons, fixed, skipped, newTestsAllSkipped } = assessment;
  if (reasons.length > 0 || checks.length === 0) return reasons;
  if (checks.some(({ baseline, result }) => !baseline || !result)) return ["The checks have not run on the result."];
  const unapproved = policy.review === false ? whyUnapproved(assessment, policy) : [];
  if (unapproved.length > 0 || fixed.length > 0) return unapproved;
  if (newTestsAllSkipped)
    return [`Every new test was skipped or never ran, so nothing shows the change: ${someOf(skipped)}.`];
  return policy.review === false
    ? [`${noTestShows(assessment, change)} Without a review, only such a test is proof.`]
    : [];
}

function noTestShows({ passOnBase, needNewCode }: Assessment, change: Evidence["change"]): string {
  if (!change) return "Nothing was changed, so no test goes from failing to passing.";
  const detail =
    passOnBase.length > 0
      ? ` These pass on the old code too: ${someOf(passOnBase)}.`
      : needNewCode.length > 0
        ? ` These cannot be built or loaded on the old code: ${someOf(needNewCode)}.`
        : "";
  return `No test fails without the change and passes with it.${detail}`;
}

function whyReviewFails(review: Review | undefined): string[] {
  if (!review) return ["The change has had no review."];
  if (review.passed) return [];
  const failed = review.acceptance.filter(({ status }) => status === "failed").flatMap(({ evidence }) => evidence);
  const cause = review.findings[0] ?? failed[0] ?? review.summary;
  return [`The review did not pass: ${cause.length > 400 ? `${cause.slice(0, 400)}…` : cause}`];
}

/** Whether the observations are such that a review decides the proof. Ask once `nextObservation` gives nothing more. */
export function needsReview(evidence: Evidence, policy: Policy = {}): boolean {
  if (policy.review === false || evidence.checks.length === 0) return false;
  return reasonsBeforeReview(assess(evidence, policy), evidence, policy).length === 0;
}

/** The verdict. The change is accepted exactly when the proof has no `reasons`. */
export function judge(evidence: Evidence, policy: Policy = {}): Proof {
  const { commit, checks, change, review } = evidence;
  const assessment = assess(evidence, policy);
  const before = reasonsBeforeReview(assessment, evidence, policy);
  const isReviewed = policy.review !== false && checks.length > 0;
  const reasons = before.length > 0 ? [...before, ...(evidence.hints ?? [])] : isReviewed ? whyReviewFails(review) : [];
  const held = checks.length === 0 || !change ? "claimed" : assessment.fixed.length > 0 ? "demonstrated" : "reviewed";
  const level = reasons.length > 0 ? "failed" : held;
  const fallsShort = policy.require === "demonstrated" && (level === "reviewed" || level === "claimed");
  return {
    level,
    commit,
    review: review ?? null,
    ...(Object.fromEntries(listNames.map((list) => [list, assessment[list]])) as Lists),
    reasons: fallsShort ? [`The level demonstrated is required. ${noTestShows(assessment, change)}`] : reasons,
    notes: assessment.notes,
    failures: assessment.failures,
  };
}
