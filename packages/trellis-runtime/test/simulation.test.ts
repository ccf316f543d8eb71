import { expect, it, vi } from "vitest";
import { simulate } from "../../../test-support/simulation/index.js";

// These agents start no process, and the search for leftovers would take a third of the time. Real kills test it.
vi.mock("../../workspace/src/process/tags.js", async (original) => ({
  ...(await original()),
  endTaggedProcesses: async () => 0,
}));

const proofs = { git: true, proofs: true };
const solves = { ...proofs, solve: true };
const allCrashes = { perRun: Number.POSITIVE_INFINITY };
const inProofs = { ...allCrashes, only: /./ };

/** A long run goes through these in turn, with a new seed each time. */
const kinds = {
  "all crashes in one run": [{}, allCrashes],
  "git, all crashes in one run": [{ git: true }, allCrashes],
  "proofs, all crashes in one run": [proofs, allCrashes],
  "crashes in proofs": [proofs, inProofs],
  "a tight budget, crashes in proofs": [{ ...proofs, tight: true }, inProofs],
  "eight crashes a run": [{}, { perRun: 8 }],
  "a tight budget, eight crashes a run": [{ tight: true }, { perRun: 8 }],
  "one crash a run": [{}, { perRun: 1 }],
  "git, eight crashes a run": [{ git: true }, { perRun: 8 }],
  "proofs, eight crashes a run": [proofs, { perRun: 8 }],
  "Solve, all crashes in one run": [solves, allCrashes],
  "Solve, crashes at results": [solves, { ...allCrashes, only: /task\.finished/ }],
  "Solve, a tight budget, crashes at results": [
    { ...solves, tight: true },
    { ...allCrashes, only: /task\.finished/ },
  ],
};
const check = (kind, seed, { odds, ...more } = {}) =>
  simulate({ seed, odds, ...kinds[kind][0] }, { ...kinds[kind][1], ...more });

/** In the sample, a proof crashes just before and just after each result. The odds lead each workflow to other parts of it. */
const atResults = (odds) => {
  const short = { secondProof: 0, laterEdit: 0, smallProgram: 1, flakyCheck: 0, noReview: 0, breaksTest: 0 };
  return { only: /task\.finished/, odds: { ...short, addsTest: 0, editsTest: 0, mendsOldFailure: 0, ...odds } };
};
const twoReviews = {
  isTrellis: 1,
  oldFailure: 1,
  report: 1,
  final: 1,
  reviewFails: 0.6,
  reviewCrashes: 0,
  reviewNode: 0.4,
  reviewNodeFails: 1,
};
const failedNode = { isTrellis: 1, oldFailure: 0, final: 1, reviewNode: 1, reviewNodeFails: 1 };
const mishaps = {
  isTrellis: 0,
  laterEdit: 1,
  oldFailure: 0,
  flakyCheck: 1,
  reviewIsCostly: 1,
  reviewCrashes: 1,
  reviewGarbles: 1,
  reviewFails: 0,
};
const newTests = {
  isTrellis: 0,
  secondProof: 1,
  oldFailure: 1,
  report: 0,
  noReview: 1,
  addsTest: 0.5,
  mendsOldFailure: 1,
};
const undone = { isTrellis: 0, laterEdit: 1, oldFailure: 0, breaksTest: 0.5, reviewFails: 0, reviewCrashes: 0 };
/** A Solve has many tasks, so in the sample it crashes only after their results. */
const afterResults = (odds) => ({
  ...atResults({ twoWorkerRungs: 0, planRung: 1, oldFailure: 0, reviewCrashes: 0, reviewGarbles: 0, ...odds }),
  only: /after task\.finished/,
});
const handOver = { rivals: 0, firstTryBreaks: 1, repairsTest: 0, reviewNode: 0, reviewFails: 0, final: 1 };
const rivalry = { rivals: 1, firstTryBreaks: 0, addsTest: 1, report: 1, reviewFails: 0 };

const sample = [
  ["git, all crashes in one run", 302, { perRun: 40, every: 100 }],
  ["all crashes in one run", 107],
  ["a tight budget, eight crashes a run", 101, { every: 8 }],
  ["one crash a run", 122, { every: 7 }],
  ["crashes in proofs", 4, atResults(twoReviews)],
  ["crashes in proofs", 7, atResults(failedNode)],
  ["a tight budget, crashes in proofs", 3, atResults(mishaps)],
  ["crashes in proofs", 3, atResults(newTests)],
  ["crashes in proofs", 28, atResults(undone)],
  ["Solve, crashes at results", 2, afterResults(handOver)],
  ["Solve, crashes at results", 2, afterResults(rivalry)],
];

/** The sample must reach all of these, or it shows too little. */
const wanted = [
  "nested_author merge_conflict loop budget_exhausted question.answered approval.decided tool.finished memory.queued",
  "baseline baseline_reused baseline_rerun result result_rerun original_tests new_tests new_tests_rerun",
  "review_pass review_fail review_invalid_return review_crash review_budget_exhausted second_review failed_review_node",
  "final_program review_off allowed_failure flaky trellis_complete prove_complete",
  "final_checks_result final_checks_complete final_checks_unproven",
  "solve_second_try solve_withdrawn solve_plan_initial solve_plan_worker solve_rival rival_tests solve_complete",
].flatMap((line) => line.split(" "));

const { CRASHES, SEED = "0", KIND } = process.env;

if (CRASHES) {
  it(`${CRASHES} crashes change nothing`, { timeout: 0 }, async () => {
    const names = KIND?.split(";") ?? Object.keys(kinds);
    for (let [seed, total] = [Number(SEED), 0]; total < Number(CRASHES); seed++) {
      const kind = names[(seed - Number(SEED)) % names.length];
      const { crashes = 0, features = [], message, actual, expected } = await check(kind, seed).catch((error) => error);
      // A workflow that fails counts as one, so that the loop ends.
      total += crashes || 1;
      const found = message ?? `${crashes} crashes, ${total} so far; ${features.join(" ")}`;
      process.stdout.write(`SEED=${seed} KIND="${kind}": ${found}\n`);
      expect.soft({ message, found: actual }).toEqual({ found: expected });
    }
  });
} else {
  it("crashes before and after each write of random workflows change nothing", { timeout: 600_000 }, async () => {
    const met = new Set();
    for (const [kind, seed, more] of sample) {
      const { features } = await check(kind, seed, more);
      for (const feature of features) met.add(feature);
    }
    expect(wanted.filter((feature) => !met.has(feature))).toEqual([]);
  });
}
