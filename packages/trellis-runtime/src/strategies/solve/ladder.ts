// Takes the rungs of workers in order, until one of them has a proven change.

import type { Role } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { accept, type BranchState } from "../../engine/branch-state.js";
import { forkJoin } from "../../engine/fork-join.js";
import type { Step } from "../../engine/step.js";
import { checkFindings, statusOf } from "../../verify/outcome.js";
import { describeStep, type ProofRoot } from "../../verify/tasks.js";
import { termsOf } from "../../verify/terms.js";
import type { TrellisRun } from "../trellis/node.js";
import { type Ending, standingOfUnfinished } from "../trellis/trellis.js";
import { rank } from "./rivals.js";
import { type SolveSettings, workersOf } from "./settings.js";
import { Solver, type Tried } from "./solver.js";

export interface Ladder {
  solve: TrellisRun;
  settings: SolveSettings;
  /** Names the tasks that belong to no worker. */
  root: ProofRoot;
}

const ranOutOfBudget = ({ outcome }: Solver): boolean => outcome.code === "budget_exhausted";

/** A review without a verdict is called again by a resume, so no work may follow it. */
const isSettled = (solver: Solver): boolean => solver.isProven || solver.verification?.failure !== undefined;

/** Gives the rung's workers, with the one that counts first. */
function climb(
  { solve, settings, root }: Ladder,
  state: BranchState,
  at: Tried & { role: Role; rung: number },
): Step<[Solver, ...Solver[]]> {
  return Effect.gen(function* () {
    const worked = yield* forkJoin(solve.run, state, {
      branches: workersOf(settings, at),
      join: describeStep(root, `merge-${at.rung}`, { phase: "settlement", merge: true }),
      run(worker, own) {
        const solver = new Solver(solve, own, { ...at, ...worker });
        return Effect.as(solver.work(), solver);
      },
    });
    const solvers = worked.map(({ value }) => value);
    const ranked = solvers.length > 1 ? yield* rank(solve, solvers) : solvers;
    const leading = (first: Solver): [Solver, ...Solver[]] => [first, ...ranked.filter((one) => one !== first)];
    for (const solver of ranked) {
      yield* solver.prove(ranked);
      if (isSettled(solver)) return leading(solver);
    }
    // Without checks, nothing could tell a second try what to mend.
    const isOver = settings.checks.length === 0 || ranked.some(ranOutOfBudget);
    const best = isOver ? undefined : ranked.find(({ mayRetry }) => mayRetry);
    if (best) yield* Effect.andThen(best.retry(), () => best.prove(ranked));
    return leading(best ?? (ranked[0] as Solver));
  });
}

function endingOf({ solve, root }: Ladder, solvers: [Solver, ...Solver[]]): Ending {
  const [{ verification, verifier, outcome: settled, state, isProven }] = solvers;
  const {
    node: _node,
    generation: _generation,
    role: _role,
    work: _work,
    rejected: _rejected,
    ...settlement
  } = settled;
  const { status: _status, change: _change, agent: _agent, leftOut: _leftOut, ...words } = settlement;
  const isUnpaid = !isProven && solvers.some(ranOutOfBudget);
  const standing = verification ? statusOf(verification) : standingOfUnfinished("The worker", settlement);
  const proof = verification?.proof ?? verifier.unfinished(state.head, "The work was not finished.");
  return {
    verification,
    known: verifier.observations.known,
    descriptor: describeStep(root, "final", { phase: "final" }),
    outcome: async () => ({
      ...words,
      ...standing,
      ...(isUnpaid && { status: "budget_exhausted" as const }),
      ...checkFindings(verifier.observations.evidence(), { proof, terms: termsOf(solve.settings) }),
      files: [],
      unmerged: [],
      fuel: { allocated: 0, spent: 0 },
    }),
  };
}

function withdraw(losers: readonly Solver[]): Step<unknown> {
  return Effect.forEach(losers, (loser) =>
    loser.verification
      ? loser.withdraw("unproven", "Its proof does not hold.")
      : loser.withdraw("skipped", "Another change was chosen."),
  );
}

/**
 * Gives the Solve's end, or else what was tried, for the planner. The change of the last rung becomes the head even
 * without a proof, so that the user can read, recheck or revise it.
 */
export function runWorkers(ladder: Ladder, state: BranchState, before: Tried): Step<Ending | Tried> {
  return Effect.gen(function* () {
    const { solve, settings } = ladder;
    let tried = before;
    for (const [rung, role] of settings.ladder.entries()) {
      if (role === "plan") break;
      const solvers = yield* climb(ladder, state, { ...tried, role, rung });
      const [first, ...others] = solvers;
      if (isSettled(first) || solvers.some(ranOutOfBudget) || rung === settings.ladder.length - 1) {
        if (first.isProven) yield* withdraw(others);
        yield* accept(solve.run, state, { commit: first.state.head, from: first.isProven ? [first.state] : [] });
        return endingOf(ladder, solvers);
      }
      yield* withdraw(solvers);
      tried = first.tried;
    }
    return tried;
  });
}
