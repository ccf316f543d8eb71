// Runs the cases of one target: node child.mjs TARGET FIRST_SEED COUNT. It prints each seed before it tries it.

import assert from "node:assert/strict";
import { writeSync } from "node:fs";
import { seeded } from "../../test-support/random.js";
import { targets } from "./targets.js";

/** At this size a linear parser needs a fraction of a second, and a quadratic one minutes. */
const size = 500_000;
const maxCpuSeconds = 10;

const [name, first, count] = process.argv.slice(2);
for (let seed = Number(first); seed < Number(first) + Number(count); seed++) {
  writeSync(1, `${seed}\n`);
  const before = process.cpuUsage();
  await targets[name](seeded(`${seed} ${name}`), size, seed);
  const seconds = process.cpuUsage(before).user / 1e6;
  assert(seconds < maxCpuSeconds, `It took ${seconds} seconds of CPU time.`);
  assert(!("polluted" in {}), "It changed Object.prototype.");
}
