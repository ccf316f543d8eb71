import type { CheckResult, CheckSummary, TestFailure, TestResult } from "../types.js";

/** One thing that passed or failed in a run of a check: a test, a file that did not load, or the check as a whole. */
export interface Entry extends Pick<TestResult, "name" | "status" | "file" | "message"> {
  kind: "test" | "load" | "exit";
}

export const maxFailures = 20;

/** Whether the run says anything about single tests. */
export function hasTests(run: CheckResult | undefined): boolean {
  return run?.report !== undefined && run.report.tests.length + run.report.notLoaded.length > 0;
}

/** By name. The exit code has an entry under the check's command, unless failed tests explain it. */
export function entriesOf(run: CheckResult | undefined): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  if (!run) return entries;
  for (const test of run.report?.tests ?? []) entries.set(test.name, { ...test, kind: "test" });
  for (const file of run.report?.notLoaded ?? []) entries.set(file.name, { ...file, status: "failed", kind: "load" });
  const explained = !run.passed && [...entries.values()].some(({ status }) => status === "failed");
  if (!explained || run.exitCode === null)
    entries.set(run.command, { name: run.command, status: run.passed ? "passed" : "failed", kind: "exit" });
  return entries;
}

/** The tests that failed, and the files that did not load. */
export function failuresOf({ report }: CheckResult): TestFailure[] {
  const failed = [...(report?.notLoaded ?? []), ...(report?.tests.filter(({ status }) => status === "failed") ?? [])];
  return failed.map(({ name, message = "" }) => ({ name, message }));
}

export function summarizeCheck(run: CheckResult): CheckSummary {
  const { report, ...summary } = run;
  if (!report || !hasTests(run)) return summary;
  const tests = { passed: 0, failed: report.notLoaded.length, skipped: 0 };
  for (const { status } of report.tests) tests[status]++;
  return { ...summary, tests, failures: failuresOf(run).slice(0, maxFailures) };
}
