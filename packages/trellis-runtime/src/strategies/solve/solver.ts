// One worker's go at the whole request: a first try and, if that does not stand, a second one with its edits in place.

import { checkEntry, type Entry, findBreach, nodeKey, outcomeEntry, type Role } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { accept, type BranchState, forkState } from "../../engine/branch-state.js";
import type { Step } from "../../engine/step.js";
import { keyOf } from "../../journal/events.js";
import type { RecordedProof } from "../../journal/outputs.js";
import { countingResultsOf } from "../../verify/outcome.js";
import { type ProofRoot, proofTasks } from "../../verify/tasks.js";
import { termsOf } from "../../verify/terms.js";
import type { ProofTasks, Verification, Verifier } from "../../verify/verifier.js";
import { metaOf, type PlacedNode, placeRoot, type SettledNode, type TrellisRun } from "../trellis/node.js";
import { verifierFor } from "../trellis/root-proof.js";
import { recordSettlement } from "../trellis/settlement.js";
import { runWorker } from "../trellis/worker.js";

/** What the rungs before have left for the next. */
export type Tried = Required<Pick<PlacedNode, "tried" | "inputs">>;

export interface SolverPlace extends Tried {
  name: string;
  role: Role;
  agent: PlacedNode["agent"];
  /** The place of its rung in the ladder. */
  rung: number;
}

/** The first try of the node with this name. */
export function placeSolver(
  solve: Pick<TrellisRun, "settings" | "enclosing">,
  { name, role, rung, ...given }: SolverPlace,
): PlacedNode {
  const root = placeRoot(solve.settings, solve.enclosing);
  return {
    ...given,
    key: nodeKey({ author: root.key, generation: rung, node: name }),
    parent: root.key,
    depth: 1,
    generation: rung,
    assignment: { ...root.assignment, id: name, role, work: "execute" },
    fuel: 0,
  };
}

export class Solver {
  readonly verifier: Verifier;
  readonly state: BranchState;
  /** The verdict on the latest try, once there is one. */
  verification: Verification | undefined;
  private readonly tries: { placed: PlacedNode; outcome: SettledNode }[] = [];
  /** What the checks and the review said of the tries before the latest. */
  private earlier: Entry[] = [];

  /** It works in a line of steps of its own, which starts from `parent`. */
  constructor(
    private readonly solve: TrellisRun,
    parent: BranchState,
    private readonly place: SolverPlace,
  ) {
    this.state = forkState(parent);
    this.verifier = verifierFor(solve);
  }

  get name(): string {
    return this.place.name;
  }

  /** Of the latest try. */
  get outcome(): SettledNode {
    return this.latest.outcome;
  }

  get proofRoot(): ProofRoot {
    return { ...metaOf(this.solve, this.latest.placed), memoryConfig: this.solve.enclosing.memory };
  }

  get tasks(): ProofTasks {
    return proofTasks(this.proofRoot);
  }

  get isProven(): boolean {
    return this.verification?.proof.reasons.length === 0;
  }

  /** A worker that is blocked, or whose call failed, would only end the same way. */
  get mayRetry(): boolean {
    const { status, code } = this.outcome;
    return status === "complete" || status === "unproven" || code === "policy_violation" || code === "invalid_return";
  }

  private get latest(): { placed: PlacedNode; outcome: SettledNode } {
    return this.tries.at(-1) as { placed: PlacedNode; outcome: SettledNode };
  }

  work(): Step<void> {
    return this.call(this.place);
  }

  retry(): Step<void> {
    return Effect.gen({ self: this }, function* () {
      const { solve, state, place } = this;
      const { change, agent } = this.outcome;
      const isAllowed = change && !findBreach(change, { protectedPaths: solve.run.protectedPaths });
      if (isAllowed) yield* accept(solve.run, state, { commit: change.commit, agent });
      const edits = isAllowed ? "Its edits are in your files: mend them" : "Your files have none of its edits";
      const own = { ...outcomeEntry(this.outcome), head: `Your own first try did not stand. ${edits}` };
      this.earlier = this.findings();
      this.verification = undefined;
      yield* this.call({ ...place, name: `${place.name}-again`, tried: [...place.tried, own, ...this.earlier] });
    });
  }

  /** Runs the checks that the latest try needs, and pays for no review. */
  observe(): Step<void> {
    return Effect.suspend(() =>
      this.outcome.status === "complete" && this.state.head !== this.solve.start
        ? this.verifier.observations.complete(this.state.head, {
            describe: this.tasks.check,
            policy: termsOf(this.solve.settings),
          })
        : Effect.void,
    );
  }

  /** A diff that has been reviewed, for one of its `rivals` or before a resume, keeps that verdict. */
  prove(rivals: readonly Solver[]): Step<void> {
    return Effect.gen({ self: this }, function* () {
      const { state, verifier, outcome } = this;
      if (outcome.status !== "complete") return;
      yield* this.observe();
      const isObserved = this.solve.settings.checks.length > 0;
      const changed = state.head !== this.solve.start && (!isObserved || verifier.observations.change);
      const setAside = this.solve.run.history.setAside.get(keyOf(this.tasks.verdict))?.output as
        | RecordedProof
        | undefined;
      const proven = [setAside, ...rivals.map(({ verification }) => verification)];
      this.verification = yield* verifier.verify(state, {
        tasks: this.tasks,
        editors: [...(this.solve.earlierEditors ?? []), ...state.editors],
        claims: state.claims,
        reasons: changed ? [] : ["The worker changed no file."],
        claim: outcome.summary,
        paidReviews: proven.flatMap((one) => one?.proof.review ?? []),
      });
    });
  }

  /** Records that its changes are not part of the result. Each stays saved. */
  withdraw(status: "unproven" | "skipped", why: string): Step<unknown> {
    this.verifier.refuteIfFailing(this.state.claims);
    return Effect.forEach(this.tries, ({ placed, outcome }) => {
      const { change, summary } = outcome;
      if (outcome.status !== "complete") return Effect.void;
      return recordSettlement(this.solve, placed, {
        step: "withdrawn",
        head: null,
        decide: () => ({
          ...outcome,
          status,
          summary: `${why} It had reported: ${summary}`,
          change: change && { ...change, merged: false },
        }),
      });
    });
  }

  /** What a later rung is told of it. */
  get tried(): Tried {
    const inputs = this.tries.map(({ outcome: { change, status, ...outcome } }) => ({
      ...outcome,
      status: status === "complete" ? ("unproven" as const) : status,
      change: change && { ...change, merged: false },
    }));
    return { inputs, tried: [...this.place.tried, ...this.earlier, ...this.findings()] };
  }

  private findings(): Entry[] {
    const { verification, outcome, verifier } = this;
    if (!verification) return [outcomeEntry(outcome)];
    const { reasons, review } = verification.proof;
    const findings = review && !review.passed ? review.findings.map((finding) => `finding: ${finding}`) : [];
    const failing = countingResultsOf(verifier.observations.evidence()).filter(({ passed }) => !passed);
    return [
      { head: `The proof of ${outcome.node} does not hold`, details: [...reasons, ...findings] },
      ...failing.map((check) => checkEntry(check, `after ${outcome.node}`)),
    ];
  }

  private call(place: SolverPlace): Step<void> {
    const placed = placeSolver(this.solve, place);
    return Effect.map(
      runWorker(this.solve, this.state, placed),
      (outcome) => void this.tries.push({ placed, outcome }),
    );
  }
}
