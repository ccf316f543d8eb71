import { expect, test } from "vitest";
import { oneTask } from "../bench/contests.mjs";
import { inNewFolder, perform, program } from "../bench/measure.mjs";
import { lifeOfARun } from "../bench/scaling.mjs";
import { atMost, fasterBy } from "../bench/targets.mjs";

// The harness itself asserts that a program did the work. Nothing here depends on how long that takes.

test.each([
  ["floor.mjs", "chain"],
  ["floor.mjs", "fanout"],
  ["espalier.mjs", "chain"],
  ["espalier.mjs", "fanout"],
  ["espalier.mjs", "trellis"],
])("the benchmark's %s does a small %s", async (name, shape) => {
  expect((await perform(program(name), { shape, size: 20 })).storedBytes).toBeGreaterThan(20 * 1024);
});

test("the benchmark's workflows run through the command", () =>
  inNewFolder(async (folder) => {
    expect(await oneTask(folder)).toHaveProperty("seconds");
    expect(await lifeOfARun(folder, { shape: "chatter", size: 100 })).toHaveProperty("resume");
  }));

test("a contestant that skips the work is caught", async () => {
  const printing = (proof) => [process.execPath, "-e", `console.log('${JSON.stringify(proof)}')`];
  const work = { shape: "chain", size: 5 };
  await expect(perform(printing({ calls: 4, answer: 1029 }), work)).rejects.toThrow("did not do the work");
  await expect(perform(printing({ calls: 5, answer: 1029 }), work)).rejects.toThrow("stored only 0 bytes");
});

test("a near miss is a miss", () => {
  expect(atMost(2, "", { ours: 2.001, theirs: 1 }).at(-1)).toBe("missed");
  expect(fasterBy(3, "", { ours: 1, theirs: 2.999 }).at(-1)).toBe("missed");
  expect(fasterBy(3, "", { ours: 1, theirs: 3 }).at(-1)).toBe("met");
});
