// Follows each test of one check through all the runs of that check.

import { compareTests } from "../change/compare-tests.js";
import type { ChangeFacts, Proof } from "../types.js";
import { type Entry, entriesOf, hasTests } from "./entries.js";
import type { CheckRuns } from "./evidence.js";
import { checkLacksNewCode, lacksNewCode } from "./missing-code.js";

export const listNames = [
  "fixed",
  "needNewCode",
  "broken",
  "lost",
  "stillFailing",
  "flaky",
  "skipped",
  "edited",
  "passOnBase",
] as const satisfies (keyof Proof)[];

export type Lists = Record<(typeof listNames)[number], string[]>;

export interface Comparison extends Lists {
  runs: CheckRuns;
  /** They pass on the result, but their original form fails on the new code or cannot be built there. */
  originalsFailing: string[];
  /** The unedited files in which no test runs any more. The check's command stands for tests whose file is unknown. */
  vanished: string[];
  /** New or changed tests that pass, and of which the run on the base code says nothing. */
  notMeasured: string[];
  /** How many of the change's new tests ran on the result, and how many were skipped. */
  newTests: { ran: number; skipped: number };
  /** The tests whose place in a list depends on a second run that has not taken place. */
  undecided: Record<"resultRerun" | "baselineRerun" | "newTestsRerun", string[]>;
}

/** One test, as each run saw it. */
interface Track {
  entry: Entry;
  /** `new`: the baseline did not have it. `edited`: its own code changed. */
  form: "new" | "edited" | "same";
  baseline?: Entry["status"];
  baselineRerun?: Entry["status"];
  /** In the run of the result that `entry` is not from. */
  otherResult?: Entry["status"];
  originalTests?: Entry["status"];
  newTests?: Entry;
  newTestsRerun?: Entry["status"];
}

type Place = keyof Lists | "notMeasured" | keyof Comparison["undecided"] | undefined;

const noChange: ChangeFacts = { code: [], tests: [], settings: [], changedChecks: [], notSeparated: [], newNames: [] };

function changedPaths({ code, tests, settings }: ChangeFacts): Set<string> {
  return new Set([...code, ...tests, ...settings].map(({ path }) => path));
}

/** For a test that failed in at least one run of the result. */
function placeFailing({ entry, form, baseline, otherResult }: Track, runs: CheckRuns): Place {
  const passedOnce = entry.status === "passed" || otherResult === "passed";
  if (passedOnce) return form === "same" ? "flaky" : "broken";
  if (baseline === "failed") return "stillFailing";
  const mayBeFlaky = form === "same" && entry.kind !== "load" && runs.result?.exitCode !== null;
  return mayBeFlaky && !runs.resultRerun ? "resultRerun" : "broken";
}

/** For a passing test that the change wrote. Only its new form on the base code counts. */
function placeWritten({ entry, form, newTests }: Track, runs: CheckRuns, change: ChangeFacts): Place {
  if (newTests?.status === "passed") return "passOnBase";
  if (newTests?.status === "failed") return lacksNewCode(newTests.message ?? "", change) ? "needNewCode" : "fixed";
  const onBase = runs.newTests ?? (form === "new" ? runs.baseline : undefined);
  if (onBase?.exitCode === null) return "notMeasured";
  const didNotBuild = onBase?.passed === false && (!hasTests(onBase) || onBase.report?.notLoaded.length !== 0);
  const inNewFile = change.code.some(({ path, status }) => status === "added" && path === entry.file);
  return didNotBuild || inNewFile ? "needNewCode" : "notMeasured";
}

/** For a passing test whose own code is as it was. It counts as fixed only after two failures on the base code. */
function placeUnchanged(track: Track, runs: CheckRuns, change: ChangeFacts): Place {
  const { baseline, newTests, originalTests } = track;
  const afterRerun = (rerun: "baselineRerun" | "newTestsRerun"): Place => {
    if (!runs[rerun]) return rerun;
    return track[rerun] === "failed" ? "fixed" : track[rerun] === "passed" ? "flaky" : undefined;
  };
  if (newTests?.status === "failed") {
    if (baseline === "failed") return "fixed";
    return lacksNewCode(newTests.message ?? "", change) ? "needNewCode" : afterRerun("newTestsRerun");
  }
  if (baseline !== "failed") return undefined;
  if (originalTests === "failed") return newTests?.status === "passed" ? "passOnBase" : undefined;
  return newTests?.status === "passed" ? "flaky" : afterRerun("baselineRerun");
}

/** For a check that passes, where its exit code stands for one test. */
function placeExit(track: Track, runs: CheckRuns, change: ChangeFacts): Place {
  if (change.changedChecks.includes(runs.command)) return undefined;
  if (track.baseline === "failed") return placeUnchanged(track, runs, change);
  if (hasTests(runs.result) || !runs.newTests || runs.newTests.exitCode === null) return undefined;
  if (runs.newTests.passed) return "passOnBase";
  return checkLacksNewCode(runs.newTests.output, change) ? "needNewCode" : placeUnchanged(track, runs, change);
}

