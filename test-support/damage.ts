import { readFileSync, writeFileSync } from "node:fs";
import { seeded } from "./random.js";

const pageSize = 4096;

/** Copies of a closed SQLite file: for each page, one that ends within it, one with zeros there and one with noise. */
export function* damagedCopies(path) {
  const whole = readFileSync(path);
  const random = seeded(whole.length);
  for (let start = 0; start < whole.length; start += pageSize) {
    const noise = Buffer.from(Array.from({ length: pageSize }, () => random.int(0, 255)));
    const harms = {
      cut: whole.subarray(0, start + 200),
      zeros: Buffer.from(whole).fill(0, start, start + pageSize),
      noise: Buffer.from(whole).fill(noise, start, start + pageSize),
    };
    for (const [harm, bytes] of Object.entries(harms)) {
      const copy = `${path}-${harm}-${start}`;
      writeFileSync(copy, bytes);
      yield { copy, how: `${harm} at page ${start / pageSize + 1}` };
    }
  }
}
