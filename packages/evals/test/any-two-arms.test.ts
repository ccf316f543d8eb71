import { describe, expect, it } from "vitest";
import { powerOf } from "../src/forecast/power.js";
import { compareTwo } from "../src/report/comparisons.js";
import { costPerSuccessInterval, falseSuccessInterval } from "../src/report/ratios.js";
import { wilsonInterval } from "../src/report/statistics.js";
import { allPairs, differs, madeUp } from "./simulation.js";

const experiments = Number(process.env.SIMULATIONS ?? 150);
const slack = (share) => 3 * Math.sqrt((share * (1 - share)) / experiments);

/** The share of seeded experiments that pass each test. */
function shares(design, tests) {
  const all = Array.from({ length: experiments }, (_, index) =>
    tests(madeUp(`${JSON.stringify(design)}${index}`, design)),
  );
  const found = all[0].map((_, test) => all.filter((passed) => passed[test]).length / experiments);
  if (process.env.SIMULATIONS) console.log(JSON.stringify(design), found);
  return found;
}

it("gives the cost of a solved case as a ratio, and false successes among the runs that succeeded", () => {
  const arm = (name, usd, results) =>
    [...results].map((result, index) => ({
      ...{ arm: name, case: `c${index}`, repetition: 1, usd, tokens: 1, timeMs: 1, authorTurns: 0, scores: {} },
      success: result === "+",
      falseSuccess: result === "-" ? null : result === "!",
    }));
  const trials = [...arm("a", 3, "+++!!!--"), ...arm("b", 2, "++++++--"), ...arm("c", 1, "+-------")];
  const field = { arms: ["a", "b", "c"].map((name) => ({ name, learns: false })), scorers: [] };
  expect(compareTwo(trials, field, ["a", "b"]).slice(0, 3)).toMatchObject([
    { measure: "success", difference: -0.375, against: "b" },
    { measure: "usdPerSuccess", difference: 2, verdict: "no clear difference" },
    { measure: "falseSuccess", difference: 0.5 },
  ]);
  expect(compareTwo(trials, field, ["b", "a"])[1].difference).toBeCloseTo(-2 / 3);
  expect(compareTwo(trials, field, ["c", "a"])[1]).toMatchObject({
    difference: 0,
    noInterval: "it takes 3 successes in each arm",
  });
  const unpriced = [{ ...trials[0], usd: null }, ...trials.slice(1)];
  expect(compareTwo(unpriced, field, ["a", "b"])[1]).toMatchObject({ measure: "tokensPerSuccess", difference: 1 });
  expect(() => compareTwo(trials, field, ["a", "d"])).toThrow('no arm named "d". Its arms are: a, b, c');
  expect(wilsonInterval(0.1, 10)).toEqual([0.0179, 0.4042].map((end) => expect.closeTo(end, 4)));
});

it("says how many cases would show a gap of 20 points", () => {
  const size = { arms: 4, cases: 25, repetitions: 1, learning: false };
  const chanceWith = (cases) => powerOf({ ...size, cases }).chances[1].chance;
  expect(chanceWith(powerOf(size).casesNeeded)).toBeCloseTo(0.8, 1);
});

describe("in seeded simulations", () => {
  it.each([
    { arms: 2, cases: 12, repetitions: 1 },
    { arms: 4, cases: 25, repetitions: 1 },
    { arms: 3, learns: true, dependence: 1 },
  ])("no two of some identical arms are called different: %j", (design) => {
    const [alarms] = shares(design, (made) => [allPairs(made).some(differs)]);
    expect(alarms).toBeLessThanOrEqual(0.05 + slack(0.05));
  });

  it("an arm's own intervals hold its true figures", () => {
    const [usdPerSuccess, falseSuccessRate] = [0.4 * Math.exp(0.18), 1 / 3];
    const holds = (interval, truth) => !interval || (interval[0] <= truth && truth <= interval[1]);
    const covered = shares({ arms: 1, cases: 25, repetitions: 1 }, ({ trials }) => [
      holds(costPerSuccessInterval(trials, { currency: "usd", learning: false }), usdPerSuccess),
      holds(falseSuccessInterval(trials, false), falseSuccessRate),
    ]);
    expect(Math.min(...covered)).toBeGreaterThan(0.95 - slack(0.95));
  });

  it.each([
    { arms: 4, cases: 25, repetitions: 1 },
    { arms: 2, cases: 20, repetitions: 6, learns: true, dependence: 0.3 },
  ])("differences are found about as often as the forecast says: %j", (design) => {
    const { chances, costRatio } = powerOf({ ...design, learning: design.learns });
    const isFound = ({ trials, field }, at) =>
      compareTwo(trials, field, [`arm ${design.arms - 1}`, "arm 0"])[at].verdict === "higher";
    // These log odds are a gap of 40 points.
    const [gap] = shares({ ...design, effect: 2.03 }, (made) => [isFound(made, 0)]);
    const [ratio] = shares({ ...design, price: costRatio }, (made) => [isFound(made, 1)]);
    if (process.env.SIMULATIONS) console.log("forecast", chances[2].chance, costRatio);
    expect(Math.abs(gap - chances[2].chance)).toBeLessThan(0.05 + slack(0.5));
    expect(Math.abs(ratio - 0.8)).toBeLessThan(0.1 + slack(0.8));
  });
});
