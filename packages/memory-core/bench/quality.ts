// The share of each query's evidence that recall returns within 2,048 tokens. See docs/recall.md.

import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { commitLinks, type DataSet, locomo } from "./data-sets.js";
import { type Contender, openPlainBm25 } from "./plain-bm25.js";

const usage = `Usage: npx jiti packages/memory-core/bench/quality.ts DATA_FOLDER [--store FILE] [--set locomo|commit-links]

  --store FILE  A module whose default export opens a MemoryStore. It is left with banks named bench-*.
                Default: the SQLite store, in a temporary folder.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { store: { type: "string" }, set: { type: "string" } },
});
const [folder] = positionals;
const sets = Object.entries({ locomo, "commit-links": commitLinks }).filter(([name]) => name === (values.set ?? name));
if (folder === undefined || sets.length === 0) {
  console.error(usage);
  process.exit(2);
}

async function measure(store: Contender, set: DataSet): Promise<Record<string, number>> {
  const shares = new Map<string, number[]>();
  for (const steps of set) {
    const bank = `bench-${randomUUID()}`;
    for (const { records, queries } of steps) {
      await store.retain(records.map((record) => ({ bank, ...record })));
      for (const { query, evidence, split } of queries) {
        const found = new Set((await store.recall({ bank, query, maxTokens: 2048 })).map(({ id }) => id));
        const share = evidence.filter((id) => found.has(id)).length / evidence.length;
        for (const part of ["all", split]) shares.set(part, [...(shares.get(part) ?? []), share]);
      }
    }
  }
  const percent = (list: number[]) => Math.round((1000 * list.reduce((sum, share) => sum + share)) / list.length) / 10;
  return Object.fromEntries([...shares].map(([part, list]) => [part, percent(list)]));
}

async function openStore(path: string): Promise<Contender> {
  if (values.store) return (await import(resolve(values.store))).default();
  return (await import("../src/sqlite.js")).openSqliteMemoryStore({ path });
}

const scratch = mkdtempSync(join(tmpdir(), "espalier-bench-"));
try {
  const baseline = await openPlainBm25(":memory:");
  const store = await openStore(join(scratch, "memory.db"));
  for (const [name, read] of sets) {
    const set = read(folder);
    console.log(`${name}, ${set.flat().flatMap(({ queries }) => queries).length} queries`);
    console.table({
      "plain BM25": await measure(baseline, set),
      [values.store ?? "SQLite"]: await measure(store, set),
    });
  }
  await Promise.all([baseline.close(), store.close()]);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
