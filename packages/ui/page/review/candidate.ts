// A change that can be reviewed and compared: a run's result, or one that it saved beside that, such as a rival's.

import type { CheckSummary, Proof } from "@espalier/proof";
import type { RunReport, Spend } from "@espalier/trellis-runtime";
import {
  type CheckRound,
  type NodeView,
  proofStatus,
  type RunTree,
  resultRange,
  type Status,
  type StepView,
  type StoredOutcome,
  spendOf,
  summarizeCheck,
  unmergedChanges,
} from "@espalier/trellis-runtime/projection";
import { spaced } from "../model/format.js";

export interface Candidate {
  runId: string;
  /** The start of its commit. Absent for the run's result. */
  change?: string;
  name: string;
  /** Absent while nothing is merged. */
  range?: { from: string; to: string };
  standing: Status;
  proof?: Proof;
  /** Only a result has one. */
  outcome?: StoredOutcome;
  baseline: readonly CheckSummary[];
  checks: readonly CheckSummary[];
  /** How it fared with the tests that its rivals wrote. */
  rivalTests: { of: string; checks: CheckSummary[] }[];
  summary?: string;
  /** Of its own workers and their proofs. Absent where those cannot be told from the rest of the run. */
  spend?: Spend;
}

type Run = RunReport & { tree: RunTree };

const roundsIn = (steps: readonly StepView[]): CheckRound[] =>
  steps.flatMap((step) => (step.type === "check" && step.round && !step.round.rerun ? step.round : []));
const checksOf = (round: CheckRound | undefined): CheckSummary[] => round?.checks.map(summarizeCheck) ?? [];
const baselineOf = ({ all }: RunTree): CheckSummary[] => checksOf(roundsIn(all).find(({ on }) => on === "baseline"));

function rivalTestsIn(steps: readonly StepView[]): Candidate["rivalTests"] {
  return roundsIn(steps).flatMap((round) => (round.testsOf ? { of: round.testsOf, checks: checksOf(round) } : []));
}

/** Each of a Solve's workers goes at the whole request. */
const solversIn = ({ top }: RunTree): NodeView[] =>
  top.filter((step) => step.type === "node").filter(({ tasks }) => tasks[0]?.descriptor.meta.trellis?.strategy);

/** The changes that are not in the result, or not yet. */
export function otherCandidates(state: Run): Candidate[] {
  const { run, tree } = state;
  const solvers = solversIn(tree);
  const saved = new Map(unmergedChanges(state, tree).map(({ name, from, to }) => [to, { name, from }]));
  for (const { name, settlement } of tree.outcomes.length === 0 ? solvers : []) {
    if (settlement?.change) saved.set(settlement.change.commit, { name, from: settlement.change.base });
  }
  return [...saved].map(([to, { name, from }]): Candidate => {
    const node = tree.all.filter((step) => step.type === "node").find((one) => one.settlement?.change?.commit === to);
    const { steps = [], settlement } = node ?? {};
    const proof = steps.findLast((step) => step.type === "verdict")?.proof;
    const isSolver = node !== undefined && solvers.includes(node);
    const unproven = settlement?.status === "skipped" ? "not chosen" : spaced(node?.words ?? "not merged");
    return {
      runId: run.runId,
      change: to.slice(0, 12),
      name: node?.name ?? name,
      // A second try builds on the first, and is read together with it.
      range: { from: (isSolver && run.snapshot?.commit) || from, to },
      standing: proof ? proofStatus(proof) : { tone: node?.tone ?? "stopped", words: unproven },
      proof,
      baseline: baselineOf(tree),
      checks: checksOf(roundsIn(steps).find(({ on }) => on === "result")),
      rivalTests: rivalTestsIn(steps),
      summary: settlement?.summary,
      spend: node && spendOf(node.tasks),
    };
  });
}

export function resultOf(state: Run): Candidate {
  const { run, tree } = state;
  const outcome = tree.outcomes[0]?.outcome;
  const others = otherCandidates(state).map(({ range }) => range?.to);
  const chosen = solversIn(tree).filter(({ settlement }) => {
    return settlement?.change && !others.includes(settlement.change.commit);
  });
  const onHead = roundsIn(tree.all).findLast(({ on, files }) => on === "result" && files?.commit === run.head);
  const { proof, summary, code } = outcome ?? {};
  return {
    runId: run.runId,
    name: "the result",
    range: resultRange(run),
    standing: proof ? proofStatus(proof) : { tone: "stopped", words: "no proof" },
    proof,
    outcome,
    baseline: outcome?.baseline ?? baselineOf(tree),
    checks: outcome?.checks ?? checksOf(onHead),
    rivalTests: rivalTestsIn(chosen.flatMap(({ steps }) => steps)),
    summary: code || outcome?.reasons.includes(summary ?? "") ? undefined : summary,
    spend: chosen.length > 0 && others.length > 0 ? spendOf(chosen.flatMap(({ tasks }) => tasks)) : undefined,
  };
}

export const candidateOf = (state: Run, change: string | undefined): Candidate | undefined =>
  change ? otherCandidates(state).find((other) => other.change === change) : resultOf(state);

/** The paths that the run's proofs took for tests and for the settings of checks. Absent if no proof sorted a change. */
export function sortedPaths({ all }: RunTree): Record<"tests" | "settings", string[]> | undefined {
  const changes = roundsIn(all).flatMap(({ change }) => change ?? []);
  const paths = (kind: "tests" | "settings"): string[] =>
    changes.flatMap((change) => change[kind].map(({ path }) => path));
  return changes.length > 0 ? { tests: paths("tests"), settings: paths("settings") } : undefined;
}
