import { rootNodeId, type Settlement } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { addClaim, type BranchState, keyIn } from "../../engine/branch-state.js";
import { mustWait } from "../../engine/memory/claims.js";
import { evaluate, type Step } from "../../engine/step.js";
import { claimId, outputOf, type StepSpec } from "../../engine/task.js";
import type { TaskDescriptor, TaskResult } from "../../journal/events.js";
import type { Outcome, TrellisOutcome } from "../../journal/outputs.js";
import { parseOrRefuse } from "../../parse.js";
import type { VerifiedRun } from "../../verify/final-checks.js";
import { checkFindings, filesBetween, recordOutcome, statusOf } from "../../verify/outcome.js";
import { isReviewOf } from "../../verify/tasks.js";
import { isReviewed, termsOf } from "../../verify/terms.js";
import type { Verification } from "../../verify/verifier.js";
import { type AuthorResult, runAuthor } from "./author.js";
import { learningOf } from "./learning.js";
import { describeTask, type PlacedNode, placeRoot, type SettledNode, type TrellisRun } from "./node.js";
import { RootProof, settledNodes } from "./root-proof.js";
import { requireCap, type TrellisProps, trellisSettings } from "./settings.js";
import { outcomeWithoutProof } from "./stored-runs.js";

type Standing = Pick<Outcome, "status" | "reasons" | "code">;

/** `who` begins a sentence. */
export function standingOfUnfinished(who: string, { status, code, needs, summary }: Settlement): Standing {
  if (status === "blocked") return { status, reasons: [`${who} is blocked. It needs: ${needs}`] };
  if (status === "unproven") return { status, reasons: [`${who} says that the request is not met. ${summary}`] };
  const reasons = [`${who} did not finish (${code}). ${summary}`];
  return {
    status:
      code === "fuel_exhausted"
        ? "fuel_exhausted"
        : code === "budget_exhausted"
          ? "budget_exhausted"
          : "runtime_failed",
    reasons,
  };
}

function standingOf(root: Settlement, verification: Verification | undefined, nodes: readonly SettledNode[]): Standing {
  const standing = verification ? statusOf(verification) : standingOfUnfinished("The root author", root);
  if (standing.status === "complete" || !nodes.some(({ code }) => code === "budget_exhausted")) return standing;
  return {
    ...standing,
    status: "budget_exhausted",
    reasons: ["The budget ran out before the work was done.", ...standing.reasons],
  };
}

export function unmergedOf(nodes: readonly (Settlement & { node: string })[]): TrellisOutcome["unmerged"] {
  return nodes.flatMap(({ node, status, code, change }) =>
    change && !change.merged
      ? { node, status, code, commit: change.commit, files: change.files.map((file) => file.path) }
      : [],
  );
}

async function finalOutcome(
  trellis: TrellisRun,
  { head }: BranchState,
  { settlement, verification, spent, rootProof: { verifier } }: AuthorResult & { rootProof: RootProof },
): Promise<TrellisOutcome> {
  const { run, settings, start } = trellis;
  const { status: _status, change: _change, agent: _agent, ...words } = settlement;
  const nodes = settledNodes(trellis);
  const standing = standingOf(settlement, verification, nodes);
  const proof = verification?.proof ?? verifier.unfinished(head, "The work was not finished.");
  return {
    ...standing,
    ...words,
    ...checkFindings(verifier.observations.evidence(), { proof, terms: termsOf(settings) }),
    files: await filesBetween(run, start, head),
    unmerged: unmergedOf([{ ...settlement, node: rootNodeId }, ...nodes]),
    fuel: { allocated: settings.limits.maxTotalAuthorTurns, spent },
  };
}

/** Work that is over, and whose outcome is yet to be recorded. */
export interface Ending extends Pick<StepSpec, "descriptor" | "digest">, Pick<VerifiedRun["proven"][number], "known"> {
  /** Absent when the work was not finished. */
  verification?: Verification;
  outcome(): Promise<TrellisOutcome>;
  /** Takes what the root has to teach from the recorded outcome. */
  learn?(result: TaskResult): void;
}

/** Takes the baseline and runs the root author, within the budget. `before` is what the root is told of earlier work. */
export function delegateAndProve(
  trellis: TrellisRun,
  state: BranchState,
  before?: Pick<PlacedNode, "tried" | "inputs">,
): Step<Ending> {
  const { run, settings, enclosing } = trellis;
  const key = keyIn(enclosing, settings.id);
  const authoring = Effect.gen(function* () {
    const root = { ...placeRoot(settings, enclosing), ...before };
    const rootProof = new RootProof(trellis, state, root);
    yield* rootProof.takeBaseline();
    const authored = yield* runAuthor(trellis, state, root, rootProof);

    const fuel = { allocated: root.fuel, remaining: root.fuel - authored.spent };
    const descriptor = describeTask(trellis, { ...root, generation: authored.generation }, { phase: "final", fuel });
    const stored = outcomeWithoutProof(trellis, root) as TrellisOutcome | undefined;
    const { head } = state;
    const waits = mustWait({ edits: false, head });
    const learning = ({ output }: TaskResult) =>
      learningOf(root, output as TrellisOutcome, (output as TrellisOutcome).files);
    return {
      descriptor,
      verification: authored.verification,
      known: rootProof.verifier.observations.known,
      outcome: async () => stored ?? finalOutcome(trellis, state, { ...authored, rootProof }),
      digest: (result: TaskResult) => (waits ? undefined : run.memory.digest(descriptor, learning(result))),
      learn(result: TaskResult) {
        if (result.error) return;
        const verdict = settings.checks.length > 0 ? "held" : undefined;
        const edits = head !== trellis.start;
        addClaim(run, state, { descriptor, commit: head, learning: learning(result), edits, waits, verdict }, result);
      },
    };
  });
  // The root must be able to conclude when its workers have used up the rest, and the review to follow it.
  const isRootTurn = ({ trellis: meta }: TaskDescriptor["meta"]): boolean =>
    meta?.id === key.id && meta.parent === undefined;
  const reserves = isReviewed(settings) ? [isRootTurn, isReviewOf(key.id)] : [isRootTurn];
  return run.ledger.within(key, { limit: settings.budget, reserves }, authoring);
}

/** The whole loop. Any outcome but `complete` fails the step, with the outcome as its output. */
export function runTrellis(run: VerifiedRun, state: BranchState, props: TrellisProps, place: string): Step<unknown> {
  return Effect.gen(function* () {
    const { enclosing, head: start } = state;
    const settings = yield* evaluate(() => trellisSettings(props, place));
    yield* evaluate(() => requireCap(settings, run.started));
    const key = keyIn(enclosing, settings.id);
    yield* claimId(run, key, place);
    const trellis: TrellisRun = { run, settings, enclosing, start, settled: new Map(), failures: [] };
    const { descriptor, digest, learn, known, outcome: compute } = yield* delegateAndProve(trellis, state);
    const result = yield* recordOutcome(run, { descriptor, place, head: state.head, digest }, compute);
    learn?.(result);
    const outcome = (yield* outputOf({ descriptor: { ...descriptor, kind: "runtime" } }, result)) as TrellisOutcome;
    if (settings.checks.length > 0)
      run.proven.push({ ...key, base: start, commit: state.head, terms: termsOf(settings), outcome, known });
    state.outputs.set(settings.id, { json: outcome });
    const { result: schema } = settings.outputs;
    const refusal = { what: `The result of ${place}`, code: "invalid_workflow" } as const;
    return schema
      ? { ...outcome, result: yield* evaluate(() => parseOrRefuse(schema, outcome.result, refusal)) }
      : outcome;
  });
}
