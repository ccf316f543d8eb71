// What the runs of the checks on a commit and its parent say of it as a case.

import { assess, type CheckResult, type Evidence, entriesOf, type Policy, summarizeCheck } from "@espalier/proof";
import type { Fix } from "../cases/read.js";
import { missesIn } from "../scoring/hidden-tests.js";

export const dropReasons = {
  merge: "it is a merge",
  no_parent: "it has no parent here",
  no_tests: "it changes no test",
  no_code: "it changes no code",
  no_request: "its message does not say what to do",
  settings: "it changes how the tests run",
  inseparable: "its tests cannot be separated from its code",
  seen_before: "its code or its tests were in the history before",
  unusable: "its files cannot be had",
  checks_fail: "the checks do not hold on it",
  pass_on_parent: "its tests pass on the parent too",
  new_names: "its tests fail on the parent only for want of new names",
  flaky: "its tests are flaky",
};
export type DropReason = keyof typeof dropReasons;

export interface Drop {
  reason: DropReason;
  detail?: string;
}

type Tests = Required<Pick<Fix, "tests" | "excused">>;

/** Why a run on the commit itself failed, in a line. */
function causeIn(results: readonly (CheckResult | undefined)[]): string {
  const failed = results.find((result) => result && !result.passed);
  const [first] = (failed && summarizeCheck(failed).failures) ?? [];
  return (first ? `${first.name}: ${first.message}` : (failed?.output.trim().slice(-200) ?? "")).slice(0, 200);
}

/** Ask once the proof needs no more observations. */
export function testsThatShow(evidence: Evidence, policy: Policy): Tests | Drop {
  const { reasons, fixed, needNewCode, stillFailing, flaky, notes } = assess(evidence, policy);
  if (reasons.length > 0) {
    const detail = `${reasons[0]} ${causeIn(evidence.checks.map(({ result }) => result))}`;
    return { reason: "checks_fail", detail: detail.trim() };
  }
  if (fixed.length === 0) {
    if (needNewCode.length > 0) return { reason: "new_names", detail: needNewCode[0] };
    if (flaky.length > 0) return { reason: "flaky", detail: flaky[0] };
    const hangs = evidence.checks.some(({ newTests }) => newTests?.exitCode === null);
    return hangs
      ? { reason: "checks_fail", detail: "Its tests never end on the parent." }
      : { reason: "pass_on_parent", detail: notes[0] };
  }
  // No request tells an agent every name that the real fix chose.
  const notLoaded = evidence.checks.flatMap(({ newTests }) => newTests?.report?.notLoaded ?? []);
  const endedEarly = evidence.checks.flatMap(({ result }) => result?.report?.endedEarly ?? []);
  const excused = [...stillFailing, ...flaky, ...needNewCode, ...notLoaded.map(({ name }) => name), ...endedEarly];
  return { tests: fixed, excused: [...new Set(excused)] };
}

/** Keeps the tests that did the same in a second run on each side. All others that failed on the commit are excused. */
export function confirmed(
  first: Tests,
  { onCommit, onParent }: Record<"onCommit" | "onParent", readonly CheckResult[]>,
): Tests | Drop {
  const unsteady = missesIn(onCommit, first);
  const failsAgain = (name: string): boolean =>
    onParent.some((result) => entriesOf(result).get(name)?.status === "failed");
  const tests = first.tests.filter((name) => !unsteady.includes(name) && failsAgain(name));
  if (tests.length === 0) return { reason: "flaky", detail: first.tests[0] };
  const excused = new Set([...first.excused, ...unsteady, ...first.tests.filter((name) => !tests.includes(name))]);
  return { tests, excused: [...excused] };
}
