import { describe, expect, it } from "vitest";
import { criticalT, estimate } from "../src/report/statistics.js";
import { rates } from "./simulation.js";

const grid = (rows) =>
  rows.flatMap((row, repetition) => row.map((difference, index) => ({ case: `c${index}`, repetition, difference })));
const plain = { learning: false, bounded: false, alpha: 0.05 };

describe("an interval", () => {
  it.each([
    [0.05, 1, 12.7062],
    [0.05, 2, 4.3027],
    [0.05, 11, 2.201],
    [0.01, 5, 4.0321],
    [0.001, 30, 3.646],
    [0.05, 1000, 1.9623],
  ])("uses the t of the tables for %d and %d degrees of freedom", (alpha, freedom, t) => {
    expect(criticalT(alpha, freedom)).toBeCloseTo(t, 3);
  });

  it("is the paired t interval on Student's sleep data", () => {
    const { difference, interval } = estimate(grid([[1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]]), plain);
    expect([difference, ...interval]).toEqual([1.58, 0.7001, 2.4599].map((value) => expect.closeTo(value, 4)));
  });

  it("does not narrow when the same cases are repeated with the same results", () => {
    const row = [1, 4, 2, 8];
    expect(estimate(grid([row, row, row]), plain).interval[0]).toBeCloseTo(estimate(grid([row]), plain).interval[0], 9);
  });

  it("is wide when one lucky sequence makes the whole difference", () => {
    const pairs = grid([Array(40).fill(1), Array(40).fill(0), Array(40).fill(0)]);
    expect(estimate(pairs, { ...plain, bounded: true }).interval[0]).toBeGreaterThan(0);
    expect(estimate(pairs, { ...plain, bounded: true, learning: true }).interval).toEqual([-1, 1]);
  });

  it("does not take a few equal successes for certainty", () => {
    expect(estimate(grid([Array(12).fill(0)]), { ...plain, bounded: true }).interval[1]).toBeCloseTo(0.19, 2);
    expect(estimate(grid([[1, 1, 1]]), { ...plain, bounded: true }).interval[0]).toBeLessThan(0);
  });

  it("is withheld, with the reason, when there are too few cases or sequences", () => {
    expect(estimate(grid([[1, 2]]), plain)).toEqual({
      difference: 1.5,
      interval: null,
      noInterval: "it takes 3 cases",
    });
    const twice = grid([Array(50).fill(1), Array(50).fill(1)]);
    expect(estimate(twice, { ...plain, learning: true }).noInterval).toMatch(/3 repetitions/);
    expect(estimate([], plain).difference).toBeNull();
  });
});

describe("in seeded simulations", () => {
  const experiments = Number(process.env.SIMULATIONS ?? 400);
  const measured = (design) => {
    const result = rates(design, experiments);
    if (process.env.SIMULATIONS) console.log(JSON.stringify({ ...design, ...result }));
    return result;
  };

  it.each([
    { arms: 2, repetitions: 1 },
    { arms: 3 },
    { arms: 6 },
    { arms: 2, cases: 4 },
    { arms: 2, cases: 60, repetitions: 1 },
    { learns: true, dependence: 1 },
    { learns: true, dependence: 3 },
    { learns: true, dependence: 1, repetitions: 8 },
  ])("identical arms are seldom called different: %j", (design) => {
    const samplingError = Math.sqrt((0.05 * 0.95) / experiments);
    expect(measured(design).anything).toBeLessThanOrEqual(0.05 + 2 * samplingError);
  });

  it("they often would be, if the cases of a sequence were taken as independent", () => {
    expect(measured({ learns: true, dependence: 1, admits: false }).success).toBeGreaterThan(0.15);
  });

  it.each([
    [{ effect: 2 }, 0.4],
    [{ effect: 2, cases: 30 }, 0.9],
    [{ effect: 1, cases: 60 }, 0.8],
    [{ effect: 2, learns: true, dependence: 0.3 }, 0.1],
    [{ effect: 2, learns: true, dependence: 0.3, cases: 20, repetitions: 6 }, 0.8],
  ])("a planted effect is found: %j", (design, least) => {
    expect(measured(design).found).toBeGreaterThan(least);
  });
});
