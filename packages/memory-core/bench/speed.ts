// The cost of recall in one large bank. See docs/recall.md.

import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { seeded } from "../../../test-support/random.js";
import { openSqliteMemoryStore } from "../src/sqlite.js";
import type { MemoryRecord, RecallBudget } from "../src/store/contract.js";
import { readCommits } from "./data-sets.js";
import { type Contender, openPlainBm25 } from "./plain-bm25.js";
import openPostgres from "./postgres-store.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { records: { type: "string", default: "100000" }, postgres: { type: "boolean" } },
});
const [folder] = positionals;
const size = Number(values.records);
if (folder === undefined || !Number.isInteger(size) || size < 1) {
  console.error("Usage: npx jiti packages/memory-core/bench/speed.ts DATA_FOLDER [--records 100000] [--postgres]");
  process.exit(2);
}

const postgres = values.postgres ? await openPostgres() : undefined;
const bank = "bench";
const { memories } = readCommits(folder);
const long = memories.filter((text) => text.length >= 4096).slice(-15);
const prompts = long.map((text) => text.slice(0, 4096));
const subjects = long.map((text) => text.split("\n")[0] ?? "");

/** Each record joins the start of one commit message to the rest of another, so that few are alike. */
function* batches(): Generator<MemoryRecord[]> {
  const { pick } = seeded("speed");
  for (let from = 0; from < size; from += 5000) {
    yield Array.from({ length: Math.min(5000, size - from) }, (_, offset) => ({
      bank,
      id: String(from + offset),
      text: `${pick(memories).slice(0, 300)}\n${pick(memories).slice(300, 600)}`,
      metadata: { run: String(Math.floor((from + offset) / 5)) },
    }));
  }
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** A stall is the time between two turns of the event loop. In CPU time, it does not count other processes. */
async function cost(work: () => Promise<unknown>) {
  const serverStart = (await postgres?.serverCpuMs()) ?? 0;
  const start = { cpu: cpuMs(), wall: performance.now() };
  let [last, stallCpu, stallWall, running] = [start, 0, 0, true];
  const done = work().finally(() => {
    running = false;
  });
  while (running) {
    // Spinning while a server works would take a core from it.
    await (postgres ? sleep(1) : nextTurn());
    const now = { cpu: cpuMs(), wall: performance.now() };
    [stallCpu, stallWall] = [Math.max(stallCpu, now.cpu - last.cpu), Math.max(stallWall, now.wall - last.wall)];
    last = now;
  }
  await done;
  const server = ((await postgres?.serverCpuMs()) ?? 0) - serverStart;
  return { cpu: last.cpu - start.cpu, server, wall: last.wall - start.wall, stallCpu, stallWall };
}

const median = (all: number[]): number => Math.round(all.sort((a, b) => a - b)[all.length >> 1] ?? 0);

async function measure(store: Contender, queries: readonly string[], budget?: RecallBudget) {
  const costs = [];
  let answered = 0;
  for (const query of queries) {
    const recall = async () => {
      if ((await store.recall({ bank, query, budget, maxTokens: 2048 })).length > 0) answered++;
    };
    costs.push(await cost(recall));
  }
  return {
    answered: `${answered}/${queries.length}`,
    "median CPU ms": median(costs.map(({ cpu }) => cpu)),
    ...(postgres && { "server CPU ms": median(costs.map(({ server }) => server)) }),
    "median wall ms": median(costs.map(({ wall }) => wall)),
    "longest wall ms": Math.round(Math.max(...costs.map(({ wall }) => wall))),
    "stall CPU ms": Math.round(Math.max(...costs.map(({ stallCpu }) => stallCpu))),
    "stall wall ms": Math.round(Math.max(...costs.map(({ stallWall }) => stallWall))),
  };
}

const scratch = mkdtempSync(join(tmpdir(), "espalier-bench-"));
try {
  const path = join(scratch, "memory.db");
  const store = postgres ?? (await openSqliteMemoryStore({ path }));
  const writing = await cost(async () => {
    for (const batch of batches()) await store.retain(batch);
  });
  const megabytes = Math.round(((await postgres?.bytes()) ?? statSync(path).size) / 1e6);
  const [cpu, server] = [writing.cpu, writing.server].map((ms) => Math.round(ms / 1000));
  console.log(
    `${size} records: ${megabytes} MB, ${cpu} s of CPU to write${postgres ? `, and ${server} s on the server` : ""}`,
  );
  console.log(`Longest stall while writing: ${Math.round(writing.stallCpu)} ms of CPU`);
  const rows = {
    "first call, which loads the tokenizer": await measure(store, subjects.slice(0, 1)),
    "short query": await measure(store, subjects),
    "4 KB prompt, low": await measure(store, prompts, "low"),
    "4 KB prompt, mid": await measure(store, prompts),
    "4 KB prompt, high": await measure(store, prompts, "high"),
  };
  await store.close();

  console.table(rows);

  if (!postgres) {
    const baseline = await openPlainBm25(join(scratch, "baseline.db"));
    for (const batch of batches()) await baseline.retain(batch);
    const plain = await measure(baseline, prompts.slice(0, size > 100_000 ? 3 : undefined));
    await baseline.close();
    console.table({ "4 KB prompt, plain BM25": plain });
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
