import { expect, it, vi } from "vitest";
import { simulate } from "../../../test-support/simulation/index.js";

// These agents start no process, and the search for leftovers would take a third of the time. Real kills test it.
vi.mock("../../workspace/src/process/tags.js", async (original) => ({
  ...(await original()),
  endTaggedProcesses: async () => 0,
}));

/** A long run goes through these in turn, with a new seed each time. */
const kinds = {
  "all crashes in one run": [{}, { perRun: Number.POSITIVE_INFINITY }],
  "git, all crashes in one run": [{ git: true }, { perRun: Number.POSITIVE_INFINITY }],
  "eight crashes a run": [{}, { perRun: 8 }],
  "a tight budget, eight crashes a run": [{ tight: true }, { perRun: 8 }],
  "one crash a run": [{}, { perRun: 1 }],
  "git, eight crashes a run": [{ git: true }, { perRun: 8 }],
};
const check = (kind, seed, more) => simulate({ seed, ...kinds[kind][0] }, { ...kinds[kind][1], ...more });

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
    const sample = [
      ["git, all crashes in one run", 302],
      ["all crashes in one run", 107],
      ["a tight budget, eight crashes a run", 101, { every: 8 }],
      ["one crash a run", 122, { every: 7 }],
    ];
    const met = new Set();
    for (const [kind, seed, more] of sample) {
      const { features } = await check(kind, seed, more);
      for (const feature of features) met.add(feature);
    }
    // The sample must reach all of these, or it shows too little.
    const wanted =
      "nested_author merge_conflict loop budget_exhausted question.answered approval.decided tool.finished memory.queued".split(
        " ",
      );
    expect(wanted.filter((feature) => !met.has(feature))).toEqual([]);
  });
}
