// How the tests stand while a run goes on: on the code that it began with, and on its latest result. This only shows
// the rounds of checks. What they prove is for the verdict to say.

import type { CheckResult, TestResult } from "@espalier/proof";
import type { TaskView } from "@espalier/trellis-runtime";
import { type CheckRound, checkRoundOf, whole } from "@espalier/trellis-runtime/projection";
import { type Colors, first } from "./format.js";
import { oneLine } from "./terminal.js";

/** A `flaky` test gave two results on the same files. */
type State = TestResult["status"] | "flaky";
type Tests = Map<string, { name: string; state: State }>;
type Tally = Partial<Record<State, number>>;

export interface TestBoard {
  baseline?: Tally;
  result?: Tally;
  /** The tests that fail or have changed, with those that fail now first. `before` is absent for a new test. */
  tests: { name: string; before?: State; after?: State }[];
}

/** A check whose report does not explain its exit code counts as one test. */
function statesIn({ command, passed, report }: CheckResult): [name: string, state: State][] {
  const states = [
    ...(report?.tests ?? []).map(({ name, status }): [string, State] => [name, status]),
    ...(report?.notLoaded ?? []).map(({ name }): [string, State] => [name, "failed"]),
  ];
  const isExplained = passed ? states.length > 0 : states.some(([, state]) => state === "failed");
  return isExplained ? states : [...states, [command, passed ? "passed" : "failed"]];
}

function testsOf(rounds: readonly CheckRound[]): Tests {
  const tests: Tests = new Map();
  for (const { checks, rerun } of rounds) {
    for (const check of checks) {
      for (const [name, state] of statesIn(check)) {
        const key = `${check.command}\0${name}`;
        const earlier = tests.get(key)?.state;
        if (!rerun) tests.set(key, { name, state });
        else if (earlier && earlier !== state && state !== "skipped") tests.set(key, { name, state: "flaky" });
      }
    }
  }
  return tests;
}

function tallyOf(tests: Tests): Tally | undefined {
  const tally: Tally = {};
  for (const { state } of tests.values()) tally[state] = (tally[state] ?? 0) + 1;
  return tests.size > 0 ? tally : undefined;
}

/** The latest baseline, and the rounds of the latest result since. Rivals' rounds are told apart by their keys. */
function latestRounds(tasks: readonly TaskView[]): CheckRound[] {
  const all = tasks.flatMap((task) => {
    const round = task.status !== "discarded" && checkRoundOf(task);
    return round ? { round, key: task.descriptor.meta.trellis?.key } : [];
  });
  const latest = (on: CheckRound["on"]): number => all.findLastIndex(({ round }) => round.on === on && !round.rerun);
  const [baselineAt, resultAt] = [latest("baseline"), latest("result")];
  return all
    .filter(({ round, key }, at) =>
      round.on === "baseline"
        ? at >= baselineAt
        : resultAt > baselineAt && at >= resultAt && key === all[resultAt]?.key,
    )
    .map(({ round }) => round);
}

function urgencyOf({ before, after }: TestBoard["tests"][number]): number {
  if (after === "failed") return before === "failed" ? 2 : 0;
  return before === "failed" ? 1 : 3;
}

export function testBoardOf(tasks: readonly TaskView[]): TestBoard {
  const rounds = latestRounds(tasks);
  const on = (side: CheckRound["on"]): Tests => testsOf(rounds.filter((round) => round.on === side));
  const [baseline, result] = [on("baseline"), on("result")];
  // Only the run of the new tests on the old code shows that a new test was red.
  const old = new Map([...baseline, ...on("new_tests")]);
  const tests = [...(result.size > 0 ? result : baseline)]
    .map(([key, { name }]) => ({ name, before: old.get(key)?.state, after: result.get(key)?.state }))
    .filter(({ before, after = before }) => after === "failed" || after !== before);
  return {
    baseline: tallyOf(baseline),
    result: tallyOf(result),
    tests: tests.sort((one, other) => urgencyOf(one) - urgencyOf(other)),
  };
}

/** A line of totals, and at most `most` lines of single tests. There is none before the first round. */
export function boardLines(board: TestBoard, { most, colors }: { most: number; colors: Colors }): string[] {
  const paints = { passed: colors.green, failed: colors.red, flaky: colors.yellow, skipped: colors.dim };
  const marks = { passed: "✓", failed: "✗", flaky: "~", skipped: "-" };
  const mark = (state?: State): string => (state ? paints[state](marks[state]) : colors.dim("·"));
  const totals = (tally: Tally): string =>
    (["failed", "passed", "flaky"] as const)
      .flatMap((state) => (tally[state] ? paints[state](`${whole(tally[state])} ${state}`) : []))
      .join(", ") || "all skipped";
  const sides = [board.baseline, board.result].flatMap((tally) => (tally ? totals(tally) : []));
  if (sides.length === 0) return [];
  const headline = `${colors.bold("Tests")}  ${sides.join(" → ")}${board.result ? "" : " before the work"}`;
  if (most <= 0) return [headline];
  const shown = board.tests.length > most ? most - 1 : most;
  const lines = board.tests.map(({ name, before, after }, at) =>
    at < shown ? `${mark(before)}${after ? ` → ${mark(after)}` : ""} ${oneLine(name)}` : "",
  );
  return [headline, ...first(lines, shown).map((line) => `  ${line}`)];
}
