// Which checks to run next, and on which files. It asks for as few runs as can still decide the verdict.

import { sharingProcess } from "../results/isolation.js";
import type { TestId } from "../types.js";
import { assess, whyUnapproved } from "./assess.js";
import type { Comparison } from "./compare-runs.js";
import { hasTests } from "./entries.js";
import type { CheckRuns, Evidence, Observation, Policy } from "./evidence.js";

export interface PlannedRun {
  /** The place of the check in the evidence. */
  index: number;
  /** The tests that matter. Absent: all of them. */
  only?: TestId[];
}

export interface Plan {
  observation: Observation;
  runs: PlannedRun[];
}

type Scope = Pick<PlannedRun, "only"> | undefined;

const testsIn = (runs: CheckRuns, side: "baseline" | "result"): TestId[] => runs[side]?.report?.tests ?? [];

const filesOf = (runs: CheckRuns): (string | undefined)[] =>
  [...testsIn(runs, "baseline"), ...testsIn(runs, "result")].map(({ file }) => file);

/** The tests with these names. A check whose exit code is among them must run whole. */
function named(runs: CheckRuns, side: "baseline" | "result", names: readonly string[]): Scope {
  if (names.length === 0) return undefined;
  const wanted = new Set(names);
  return wanted.has(runs.command) ? {} : { only: testsIn(runs, side).filter(({ name }) => wanted.has(name)) };
}

/** What a check must run when code and tests are mixed. A changed file that holds no tests, such as a fixture, may concern any. */
function mixedScope({ checks, change }: Evidence, { runs, undecided }: Comparison, side: "baseline" | "result"): Scope {
  const changed = new Set(change?.tests.map(({ path }) => path));
  const known = new Set(checks.flatMap(filesOf));
  if ([...changed].some((path) => !known.has(path))) return {};
  if (!hasTests(runs.result)) return undecided.baselineRerun.length > 0 ? {} : undefined;
  const mayBeFixed = new Set(undecided.baselineRerun);
  if (mayBeFixed.has(runs.command)) return {};
  if (!filesOf(runs).some((file) => file !== undefined && changed.has(file))) return undefined;
  const runners = [...new Set(testsIn(runs, "result").map(({ runner }) => runner))];
  const reached =
    side === "result" ? [] : runners.flatMap((runner) => change?.tests.map((file) => sharingProcess(runner, file)));
  if (reached.includes(undefined)) return {};
  const isConcerned = (file: string): boolean => changed.has(file) || reached.some((shares) => shares?.(file));
  const files = new Set([...new Set(filesOf(runs))].filter((file) => file !== undefined && isConcerned(file)));
  const only = testsIn(runs, side).filter(({ name, file }) => files.has(file) || mayBeFixed.has(name));
  return only.length > 0 ? { only } : undefined;
}

/** The next observation that the proof needs, or undefined when it needs no more, as it does once it has failed. */
export function nextObservation(evidence: Evidence, policy: Policy = {}): Plan | undefined {
  const { checks, change } = evidence;
  for (const observation of ["baseline", "result"] as const) {
    const runs = checks.flatMap((check, index) => (check[observation] ? [] : { index }));
    if (runs.length > 0) return { observation, runs };
  }
  const assessment = assess(evidence, policy);
  const plan = (observation: Observation, scopeOf: (comparison: Comparison) => Scope): Plan | undefined => {
    const runs = assessment.comparisons.flatMap((comparison) => {
      const scope = comparison.runs[observation] ? undefined : scopeOf(comparison);
      return scope ? { index: checks.indexOf(comparison.runs), ...scope } : [];
    });
    return runs.length > 0 ? { observation, runs } : undefined;
  };
  const rerun = plan("resultRerun", ({ undecided }) => (undecided.resultRerun.length > 0 ? {} : undefined));
  if (rerun || !change) return rerun;
  if (assessment.reasons.length > 0) return undefined;
  if (policy.review === false && whyUnapproved(assessment, policy).length > 0) return undefined;
  const mixed = (observation: Observation, side: "baseline" | "result"): Plan | undefined =>
    change.tests.length > 0 ? plan(observation, (comparison) => mixedScope(evidence, comparison, side)) : undefined;
  return (
    mixed("originalTests", "baseline") ??
    mixed("newTests", "result") ??
    plan("newTestsRerun", ({ runs, undecided }) => named(runs, "result", undecided.newTestsRerun)) ??
    plan("baselineRerun", ({ runs, undecided }) => named(runs, "baseline", undecided.baselineRerun))
  );
}
