// What the observations alone say about a change, before any review.

import { compareTests } from "../change/compare-tests.js";
import type { ChangedFile, ChangeFacts, TestFailure } from "../types.js";
import { type Comparison, compareRuns, type Lists, listNames } from "./compare-runs.js";
import { failuresOf, hasTests, maxFailures } from "./entries.js";
import type { Evidence, Policy } from "./evidence.js";

/** What stands only if a review or the user approves it. */
export interface Approvals {
  /** Existing tests, fixtures, check scripts and runner settings that were changed. */
  files: ChangedFile[];
  lost: string[];
  /** They pass on the result, but their original form fails on the new code or cannot be built there. */
  originalsFailing: string[];
  /** Failures from before the work that a check keeps. They must lie outside the request. */
  keptFailures: string[];
}

export interface Assessment extends Lists {
  comparisons: Comparison[];
  /** Why the result does not hold, whatever a review says. */
  reasons: string[];
  approvals: Approvals;
  notes: string[];
  failures: TestFailure[];
  /** Whether the change has new tests, and none of them ran. */
  newTestsAllSkipped: boolean;
}

const quoted = (text: string): string => JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);

/** Names the first few of a list, and counts the rest. */
export function someOf(names: readonly string[]): string {
  return names.slice(0, 5).map(quoted).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");
}

/** A detected lint or type check that was red before the work says nothing about the work. */
function isAdvisory({ runs: { detected, baseline } }: Comparison): boolean {
  return detected !== undefined && detected !== "test" && baseline?.passed === false;
}

/** Whether the check ends red for failures that it had before. A command that hides them on both sides is taken at its word. */
function keepsFailures({ runs: { baseline, result }, stillFailing }: Comparison): boolean {
  return stillFailing.length > 0 && !(baseline?.passed && result?.passed);
}

function whyCheckFails(comparison: Comparison, { allowFailing }: Policy): string | undefined {
  const { runs, broken, stillFailing } = comparison;
  const { command, result, resultRerun, detected } = runs;
  const check = `The check ${quoted(command)}`;
  const tests = (names: string[]): string[] => names.filter((name) => name !== command);
  if (!result) return undefined;
  if (result.exitCode === null) return `${check} did not finish in time.`;
  if (tests(broken).length > 0) return `${check} has tests that now fail: ${someOf(tests(broken))}.`;
  if (broken.length > 0) return `${check} fails.`;
  const keeps = keepsFailures(comparison);
  if (!keeps && (result.passed || resultRerun?.passed)) return undefined;
  const [named, mayKeep] = [tests(stillFailing), allowFailing || detected !== undefined];
  if (keeps && named.length === 0)
    return mayKeep
      ? `${check} fails, and it names no tests, so old failures cannot be told from new ones.`
      : `${check} fails.`;
  if (keeps && !mayKeep)
    return `${check} must pass, but these tests fail as they did before the work: ${someOf(named)}. If they lie outside the request, use --allow-failing (allowFailing).`;
  if ([result, resultRerun ?? result].every((run) => run.report?.complete)) return undefined;
  return `${check} fails, and it did not report on all of its tests and commands, so its failures cannot be excused.`;
}

/**
 * The test processes that ended early on the result. One that did so in the baseline too is how the project skips those
 * tests, as Go's `TestMain` often does. That is `asBefore` as long as no test has been lost.
 */
function earlyEnds({
  runs: { baseline, result, resultRerun },
  lost,
}: Comparison): Record<"anew" | "asBefore", string[]> {
  const early = [...new Set([result, resultRerun].flatMap((run) => run?.report?.endedEarly ?? []))];
  const before = new Set(lost.length === 0 && hasTests(result) ? baseline?.report?.endedEarly : []);
  return { anew: early.filter((name) => !before.has(name)), asBefore: early.filter((name) => before.has(name)) };
}

function whyTestsAreMissing(comparison: Comparison): string[] {
  const {
    runs: { command },
    vanished,
  } = comparison;
  const early = earlyEnds(comparison).anew;
  return [
    early.length > 0 &&
      `A test process of ${quoted(command)} ended early, before all its tests had run: ${someOf(early)}.`,
    vanished.length > 0 && `No test runs any more in ${someOf(vanished)}, although the change does not edit it.`,
  ].filter((reason) => reason !== false);
}

/** A test that writes its own expectation passes whatever the code does. */
function whyExpectationsAreVoid({ checks, wrote = {} }: Evidence): string[] {
  const before = new Map(wrote.baseline?.map(({ path, blob }) => [path, blob]));
  const written = (kind: "snapshot" | "test"): string[] =>
    (wrote.result ?? [])
      .filter((file) => file.kind === kind)
      .filter(({ path, blob }) => (kind === "test" ? !before.has(path) : before.get(path) !== blob))
      .map(({ path }) => path);
  const reported = checks.flatMap(({ result }) => result?.report?.snapshotsWritten ?? []);
  const [snapshots, tests] = [[...new Set([...written("snapshot"), ...reported])], written("test")];
  return [
    snapshots.length > 0 &&
      `The checks wrote a snapshot for themselves, so it was compared with nothing: ${someOf(snapshots)}. The snapshot must be part of the change.`,
    tests.length > 0 && `The checks rewrote their own tests while they ran: ${someOf(tests)}.`,
  ].filter((reason) => reason !== false);
}

