// The rows in which the product meets itself at ten times the size.

import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { espalier, inNewFolder, inRepository, inTurn, perform, program, timed } from "./measure.mjs";
import { expected } from "./programs/work.mjs";
import { atMost } from "./targets.mjs";

const count = (number) => number.toLocaleString("en");
const linesIn = (text) => text.trimEnd().split("\n").length;

/** One line for each figure that `measure` gives. */
async function tenfold({ what, size, repetitions }, measure) {
  const [small, large] = await inTurn(repetitions, [() => measure(size), () => measure(size * 10)]);
  return Object.keys(small).map((step) =>
    atMost(12, `${what(count(size * 10))}: ${step}`, { ours: large[step], name: "A tenth", theirs: small[step] }),
  );
}

/** Times the command as it runs a workflow that fails at its last task, resumes it, and shows it. */
export async function lifeOfARun(folder, { shape, size, runId = "timed" }) {
  const command = (args, exitCode) => timed([...espalier, ...args], { folder, exitCode });
  const [file, gate] = [inRepository("bench/programs/gated.mjs"), join(folder, "open")];
  const flags = ["--input", JSON.stringify({ shape, size }), "--max-concurrency", "16", "--run-id", runId, "--json"];
  if (existsSync(gate)) rmSync(gate);
  const run = await command(["workflow", "run", file, ...flags], 1);
  writeFileSync(gate, "");
  const resume = await command(["resume", runId, "--json"]);
  assert.deepEqual(JSON.parse(resume.stdout).output, { ...expected(shape, size), calls: 0 });
  const inspect = await command(["inspect", runId]);
  assert.match(inspect.stdout, /\bgate\b/);
  return { run: run.seconds, resume: resume.seconds, inspect: inspect.seconds };
}

const life = (shape) => (size) => inNewFolder((folder) => lifeOfARun(folder, { shape, size }));

async function tasks(repetitions = 3) {
  const trellis = async (size) => ({
    run: (await perform(program("espalier.mjs"), { shape: "trellis", size })).seconds,
  });
  return [
    ...(await tenfold({ what: (size) => `Fan-out of ${size}`, size: 10_000, repetitions }, life("fanout"))),
    ...(await tenfold({ what: (size) => `Chain of ${size}`, size: 1000, repetitions }, life("chain"))),
    ...(await tenfold({ what: (size) => `Trellis, ${size} workers`, size: 50, repetitions }, trellis)),
  ];
}

function events(repetitions = 3) {
  return tenfold({ what: (size) => `${size} events of 100 tasks`, size: 20_000, repetitions }, (size) =>
    inNewFolder(async (folder) => {
      const figures = await lifeOfARun(folder, { shape: "chatter", size });
      const logs = await timed([...espalier, "logs", "timed", "--json"], { folder });
      assert(linesIn(logs.stdout) > size);
      return { ...figures, logs: logs.seconds };
    }),
  );
}

function runs(repetitions = 3) {
  const stores = new Map();
  const measure = async (size) => {
    const store = stores.get(size);
    const figures = await lifeOfARun(store.folder, { shape: "chain", size: 1, runId: `timed-${++store.added}` });
    const ps = await timed([...espalier, "ps", "--all"], store);
    assert.equal(linesIn(ps.stdout), 1 + size + store.added);
    return { ...figures, "ps --all": ps.seconds };
  };
  const withStore = (size, use) =>
    inNewFolder(async (folder) => {
      await timed([...program("store-runs.mjs"), String(size)], { folder });
      stores.set(size, { folder, added: 0 });
      return use();
    });
  const both = () => tenfold({ what: (size) => `${size} stored runs`, size: 1000, repetitions }, measure);
  return withStore(1000, () => withStore(10_000, both));
}

export const scaling = { tasks, events, runs };
