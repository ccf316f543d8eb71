// Proves commits against one base: it observes, has the change reviewed, and records the verdict.

import { assess, type Evidence, judge, needsReview, type Proof, type Review } from "@espalier/proof";
import type { Criterion, ReviewBriefing, Role } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { BranchState } from "../engine/branch-state.js";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import { type Claim, hold } from "../engine/memory/claims.js";
import type { Step } from "../engine/step.js";
import { runStep, type StepSpec } from "../engine/task.js";
import { hashOf } from "../hash.js";
import type { Failure } from "../journal/events.js";
import type { RecordedProof } from "../journal/outputs.js";
import { type ObservationOptions, Observations } from "./observations.js";
import { resultsOf } from "./outcome.js";
import { chooseReviewer, type Reviewer, review } from "./review.js";

/** The tasks of one proof, as its strategy names them. */
export interface ProofTasks {
  check(step: string): StepSpec["descriptor"];
  review(role: Role): StepSpec["descriptor"];
  verdict: StepSpec["descriptor"];
  /** The settings that the verdict rests on, unless an earlier task already answers for them on a resume. */
  inputs?: StepSpec["inputs"];
}

export interface VerifierOptions extends ObservationOptions {
  /** The user's own words. */
  request: string;
  acceptance: Criterion[];
  /** In the order of preference. */
  reviewers: readonly Reviewer[];
  /** Reviews from an earlier run. One of the same diff takes the place of a new call. */
  earlierReviews?: readonly Review[];
}

/** What a strategy knows of the work that it wants proven. */
export interface Submission extends Pick<ReviewBriefing, "fromUser" | "claim" | "leftOut"> {
  tasks: ProofTasks;
  /** The ids of the agents that made the change. */
  editors: readonly string[];
  /** What the work has to teach. It stands or falls with the proof. */
  claims: readonly Claim[];
  /** The strategy's own reasons against the work. With any, the proof fails and no review is paid for. */
  reasons?: string[];
  /** Why other reviews have failed this change. They count as reasons, and are recorded with the verdict. */
  failedReviews?: string[];
  /** Reviews that this run has already paid for. One of the same diff takes the place of a new call. */
  paidReviews?: readonly Review[];
}

export interface Verification {
  proof: Proof;
  /** Why the review gave no verdict. The proof has then failed, and a resume calls the review again. */
  failure?: Failure;
}

/** A review that passed covers only the approvals that it was asked for. One that failed stands for its diff. */
function covers({ subject, passed }: Review, now: Review["subject"]): boolean {
  return subject.change === now.change && (!passed || subject.approvals === now.approvals);
}

export class Verifier {
  readonly observations: Observations;
  /** By tree. The same files get the same verdict, however often they are submitted. */
  private readonly reviews = new Map<string | undefined, Review>();

  constructor(
    private readonly run: RunContext,
    private readonly options: VerifierOptions,
  ) {
    this.observations = new Observations(run, options);
  }

  /** For when a person has spoken, which may change what the request means. */
  forgetReviews(): void {
    this.reviews.clear();
  }

  /** The proof of the head against the base. Without checks there is nothing to observe or review, and it takes no task. */
  verify({ head, width }: Pick<BranchState, "head" | "width">, submission: Submission): Step<Verification> {
    return Effect.gen({ self: this }, function* () {
      const { terms, request, acceptance } = this.options;
      const { tasks, editors, failedReviews = [] } = submission;
      const reasons = [...(submission.reasons ?? []), ...failedReviews];
      yield* this.observations.complete(head, { describe: tasks.check, policy: terms, reasons });
      const evidence = this.evidence(reasons);
      if (terms.checks.length === 0) return this.settle(submission.claims, judge(evidence, terms));
      const reviewed = needsReview(evidence, terms)
        ? yield* this.reviewOnce(evidence, submission, { head, width })
        : {};
      const proof = judge({ ...evidence, review: reviewed.review }, terms);
      if (reviewed.failure) return { proof, failure: reviewed.failure };
      const checks = terms.checks.map((check) => (typeof check === "string" ? { run: check } : check));
      const recorded: RecordedProof = {
        ...{ proof, request, acceptance, checks, editors: [...new Set(editors)] },
        ...(failedReviews.length > 0 && { failedReviews }),
      };
      const { output } = yield* runStep(
        this.run,
        { descriptor: tasks.verdict, head, inputs: tasks.inputs },
        () => recorded,
      );
      return this.settle(submission.claims, output.proof);
    });
  }