function placeOf(track: Track, runs: CheckRuns, change: ChangeFacts): Place {
  const { entry, form, otherResult } = track;
  if (entry.status === "failed" || otherResult === "failed") return placeFailing(track, runs);
  if (entry.status === "skipped") return undefined;
  if (entry.kind === "exit") return placeExit(track, runs, change);
  return (form === "same" ? placeUnchanged : placeWritten)(track, runs, change);
}

/** The tests that ran in the baseline and do not run on the result, and the unedited files that have none left. */
function findLost(
  before: Iterable<Entry>,
  after: Map<string, Entry>,
  { renamed, change, command }: { renamed: Map<string, string>; change: ChangeFacts; command: string },
): Pick<Comparison, "lost" | "vanished"> {
  const running = [...after.values()].filter(({ kind, status }) => kind !== "exit" && status !== "skipped");
  const runningFiles = new Set(running.map(({ file }) => file));
  const lost = [...before].filter(({ name, kind, status, file }) => {
    if (kind === "load") return file !== undefined && !runningFiles.has(file) && !after.has(name);
    const now = after.get(renamed.get(name) ?? name)?.status ?? "skipped";
    return kind === "test" && status !== "skipped" && now === "skipped";
  });
  const edited = changedPaths(change);
  const vanished = lost.flatMap(({ file, kind }) => {
    if (file === undefined) return running.length === 0 && change.tests.length === 0 ? command : [];
    return kind === "load" || edited.has(file) || runningFiles.has(file) ? [] : file;
  });
  return { lost: lost.map(({ name }) => name), vanished: [...new Set(vanished)] };
}

export function compareRuns(runs: CheckRuns, change: ChangeFacts = noChange): Comparison {
  // A rerun that passed is the fuller picture, since the first run may have stopped at its failure.
  const [main, other] = runs.resultRerun?.passed ? [runs.resultRerun, runs.result] : [runs.result, runs.resultRerun];
  const [result, otherResult] = [entriesOf(main), entriesOf(other)];
  const [baseline, baselineRerun] = [entriesOf(runs.baseline), entriesOf(runs.baselineRerun)];
  const [newTests, newTestsRerun] = [entriesOf(runs.newTests), entriesOf(runs.newTestsRerun)];
  const originals = entriesOf(runs.originalTests);
  const matched = compareTests(change, runs.baseline?.report?.tests ?? [], main?.report?.tests ?? []);
  const renamed = new Map(Object.entries(matched.renamed));
  const oldNames = new Map([...renamed].map(([old, now]) => [now, old]));
  const [edited, paths] = [new Set(matched.edited), changedPaths(change)];
  const checkEdited = change.changedChecks.includes(runs.command) || (change.tests.length > 0 && !hasTests(main));

  const places = new Map<Place, string[]>();
  const add = (place: Place, name: string): unknown => places.get(place)?.push(name) ?? places.set(place, [name]);
  const counts = { ran: 0, skipped: 0 };
  const failedOnce = [...otherResult.values()].filter(({ name, status }) => status === "failed" && !result.has(name));
  for (const entry of [...result.values(), ...failedOnce]) {
    const { name, kind, status, file } = entry;
    const old = oldNames.get(name) ?? name;
    const isNew = kind === "test" && !baseline.has(old);
    const form = isNew ? "new" : (kind === "exit" ? checkEdited : edited.has(name)) ? "edited" : "same";
    const track: Track = {
      entry,
      form,
      baseline: baseline.get(old)?.status,
      baselineRerun: baselineRerun.get(old)?.status,
      otherResult: result.has(name) ? otherResult.get(name)?.status : undefined,
      originalTests: originals.get(old)?.status,
      newTests: newTests.get(name),
      newTestsRerun: newTestsRerun.get(name)?.status,
    };
    add(placeOf(track, runs, change), name);
    if (kind !== "test" || form === "same") continue;
    // A test can also be new to the report because the baseline never got as far as its file.
    const isWritten = file === undefined ? change.tests.length > 0 : paths.has(file);
    if (form === "edited") add("edited", name);
    if (isWritten && status === "skipped") add("skipped", name);
    if (isWritten && isNew) counts[status === "skipped" ? "skipped" : "ran"]++;
  }

  const at = (place: Place): string[] => places.get(place) ?? [];
  const excused = new Set([...at("stillFailing"), ...at("flaky")]);
  const tellsOfAll = main !== undefined && (main.passed || main.report?.complete === true);
  return {
    ...(Object.fromEntries(listNames.map((list) => [list, at(list)])) as Lists),
    ...findLost(tellsOfAll ? baseline.values() : [], result, { renamed, change, command: runs.command }),
    runs,
    broken: [...at("broken"), ...at("resultRerun")],
    originalsFailing: [...originals.values()]
      .filter(({ name, status }) => status === "failed" && !excused.has(renamed.get(name) ?? name))
      .map(({ name }) => name),
    notMeasured: at("notMeasured"),
    newTests: counts,
    undecided: {
      resultRerun: at("broken").length === 0 ? at("resultRerun") : [],
      baselineRerun: at("baselineRerun").map((name) => oldNames.get(name) ?? name),
      newTestsRerun: at("newTestsRerun"),
    },
  };
}
