// Runs each rival's new tests on the others' code, and puts the rivals in order.

import { assess, type PlannedRun } from "@espalier/proof";
import * as Effect from "effect/Effect";
import type { Step } from "../../engine/step.js";
import { runStep } from "../../engine/task.js";
import type { CheckRound } from "../../journal/outputs.js";
import { examineChange } from "../../verify/change.js";
import { observe } from "../../verify/observe.js";
import { describeStep } from "../../verify/tasks.js";
import { isOptional, termsOf } from "../../verify/terms.js";
import type { TrellisRun } from "../trellis/node.js";
import { compareStandings, type Standing, type Vote, voteOf } from "./ranking.js";
import type { Solver } from "./solver.js";

/** The tests that a rival added or changed. A check that names no tests stands for them whole. */
function suiteOf({ settings }: TrellisRun, { verifier }: Solver): PlannedRun[] {
  const evidence = verifier.observations.evidence();
  if (!evidence.change?.tests.length) return [];
  const { fixed, passOnBase, needNewCode } = assess(evidence, termsOf(settings));
  const own = new Set([...fixed, ...passOnBase, ...needNewCode]);
  return evidence.checks.flatMap(({ result }, index): PlannedRun[] => {
    const tests = result?.report?.tests ?? [];
    if (tests.length === 0) return isOptional(settings.checks[index]) || !result?.passed ? [] : [{ index }];
    const only = tests.filter(({ name }) => own.has(name));
    return only.length > 0 ? [{ index, only }] : [];
  });
}

function voteOn(
  { run, settings }: TrellisRun,
  { code, tests, suite }: { code: Solver; tests: Solver; suite: PlannedRun[] },
): Step<Vote> {
  return Effect.gen(function* () {
    const terms = termsOf(settings);
    const range = { from: code.state.head as string, to: tests.state.head as string };
    const descriptor = code.tasks.check(`with-tests-of-${tests.name}`);
    const mixing = describeStep(code.proofRoot, `mix-with-${tests.name}`, { phase: "settlement", merge: true });
    const { output: mixed } = yield* runStep(
      run,
      { descriptor: mixing, head: range.from, inputs: range },
      async () => ({
        commit: (await examineChange({ workspace: await run.files.workspace(), runId: run.runId }, range, terms))
          ?.newTests,
      }),
    );
    // The two have the same tests, which have passed on both.
    if (!mixed.commit) return 1;
    const { rebuilt, mixedTimeoutMs: timeoutMs } = code.verifier.observations;
    const { output } = yield* runStep(
      run,
      { descriptor, head: mixed.commit },
      async (scope): Promise<CheckRound> => ({
        on: "rival_tests",
        testsOf: tests.name,
        ...(await observe(run, scope, { terms, planned: suite, timeoutMs, rebuilt })),
      }),
    );
    return voteOf(suite, output.checks);
  });
}

function standingOf({ settings, start }: TrellisRun, { verifier, outcome, state }: Solver): Standing {
  const evidence = verifier.observations.evidence();
  const { reasons, fixed } = assess(evidence, termsOf(settings));
  const changed = outcome.status === "complete" && state.head !== start && evidence.change !== undefined;
  const lines = outcome.change?.files.reduce((sum, { added, removed }) => sum + added + removed, 0);
  return {
    mayHold: changed && reasons.length === 0,
    votes: 0,
    isDemonstrated: changed && fixed.length > 0,
    changedLines: lines ?? Number.MAX_SAFE_INTEGER,
  };
}

/** The best comes first. The checks run one at a time, since two runs of a suite may need the same port or service. */
export function rank(solve: TrellisRun, rivals: readonly Solver[]): Step<Solver[]> {
  return Effect.gen(function* () {
    for (const rival of rivals) yield* rival.observe();
    const ranked = rivals.map((rival) => ({ rival, ...standingOf(solve, rival) }));
    const contenders = ranked.filter(({ mayHold }) => mayHold);
    for (const { rival: tests } of contenders) {
      const suite = suiteOf(solve, tests);
      for (const one of suite.length > 0 ? contenders : [])
        one.votes += one.rival === tests ? 1 : yield* voteOn(solve, { code: one.rival, tests, suite });
    }
    return ranked.sort(compareStandings).map(({ rival }) => rival);
  });
}
