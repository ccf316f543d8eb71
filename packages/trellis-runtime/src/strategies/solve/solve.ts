// Meets one request at the least cost: workers first, a planner only if they fail, and one commit at the end.

import { assess } from "@espalier/proof";
import type { Entry } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { accept, type BranchState, keyIn } from "../../engine/branch-state.js";
import type { Head } from "../../engine/files.js";
import { evaluate, type Step } from "../../engine/step.js";
import { claimId, outputOf } from "../../engine/task.js";
import type { SolveOutcome } from "../../journal/outputs.js";
import { commitMessage } from "../../verify/commit-message.js";
import type { VerifiedRun } from "../../verify/final-checks.js";
import { Observations } from "../../verify/observations.js";
import { filesBetween, recordOutcome } from "../../verify/outcome.js";
import { describeStep, isReviewOf, proofTasks } from "../../verify/tasks.js";
import { commandOf, isReviewed, termsOf } from "../../verify/terms.js";
import type { TrellisRun } from "../trellis/node.js";
import { settledNodes } from "../trellis/root-proof.js";
import { chainsOf } from "../trellis/settings.js";
import { delegateAndProve, type Ending, unmergedOf } from "../trellis/trellis.js";
import { type Ladder, runWorkers } from "./ladder.js";
import { asPlan, asTrellis, type GivenSolve, rootOf, solveSettings } from "./settings.js";

/** The result of an earlier run, which a revision starts from. */
export interface Previous {
  /** Absent if that run changed nothing. */
  commit?: string;
  /** The ids of the agents that made it. */
  editors: string[];
  /** How that run ended. */
  report: Entry[];
  /** What the user said of it, and what that run was asked. A revision that an earlier release began lacks it. */
  feedback?: { goal: string; feedback: string };
}

/** Observes the result once more, with the previous result as its base. */
function compareWithPrevious(
  { solve: { run, settings, start }, root }: Ladder,
  { head, known }: { head: Head } & Pick<Ending, "known">,
): Step<SolveOutcome["sincePrevious"]> {
  const terms = { ...termsOf(settings), review: true };
  const observations = new Observations(run, { base: start, terms, known });
  const describe = (step: string) => describeStep(root, `previous-${step}`, { phase: "check" });
  return Effect.map(observations.complete(head, { describe, policy: terms }), () => {
    const { fixed, broken, lost } = assess(observations.evidence(), terms);
    return { fixed, broken, lost };
  });
}

/** The outcome, once all the work has become one commit on the base. */
async function committed(
  solve: TrellisRun,
  outcome: SolveOutcome,
  { base, head }: Record<"base" | "head", Head>,
): Promise<SolveOutcome> {
  const { run, settings } = solve;
  const nodes = settledNodes(solve);
  const whole = { ...outcome, files: await filesBetween(run, base, head), unmerged: unmergedOf(nodes) };
  if (head === null || whole.files.length === 0) return whole;
  const merged = nodes.filter(({ change }) => change?.merged);
  const title = outcome.title ?? (merged.length === 1 ? merged[0]?.title : undefined);
  const proof = { proof: outcome.proof, checks: settings.checks.map(commandOf) };
  const message = run.secrets.remove(commitMessage(run.secrets.remove({ title, request: settings.prompt }), proof));
  const range = { from: await run.files.commit(base), to: head };
  const commit = await (await run.files.workspace()).squash(range, { runId: run.runId, message });
  return { ...whole, proof: { ...outcome.proof, commit } };
}

/** Any outcome but `complete` fails the step, with the outcome as its output. */
export function runSolve(
  run: VerifiedRun,
  state: BranchState,
  { previous, place, ...given }: GivenSolve & { previous?: Previous; place: string },
): Step<SolveOutcome> {
  return Effect.gen(function* () {
    const { enclosing, head: base } = state;
    const settings = yield* evaluate(() => solveSettings(given, place));
    const shared = yield* evaluate(() => asTrellis(settings, place));
    const [key, root, terms] = [keyIn(enclosing, settings.id), rootOf(shared, enclosing), termsOf(shared)];
    yield* claimId(run, key, place);
    const observations = new Observations(run, { base, terms });
    if (terms.checks.length > 0) yield* observations.takeBaseline(proofTasks(root).check("baseline"));
    yield* accept(run, state, { commit: previous?.commit ?? base });

    const { prompt, ladder: rungs, rivals } = settings;
    const solve: TrellisRun = {
      ...{ run, settings: shared, enclosing, start: state.head, settled: new Map(), failures: [] },
      strategy: "solve",
      observed: { base, ...observations.shared },
      toldChecks: given.unproven && given.props.checks,
      earlierEditors: previous?.editors,
      earlierReport: previous?.report,
      pinned: { inputs: { prompt, ladder: rungs, rivals, ...terms }, agentNames: chainsOf(settings) },
    };
    const ladder = { solve, settings, root };
    const reserves = isReviewed(settings) ? [isReviewOf(key.id)] : [];
    const before = { tried: previous?.report ?? [], inputs: [] };
    const climbed = yield* run.ledger.within(key, { reserves }, runWorkers(ladder, state, before));
    const planning = { ...asPlan(shared), maxConcurrency: Math.min(16, run.started.maxConcurrency) };
    // The planner's nodes join the workers' only afterwards, so that its proof rests on its own alone.
    const plan = { ...solve, settings: planning, settled: new Map(), strategy: undefined, pinned: undefined };
    const ending = "outcome" in climbed ? climbed : yield* delegateAndProve(plan, state, climbed);
    for (const [node, settled] of plan.settled) solve.settled.set(node, settled);

    const { head } = state;
    const { verification, known, descriptor, digest, learn } = ending;
    const isRevised = previous?.commit && head !== solve.start && verification && !verification.failure;
    const sincePrevious = isRevised ? yield* compareWithPrevious(ladder, { head, known }) : undefined;
    const result = yield* recordOutcome(run, { descriptor, digest, head, place }, async () =>
      committed(solve, { ...(await ending.outcome()), sincePrevious }, { base, head }),
    );
    learn?.(result);
    if (previous?.feedback) run.memory.observe({ descriptor, commit: solve.start, ...previous.feedback });
    const { proof, files = [] } = (result.output ?? {}) as Partial<SolveOutcome>;
    if (head && proof && files.length > 0) {
      run.files.noteSquashed(head);
      yield* accept(run, state, { commit: proof.commit });
    }
    const outcome = (yield* outputOf({ descriptor: { ...descriptor, kind: "runtime" } }, result)) as SolveOutcome;
    if (terms.checks.length > 0) run.proven.push({ ...key, base, commit: state.head, terms, outcome, known });
    state.outputs.set(settings.id, { json: outcome });
    return outcome;
  });
}