  /** Refutes the claims if the checks that have run so far rule the change out. Tests that come before their code are meant to fail. */
  refuteIfFailing(claims: readonly Claim[]): void {
    const { change, hasOldRounds } = this.observations;
    if (!change || hasOldRounds || change.tests.length === Object.keys(change.blobs).length) return;
    const { reasons } = assess(this.observations.evidence(), this.options.terms);
    if (reasons.length > 0) this.refute(claims, reasons);
  }

  private settle(claims: readonly Claim[], proof: Proof): Verification {
    const { reasons, review } = proof;
    const found = review?.passed === false && `The review found: ${review.findings.join(" ") || review.summary}`;
    if (reasons.length > 0) this.refute(claims, found ? [found] : reasons);
    else if (this.options.terms.checks.length > 0) hold(claims);
    return { proof };
  }

  private refute(claims: readonly Claim[], reasons: readonly string[]): void {
    if (claims.length === 0) return;
    const { request: goal, terms } = this.options;
    const evidence = this.observations.evidence();
    const { broken } = assess(evidence, terms);
    const failures = resultsOf(evidence).flatMap(({ failures = [] }) => failures);
    const message = failures
      .find(({ name }) => broken.includes(name))
      ?.message.trim()
      .split(/\n\s+at /)[0];
    const reason = [...reasons, ...(message ? [`One says: ${message}`] : [])].join(" ");
    this.run.memory.refute(claims, { goal, reason });
  }

  /** The failed proof of work that was never finished, from what has been observed so far. */
  unfinished(head: Head, reason: string): Proof {
    const evidence = this.evidence([reason]);
    return judge({ ...evidence, commit: head ?? evidence.commit }, this.options.terms);
  }

  private evidence(reasons: readonly string[]): Evidence {
    const evidence = this.observations.evidence();
    return { ...evidence, reasons: [...reasons, ...(evidence.reasons ?? [])] };
  }

  private reviewOnce(
    evidence: Evidence,
    { tasks, editors, fromUser, claim, leftOut, paidReviews = [] }: Submission,
    { head, width }: Pick<BranchState, "head" | "width">,
  ): Step<{ review?: Review; failure?: Failure }> {
    const { base, terms, request, acceptance, reviewers, earlierReviews = [] } = this.options;
    const { tree, change } = this.observations;
    const tests = assess(evidence, terms);
    const approvals = { ...tests.approvals, files: tests.approvals.files.map(({ path }) => path) };
    const subject = { change: hashOf([request, acceptance, change?.diff]), approvals: hashOf(approvals) };
    const earlier = [...earlierReviews, ...paidReviews].findLast((one) => covers(one, subject));
    const known = this.reviews.get(tree) ?? (earlier && { ...earlier, reused: true });
    if (known) return Effect.succeed({ review: known });

    const { role, agent } = chooseReviewer(reviewers, editors) as Reviewer;
    const assignment = { id: "proof", role, work: "review" as const, goal: request, acceptance };
    const checks = resultsOf(evidence);
    const call = review(this.run, {
      descriptor: tasks.review(role),
      inputs: tasks.inputs,
      agentNames: tasks.inputs && { "the reviewer": agent },
      change: change && head ? { base, commit: head } : undefined,
      changed: Object.keys(change?.blobs ?? {}),
      briefing: { assignment, fromUser, claim, leftOut, checks, tests, approvals, notes: tests.notes },
      ...{ agent, editors, head, width, subject },
    });
    return Effect.tap(call, (result) => Effect.sync(() => "review" in result && this.reviews.set(tree, result.review)));
  }
}