function filesToApprove({ tests, settings }: ChangeFacts): ChangedFile[] {
  const files = [...tests.filter(({ onlyAdds }) => !onlyAdds), ...settings];
  return [...new Map(files.map(({ path, status }) => [path, { path, status }])).values()];
}

/** New tests that the source declares and no check ran. A check that names no tests may have run them unseen. */
function neverRun({ checks, change }: Evidence): string[] {
  const testChecks = checks.filter(({ detected = "test" }) => detected === "test");
  if (!change || !testChecks.every(({ result }) => hasTests(result) && result?.report?.complete)) return [];
  const all = (side: "baseline" | "result") => checks.flatMap((runs) => runs[side]?.report?.tests ?? []);
  return compareTests(change, all("baseline"), all("result")).notRun;
}

function notesOn({ change, wrote = {} }: Evidence, comparisons: readonly Comparison[]): string[] {
  const before = new Set(wrote.baseline?.map(({ path }) => path));
  const rewritten = (wrote.result ?? []).filter(({ kind, path }) => kind === "code" && !before.has(path));
  const notMeasured = comparisons.flatMap(({ notMeasured: names, runs }) => (runs.newTests ? names : []));
  const byExitCode = comparisons.flatMap(({ runs }) => (hasTests(runs.result) ? [] : runs.command));
  const notes: [readonly string[], string][] = [
    [
      comparisons.filter((one) => isAdvisory(one) && !one.runs.result?.passed).map(({ runs }) => runs.command),
      "These checks failed before the work too, and so do not count",
    ],
    [
      comparisons.flatMap((one) => earlyEnds(one).asBefore),
      "Not measured: before and after the work, the test process ends early in",
    ],
    [change?.notSeparated ?? [], "Not measured: the changed tests cannot be separated from the code in"],
    [notMeasured, "Not measured: these tests gave no result on the base code"],
    [
      byExitCode.filter((command) => change?.changedChecks.includes(command)),
      "The change edits the script or the settings of these checks, so their exit codes demonstrate nothing",
    ],
    [rewritten.map(({ path }) => path), "The checks changed these files while they ran"],
  ];
  return notes.flatMap(([names, text]) => (names.length > 0 ? `${text}: ${someOf(names)}.` : []));
}

export function assess(evidence: Evidence, policy: Policy = {}): Assessment {
  const all = evidence.checks.map((runs) => compareRuns(runs, evidence.change));
  const comparisons = all.filter((comparison) => !isAdvisory(comparison));
  const gather = (pick: (comparison: Comparison) => string[]): string[] => [...new Set(comparisons.flatMap(pick))];
  const lists = Object.fromEntries(listNames.map((list) => [list, gather((one) => one[list])])) as Lists;
  const approved = new Set(policy.approved);
  const open = (names: string[]): string[] => names.filter((name) => !approved.has(name));
  const notRun = neverRun(evidence);
  const count = (which: "ran" | "skipped"): number => comparisons.reduce((sum, one) => sum + one.newTests[which], 0);
  const failures = comparisons.flatMap(({ runs }) =>
    [runs.result, runs.resultRerun].flatMap((run) => (run ? failuresOf(run) : [])),
  );
  const messages = new Map(failures.toReversed().map(({ name, message }) => [name, message]));
  return {
    ...lists,
    skipped: [...lists.skipped, ...notRun],
    comparisons,
    reasons: [
      ...(evidence.reasons ?? []),
      ...comparisons.flatMap((one) => [whyCheckFails(one, policy) ?? [], whyTestsAreMissing(one)].flat()),
      ...whyExpectationsAreVoid(evidence),
    ],
    approvals: {
      files: evidence.change ? filesToApprove(evidence.change).filter(({ path }) => !approved.has(path)) : [],
      lost: open(lists.lost),
      originalsFailing: open(gather(({ originalsFailing }) => originalsFailing)),
      keptFailures: open(gather((one) => (keepsFailures(one) ? one.stillFailing : []))),
    },
    notes: notesOn(evidence, all),
    failures: [...lists.broken, ...lists.stillFailing]
      .filter((name) => messages.has(name))
      .slice(0, maxFailures)
      .map((name) => ({ name, message: messages.get(name) ?? "" })),
    newTestsAllSkipped: count("ran") === 0 && count("skipped") + notRun.length > 0,
  };
}

/** What needs an approval and has none, where no review will give one. */
export function whyUnapproved({ approvals }: Assessment, { allowTestChanges }: Policy): string[] {
  const { files, lost, originalsFailing, keptFailures } = approvals;
  const fix = "That needs a review, or --allow-test-changes (allowTestChanges).";
  const paths = files.map(({ path }) => path);
  const changes = [
    paths.length > 0 &&
      `Existing tests, or the scripts or settings of a check, were changed in ${someOf(paths)}. ${fix}`,
    lost.length > 0 && `These tests ran before, and are now skipped or gone: ${someOf(lost)}. ${fix}`,
    originalsFailing.length > 0 &&
      `These tests fail when the original tests are put back: ${someOf(originalsFailing)}. ${fix}`,
  ];
  return [
    ...(allowTestChanges ? [] : changes),
    keptFailures.length > 0 &&
      `These tests still fail, and only a review can agree that they lie outside the request: ${someOf(keptFailures)}.`,
  ].filter((reason) => reason !== false);
}
