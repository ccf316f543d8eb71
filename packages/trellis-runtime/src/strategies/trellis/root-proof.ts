// What the root author answers to: the checks after each program, and the proof when it says that it is finished.

import { checkEntry, type Entry, listPaths, outcomeEntry, type Settlement } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { BranchState } from "../../engine/branch-state.js";
import type { Step } from "../../engine/step.js";
import { countingResultsOf } from "../../verify/outcome.js";
import { reviewersOf } from "../../verify/review.js";
import { describeStep, type ProofRoot, proofTasks } from "../../verify/tasks.js";
import { termsOf } from "../../verify/terms.js";
import { type Verification, Verifier } from "../../verify/verifier.js";
import { metaOf, type PlacedNode, type SettledNode, type TrellisRun } from "./node.js";

/** The root's word that the work is finished. */
export interface Conclusion {
  generation: number;
  claim: string;
  fromUser: readonly string[];
  /** The author's own reasons why it does not stand. */
  reasons: string[];
}

export function proofRoot(
  trellis: Pick<TrellisRun, "settings" | "enclosing">,
  root: PlacedNode,
  generation?: number,
): ProofRoot {
  const { iteration, meta } = metaOf(trellis, root);
  return {
    iteration,
    meta: { ...meta, generation: generation ?? 0 },
    memoryConfig: trellis.enclosing.memory,
    generation,
  };
}

function whyNotMerged({ node, status, code, summary, change }: SettledNode): string {
  if (status === "complete" && !change) return `${node} changed no file.`;
  return `${node} ended as ${code ?? status}${change ? `, so its change to ${listPaths(change.files.map(({ path }) => path))} was left out` : ""}: ${summary.slice(0, 400)}`;
}

/**
 * Why a result without any change cannot stand, if the work set out to make one. Where no check could tell, a node that
 * completed and changed nothing is taken at its word.
 */
function whyNothingMerged(nodes: readonly SettledNode[], { checks, work }: TrellisRun["settings"]): string[] {
  const editing = nodes.filter((node) => node.work === "execute");
  const fellShort = editing.some(({ change }) => change) || editing.every(({ status }) => status !== "complete");
  const setOut = checks.length > 0 ? editing.length > 0 || work === "execute" : editing.length > 0 && fellShort;
  return setOut
    ? [
        ["The work set out to change files, and no change was merged.", ...editing.slice(0, 5).map(whyNotMerged)].join(
          " ",
        ),
      ]
    : [];
}

export function verifierFor({ run, settings, start: base, observed }: TrellisRun): Verifier {
  const reviewers = reviewersOf(settings);
  const { prompt: request, acceptance } = settings;
  return new Verifier(run, { base, ...observed, terms: termsOf(settings), request, acceptance, reviewers });
}

export class RootProof {
  readonly verifier: Verifier;
  /** The latest verdict, while the head is the one that it was given on. */
  private latest: Verification | undefined;
  private readonly editorsBefore: number;
  private readonly claimsBefore: number;

  constructor(
    private readonly trellis: TrellisRun,
    private readonly state: BranchState,
    private readonly root: PlacedNode,
  ) {
    this.verifier = verifierFor(trellis);
    this.editorsBefore = state.editors.length;
    this.claimsBefore = state.claims.length;
  }

  get isChecked(): boolean {
    return this.trellis.settings.checks.length > 0;
  }

  takeBaseline(): Step<void> {
    const descriptor = describeStep(proofRoot(this.trellis, this.root), "baseline", { phase: "check" });
    return this.isChecked && !this.trellis.observed ? this.verifier.observations.takeBaseline(descriptor) : Effect.void;
  }

  /** Runs the checks if the program changed files, and once more if that may tell a flaky test from a broken one. */
  afterProgram(generation: number): Step<void> {
    return Effect.gen({ self: this }, function* () {
      const { observations } = this.verifier;
      const { head } = this.state;
      if (head === observations.head) return;
      this.latest = undefined;
      if (!this.isChecked) return;
      const { check: describe } = proofTasks(proofRoot(this.trellis, this.root, generation));
      yield* observations.takeResult(head, describe("check"));
      if (!observations.hasOldRounds)
        yield* observations.complete(head, {
          describe,
          policy: termsOf(this.trellis.settings),
          wanted: ["resultRerun"],
        });
      this.verifier.refuteIfFailing(this.state.claims.slice(this.claimsBefore));
    });
  }

  prove({ generation, claim, fromUser, reasons }: Conclusion): Step<Verification> {
    const { trellis, state, verifier } = this;
    const nodes = settledNodes(trellis);
    const changed =
      state.head !== trellis.start &&
      (!this.isChecked || verifier.observations.hasOldRounds || verifier.observations.change !== undefined);
    const isLeftOut = ({ work, status, verdict, change }: SettledNode): boolean =>
      work === "execute" ? status !== "complete" : (verdict ?? "pass") !== "pass" || change?.merged === false;
    const verifying = verifier.verify(state, {
      tasks: proofTasks(proofRoot(trellis, this.root, generation)),
      editors: [...(trellis.earlierEditors ?? []), ...state.editors.slice(this.editorsBefore)],
      claims: state.claims.slice(this.claimsBefore),
      reasons: [...reasons, ...(changed ? [] : whyNothingMerged(nodes, trellis.settings))],
      failedReviews: changed ? [...state.failedReviews] : [],
      leftOut: nodes.filter(isLeftOut).map((node) => outcomeEntry(node)),
      claim,
      fromUser,
    });
    return Effect.tap(verifying, (verification) => Effect.sync(() => Object.assign(this, { latest: verification })));
  }

  /** A person's answer or decision outranks the reviews so far. */
  heedPerson(): void {
    this.verifier.forgetReviews();
    this.state.failedReviews.length = 0;
  }

  /** How the checks stand, and why the latest proof failed. */
  entries(): Entry[] {
    const checks = countingResultsOf(this.verifier.observations.evidence());
    return [...checks.map((check) => checkEntry(check, "on the files as they are now")), ...this.verdictEntries()];
  }

  /** What a node must know to repair the result. */
  failures(): Entry[] {
    const failing = countingResultsOf(this.verifier.observations.evidence()).filter(({ passed }) => !passed);
    return [...failing.map((check) => checkEntry(check, "at that time")), ...this.verdictEntries()];
  }

  private verdictEntries(): Entry[] {
    const { reasons = [], review } = this.latest?.proof ?? {};
    const findings = review && !review.passed ? review.findings.map((finding) => `finding: ${finding}`) : [];
    const stands = review && !review.passed ? ["Only a new change gets another review."] : [];
    return reasons.length > 0
      ? [{ head: "The proof does not hold", details: [...reasons, ...findings, ...stands] }]
      : [];
  }
}

/** In an order that timing cannot change. */
export function settledNodes({ settled }: TrellisRun): SettledNode[] {
  return [...settled].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, node]) => node);
}

export function unmetCriteria({ acceptance = [] }: Partial<Pick<Settlement, "acceptance">>): string[] {
  return acceptance
    .filter(({ status }) => status !== "passed")
    .map(({ id, status }) => `The criterion ${JSON.stringify(id)} is ${status}.`);
}
