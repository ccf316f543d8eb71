import { expect } from "vitest";
import { project } from "../project.js";
import { projectFiles } from "./checks.js";
import { featuresOf, isOfProof, isPointOf } from "./features.js";
import { play } from "./play.js";
import { expectSound, outcomeOf } from "./verdict.js";

/**
 * Runs a scenario, `{ seed, git, proofs, solve, odds, tight }`, undisturbed. Then it crashes it before and after each of its writes, with
 * `perRun` crashes in each run, evenly spread. With `Infinity`, one run takes them all, and also crashes at the writes
 * that only a recovery makes. `every` thins out the runs, and `only` the crash points: a run crashes only in the
 * tasks of proofs, or in any task with `solve`, at the writes whose names match it. Gives the number of crashes, and the features that it met.
 */
export async function simulate(scenario, { perRun, every = 1, only }) {
  const repo = project(projectFiles);
  const undisturbed = await play(scenario, { repo, crashesAt: () => false });
  expectSound(scenario, undisturbed);
  const expected = outcomeOf(undisturbed);
  const exposed = undisturbed.tasks.filter((task) => scenario.solve || isOfProof(task));
  const isWanted = (point) => !only || (only.test(point) && exposed.some((task) => isPointOf(task, point)));
  const points = undisturbed.points.filter(isWanted);
  const runs = Math.max(1, Math.ceil(points.length / perRun));
  const features = new Set();
  let crashes = 0;
  for (let turn = 0; turn < runs; turn += every) {
    const chosen = new Set(points.filter((_, index) => index % runs === turn));
    try {
      const played = await play(scenario, { repo, crashesAt: runs === 1 ? isWanted : (point) => chosen.has(point) });
      expectSound(scenario, played);
      if (!scenario.tight) expect(outcomeOf(played)).toEqual(expected);
      crashes += played.crashes.length;
      for (const feature of featuresOf(played)) features.add(feature);
    } catch (error) {
      error.message = `With crashes ${runs === 1 ? "at every write" : [...chosen].join(", ")}: ${error.message}`;
      throw error;
    }
  }
  return { crashes, features: [...features] };
}
