// Gives the changes of any steps the proof that a Trellis gets.

import type { Review } from "@espalier/proof";
import type { Criterion, Role } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { z } from "zod";
import { accept, type BranchState, type Enclosing, keyIn } from "../engine/branch-state.js";
import type { Step } from "../engine/step.js";
import { claimId, outputOf } from "../engine/task.js";
import type { TaskDescriptor } from "../journal/events.js";
import type { ProveOutcome } from "../journal/outputs.js";
import { parseOrRefuse } from "../parse.js";
import { type AgentChain, acceptanceSchema, agentChainSchema, idSchema, textSchema } from "../schemas.js";
import type { VerifiedRun } from "../verify/final-checks.js";
import { checkFindings, filesBetween, recordOutcome, statusOf } from "../verify/outcome.js";
import { authorlessRoot, describeStep, isReviewOf, type ProofRoot, proofTasks } from "../verify/tasks.js";
import { checksSchema, isReviewed, type ProofOptions, proofOptionsShape, termsOf } from "../verify/terms.js";
import { Verifier } from "../verify/verifier.js";

export interface ProveOptions extends ProofOptions {
  /** Default: `prove`. */
  id?: string;
  /** What the change is meant to do, in the user's own words. */
  request: string;
  checks: NonNullable<ProofOptions["checks"]>;
  /** The agent that reviews the change. It is needed unless `review` is false. */
  reviewer?: AgentChain;
  /** What the review judges. Default: one criterion, with the id `goal`. */
  acceptance?: readonly Criterion[];
}

const settingsSchema = z
  .strictObject({
    ...proofOptionsShape,
    id: idSchema.default("prove"),
    request: textSchema,
    checks: checksSchema.min(1, "expected at least one check"),
    reviewer: agentChainSchema.optional(),
    acceptance: acceptanceSchema,
  })
  .refine(({ reviewer, review }) => reviewer || review === false, "give it a reviewer, or review={false}");

export type ProveSettings = z.output<typeof settingsSchema>;

export function proveSettings(options: ProveOptions, place: string): ProveSettings {
  return parseOrRefuse(settingsSchema, options, { what: place, code: "invalid_workflow" });
}

function rootOf({ id, acceptance }: ProveSettings, enclosing: Enclosing): ProofRoot {
  const root = authorlessRoot(keyIn(enclosing, id), { strategy: "prove", acceptance: acceptance.map((one) => one.id) });
  return { ...root, memoryConfig: enclosing.memory };
}

/** The tasks that come before and after the steps, as far as that is known beforehand. */
export function foreseeProve(
  settings: ProveSettings,
  enclosing: Enclosing,
): Record<"before" | "after", TaskDescriptor[]> {
  const root = rootOf(settings, enclosing);
  const tasks = proofTasks(root);
  return {
    before: [{ ...tasks.check("baseline"), kind: "runtime" }],
    after: [
      { ...tasks.check("result-check"), kind: "runtime" },
      ...(isReviewed(settings) ? [{ ...tasks.review("terra"), kind: "agent" as const }] : []),
      { ...describeStep(root, "final", { phase: "final" }), kind: "runtime" },
    ],
  };
}

/** A change that an earlier run made: who made it, how it was reviewed, and the role of its reviewer now. */
export interface EarlierChange {
  commit: string;
  editors: readonly string[];
  reviews: readonly Review[];
  /** Why review nodes failed it. Like a failed review of the proof, they stand unless the review is turned off. */
  failedReviews?: string[];
  role?: Role;
}

export interface ProveRun {
  settings: ProveSettings;
  place: string;
  /** Makes the change, in the same line of steps. */
  work: Step<unknown>;
  /** Proven in place of `work`, with every check run afresh. */
  earlier?: EarlierChange;
}

/** Any outcome but `complete` fails the step, with the outcome as its output. */
export function runProve(
  run: VerifiedRun,
  state: BranchState,
  { settings, place, work, earlier }: ProveRun,
): Step<ProveOutcome> {
  const { request, acceptance, reviewer = [] } = settings;
  const { head: base, enclosing } = state;
  const [key, root, terms] = [keyIn(enclosing, settings.id), rootOf(settings, enclosing), termsOf(settings)];
  const tasks = { ...proofTasks(root), inputs: { request, acceptance, ...terms } };
  const verifier = new Verifier(run, {
    ...{ base, terms, request, acceptance },
    reviewers: [{ role: earlier?.role ?? "terra", agent: reviewer }],
    earlierReviews: earlier?.reviews,
    afresh: earlier !== undefined,
  });
  const { observations } = verifier;

  const proving = Effect.gen(function* () {
    yield* claimId(run, key, place);
    yield* observations.takeBaseline(tasks.check("baseline"));
    const [editorsBefore, claimsBefore] = [state.editors.length, state.claims.length];
    const output = yield* earlier ? Effect.as(accept(run, state, { commit: earlier.commit }), null) : work;
    yield* observations.complete(state.head, { describe: tasks.check, policy: terms, wanted: ["result"] });
    const verification = yield* verifier.verify(state, {
      tasks,
      editors: earlier?.editors ?? state.editors.slice(editorsBefore),
      claims: state.claims.slice(claimsBefore),
      failedReviews: isReviewed(settings) ? earlier?.failedReviews : undefined,
      reasons: observations.change
        ? []
        : [
            "The steps changed no file, so there is nothing to prove. If a task did edit files, check that it has the prop edits.",
          ],
    });
    const { proof } = verification;
    const descriptor = describeStep(root, "final", { phase: "final" });
    const result = yield* recordOutcome(
      run,
      { descriptor, head: state.head, place },
      async (): Promise<ProveOutcome> => ({
        ...statusOf(verification),
        summary: proof.review?.summary ?? "",
        ...checkFindings(observations.evidence(), { proof, terms }),
        files: await filesBetween(run, base, state.head),
        output,
      }),
    );
    const outcome = (yield* outputOf({ descriptor: { ...descriptor, kind: "runtime" } }, result)) as ProveOutcome;
    run.proven.push({ ...key, base, commit: state.head, terms, outcome, known: observations.known });
    state.outputs.set(settings.id, { json: outcome });
    return outcome;
  });
  return run.ledger.within(key, { reserves: isReviewed(settings) ? [isReviewOf(key.id)] : [] }, proving);
}
