// The one place that holds a run to its checks: whatever was proven along the way must still hold on the final head.

import { assess, judge, type Proof, whyUnapproved } from "@espalier/proof";
import * as Effect from "effect/Effect";
import type { BranchState } from "../engine/branch-state.js";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import { withdraw } from "../engine/memory/claims.js";
import type { Step } from "../engine/step.js";
import { outputOf } from "../engine/task.js";
import { hashOf } from "../hash.js";
import type { TaskKey } from "../journal/events.js";
import type { Outcome, StoredOutcome } from "../journal/outputs.js";
import { Observations } from "./observations.js";
import type { Observed } from "./observe.js";
import { checkFindings, filesBetween, recordOutcome, statusOf } from "./outcome.js";
import { authorlessRoot, describeStep, proofTasks } from "./tasks.js";
import type { Terms } from "./terms.js";

/** A step that ended with its checks holding. */
export interface ProvenStep extends TaskKey {
  base: Head;
  commit: Head;
  terms: Terms;
  outcome: StoredOutcome;
  /** The runs of its checks, which need not be repeated. */
  known: Map<string, Observed>;
}

/** A run that keeps track of what it has proven. */
export interface VerifiedRun extends RunContext {
  proven: ProvenStep[];
}

/** What the run's reviews, or its caller, have approved: files by their content, and tests by name. */
interface Approved {
  files: Set<string>;
  tests: string[];
}

const contentKey = (path: string, blob: string): string => `${blob} ${path}`;

function approvedIn(steps: readonly ProvenStep[]): Approved {
  const outcomes = steps
    .filter(({ terms, outcome: { proof } }) => terms.allowTestChanges || !proof || proof.review?.passed)
    .map(({ outcome }) => outcome);
  return {
    files: new Set(outcomes.flatMap(({ files }) => files.map(({ path, blob }) => contentKey(path, blob)))),
    tests: outcomes.flatMap(({ proof }) => (proof ? [...proof.lost, ...proof.edited, ...proof.stillFailing] : [])),
  };
}

/** The proofs that the final head may have undone. One that a later proof took over, with the same checks, is not among them. */
function inDoubt(steps: readonly ProvenStep[], head: Head): ProvenStep[] {
  const keyAt = (commit: Head, { terms }: ProvenStep): string => hashOf([commit, terms.checks]);
  const takenOver = new Set(steps.filter(({ base, commit }) => base !== commit).map((step) => keyAt(step.base, step)));
  return steps
    .filter((step) => step.commit !== head && !takenOver.has(keyAt(step.commit, step)))
    .sort((one, other) => one.iteration - other.iteration || (one.id < other.id ? -1 : 1));
}

/** Observes the final head against the proven commit, with no further review. */
function confirm(
  run: RunContext,
  step: ProvenStep,
  at: Pick<BranchState, "head" | "claims"> & { approved: Approved; known: Map<string, Observed> },
): Step<unknown> {
  return Effect.gen(function* () {
    const { id, iteration, commit: base, terms, outcome: earlier } = step;
    const { head, claims, approved, known } = at;
    const root = authorlessRoot({ id: `${id}/final-checks`, iteration }, { strategy: "final-checks", acceptance: [] });
    const describe = proofTasks(root).check;
    const observations = new Observations(run, { base, terms, known });
    yield* observations.complete(head, { describe, policy: terms, wanted: ["baseline", "result", "resultRerun"] });

    const { blobs = {}, tests = [] } = observations.change ?? {};
    const files = Object.keys(blobs).filter((path) => approved.files.has(contentKey(path, blobs[path] ?? "")));
    const policy = { ...terms, review: false, approved: [...files, ...approved.tests] };
    if (tests.some(({ path }) => !files.includes(path)))
      yield* observations.complete(head, { describe, policy, wanted: ["originalTests"] });

    const evidence = observations.evidence();
    const assessment = assess(evidence, policy);
    const found = assessment.reasons.length > 0 ? assessment.reasons : whyUnapproved(assessment, policy);
    const reasons =
      found.length > 0 ? [`The files changed after "${id}" was proven, and its proof no longer holds.`, ...found] : [];
    if (reasons.length > 0) {
      const later = claims.filter(({ verdict }) => !verdict);
      const goal = later.findLast(({ edits }) => edits)?.learning?.goal ?? id;
      run.memory.refute(later, { goal, reason: reasons.join(" ") });
      withdraw(claims);
    }
    const now = judge(evidence, policy);
    const proof: Proof =
      reasons.length > 0
        ? { ...now, level: "failed", reasons }
        : { ...(earlier.proof ?? { ...now, level: "claimed" }), commit: now.commit, reasons };
    const descriptor = describeStep(root, "final", { phase: "final" });
    const result = yield* recordOutcome(
      run,
      { descriptor, head },
      async (): Promise<Outcome> => ({
        ...statusOf({ proof }),
        summary: `The files changed after "${id}" was proven, so its checks ran again.`,
        ...checkFindings(evidence, { proof, terms: policy }),
        files: await filesBetween(run, base, head),
      }),
    );
    return yield* outputOf({ descriptor: { ...descriptor, kind: "runtime" } }, result);
  });
}

/** Fails unless every check that the run was given holds on its final head. */
export function requireProofsHold(run: VerifiedRun, { head, claims }: BranchState): Step<void> {
  return Effect.suspend(() => {
    const steps = inDoubt(run.proven, head);
    const shared = {
      head,
      claims,
      approved: approvedIn(run.proven),
      known: new Map(run.proven.flatMap(({ known }) => [...known])),
    };
    return Effect.forEach(steps, (step) => confirm(run, step, shared), { discard: true });
  });
}
