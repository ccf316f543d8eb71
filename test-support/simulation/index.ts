import { expect } from "vitest";
import { project } from "../project.js";
import { play } from "./play.js";
import { expectSound, outcomeOf } from "./verdict.js";

/** Which parts of the product an undisturbed run went through. */
function featuresOf({ stored, tasks }) {
  const metas = tasks.flatMap((task) => task.descriptor.meta.trellis ?? []);
  return [
    ...stored.map((event) => event.type),
    ...stored.flatMap((event) => event.error?.code ?? event.output?.code ?? []),
    ...metas.map((meta) => (meta.merge ? "merge" : meta.phase)),
    ...(metas.some((meta) => meta.depth > 0 && meta.phase === "initial") ? ["nested_author"] : []),
    ...(tasks.some((task) => task.iteration > 0) ? ["loop"] : []),
  ];
}

/**
 * Runs a scenario, `{ seed, git, tight }`, undisturbed. Then it crashes it before and after each of its writes, with
 * `perRun` crashes in each run, evenly spread. With `Infinity`, one run takes them all, and also crashes at the writes
 * that only a recovery makes. `every` thins out the runs. Gives the number of crashes, and the features that it met.
 */
export async function simulate(scenario, { perRun, every = 1 }) {
  const repo = project({ "shared.txt": "Shared\n", "sums.test.js": "// Tests\n" });
  const undisturbed = await play(scenario, { repo, crashesAt: () => false });
  expectSound(scenario, undisturbed);
  const expected = outcomeOf(undisturbed);
  const runs = Math.max(1, Math.ceil(undisturbed.points.length / perRun));
  let crashes = 0;
  for (let turn = 0; turn < runs; turn += every) {
    const chosen = new Set(undisturbed.points.filter((_, index) => index % runs === turn));
    try {
      const played = await play(scenario, { repo, crashesAt: (point) => runs === 1 || chosen.has(point) });
      expectSound(scenario, played);
      if (!scenario.tight) expect(outcomeOf(played)).toEqual(expected);
      crashes += played.crashes.length;
    } catch (error) {
      error.message = `With crashes ${runs === 1 ? "at every write" : [...chosen].join(", ")}: ${error.message}`;
      throw error;
    }
  }
  return { crashes, features: [...new Set(featuresOf(undisturbed))] };
}
