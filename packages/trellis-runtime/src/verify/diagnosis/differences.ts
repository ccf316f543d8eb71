// Sets the tests of a check that ran by hand beside those of the same check in a run.

import type { CheckResult, TestResult } from "@espalier/proof";
import { type Symptom, symptomOf, symptomsOf } from "./symptoms.js";

export type Ending = TestResult["status"] | "absent";

export interface Difference {
  /** That of a test, or the command of a check whose tests do not account for its exit code. */
  name: string;
  byHand: Ending;
  inRun: Ending;
  /** From the side on which it did worse. */
  symptoms: Symptom[];
}

const byName = ({ report }: CheckResult): Map<string, TestResult> =>
  new Map(report?.tests.map((test) => [test.name, test]));
const endingOf = ({ passed }: CheckResult): Ending => (passed ? "passed" : "failed");

/** The tests that end differently, and those that are skipped on both sides. */
export function differencesBetween(byHand: CheckResult, inRun: CheckResult): Difference[] {
  const [manual, confined] = [byName(byHand), byName(inRun)];
  const tests = [...new Map([...manual, ...confined])].flatMap(([name, test]): Difference[] => {
    const [before, after] = [manual.get(name), confined.get(name)];
    if (before?.status === after?.status && test.status !== "skipped") return [];
    const unloaded = inRun.report?.notLoaded.filter(({ file }) => !file || file === test.file) ?? [];
    // A test that never ran has no message, so whatever stopped its file or its check stands in.
    const stopped = unloaded.length > 0 ? unloaded.map((one) => symptomOf(one, inRun)) : symptomsOf(inRun).slice(-1);
    const symptoms =
      before?.status === "failed" && after?.status === "passed"
        ? [symptomOf(before, byHand)]
        : after?.status === "failed"
          ? [symptomOf(after, inRun)]
          : [...(after ? [] : stopped), { message: after?.message ?? "", file: test.file }];
    return [{ name, byHand: before?.status ?? "absent", inRun: after?.status ?? "absent", symptoms }];
  });
  if (byHand.passed === inRun.passed || tests.some((test) => [test.byHand, test.inRun].includes("failed")))
    return tests;
  const symptoms = symptomsOf(inRun.passed ? byHand : inRun);
  return [{ name: inRun.command, byHand: endingOf(byHand), inRun: endingOf(inRun), symptoms }, ...tests];
}
