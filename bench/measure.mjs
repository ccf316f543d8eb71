// Runs contestants as whole processes, each in a folder of its own with a clean environment.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { InvalidArgumentError } from "commander";
import { expected, resultBytes } from "./programs/work.mjs";

export const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const program = (name) => [process.execPath, inRepository(`bench/programs/${name}`)];
export const espalier = [process.execPath, inRepository("packages/cli/bin/espalier.js")];

export function wholeNumber(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

export async function inNewFolder(use) {
  const folder = mkdtempSync(join(tmpdir(), "espalier-bench-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The wall time from a command's start to its exit. It prints to files, so that no reader competes with it. */
export function timed([command, ...args], { folder, env, exitCode = 0 }) {
  const clean = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: folder,
    ESPALIER_HOME: join(folder, "state"),
    DO_NOT_TRACK: "1",
  };
  return inNewFolder(async (printed) => {
    const files = ["stdout", "stderr"].map((name) => join(printed, name));
    const streams = files.map((file) => openSync(file, "w"));
    const start = performance.now();
    const child = spawn(command, args, { cwd: folder, env: { ...clean, ...env }, stdio: ["ignore", ...streams] });
    const [code, signal] = await once(child, "exit");
    const seconds = (performance.now() - start) / 1000;
    for (const stream of streams) closeSync(stream);
    const [stdout, stderr] = files.map((file) => readFileSync(file, "utf8"));
    assert.equal(code, exitCode, `${args.join(" ")} ended with ${code ?? signal}:\n${stderr.slice(-2000)}`);
    return { seconds, stdout };
  });
}

function bytesIn(folder) {
  const entries = readdirSync(folder, { recursive: true }).map((path) => statSync(join(folder, path)));
  return entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0);
}

/**
 * Has a contestant's program do some work. It must have called each task once, found the right answer, and stored at
 * least the results. `stored` measures that, and by default it is the size of the program's folder.
 */
export function perform(command, { shape, size, env, stored = bytesIn }) {
  return inNewFolder(async (folder) => {
    const before = await stored(folder);
    const { seconds, stdout } = await timed([...command, shape, String(size)], { folder, env });
    const { peakBytes, ...proof } = JSON.parse(stdout.trim().split("\n").at(-1));
    const storedBytes = (await stored(folder)) - before;
    assert.deepEqual(proof, expected(shape, size), `${command.at(-1)} did not do the work: ${JSON.stringify(proof)}`);
    assert(storedBytes >= size * resultBytes, `${command.at(-1)} stored only ${storedBytes} bytes.`);
    return { seconds, peakBytes, storedBytes };
  });
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Runs the contestants in turn, so that a drift of the machine meets them all, and gives each figure's median. */
export async function inTurn(repetitions, contestants) {
  const samples = contestants.map(() => []);
  for (let round = 0; round < repetitions; round++) {
    for (const [index, contestant] of contestants.entries()) samples[index].push(await contestant());
  }
  return samples.map((own) =>
    Object.fromEntries(Object.keys(own[0]).map((figure) => [figure, median(own.map((sample) => sample[figure]))])),
  );
}
