// Times leases on a generated repository of 20,000 files. Usage: node bench/lease.mjs [a node_modules folder to copy]
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createJiti } from "jiti";

const { openWorkspace } = await createJiti(import.meta.url).import("../src/index.ts");
const folder = mkdtempSync(join(tmpdir(), "espalier-bench-"));
const cwd = join(folder, "project");
const git = (...args) => execFileSync("git", ["-c", "user.name=B", "-c", "user.email=b@example.com", ...args], { cwd });
const times = new Map();

async function time(name, work) {
  const started = performance.now();
  const result = await work();
  times.set(name, [...(times.get(name) ?? []), performance.now() - started]);
  return result;
}

try {
  for (let n = 0; n < 20_000; n++) {
    const parent = join(cwd, `p${n % 40}`, `d${n % 1000}`);
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `f${n}.js`), `export const value = ${n};\n`);
  }
  writeFileSync(join(cwd, ".gitignore"), "node_modules\n");
  if (process.argv[2]) {
    execFileSync("cp", ["-a", process.argv[2], join(cwd, "node_modules")]);
    const entries = readdirSync(join(cwd, "node_modules"), { recursive: true, withFileTypes: true });
    console.log(`node_modules: ${entries.length} entries`);
  }
  // Git re-reads files that are as new as the index, which would slow the baseline.
  await sleep(1100);
  git("init", "-q");
  git("add", "-A");
  git("-c", "gc.auto=0", "commit", "-qm", "Start");

  const workspace = await openWorkspace({ cwd, stateDir: join(folder, "state") });
  const { commit } = await time("first snapshot", () => workspace.snapshot({ runId: "bench" }));
  await time("later snapshot", () => workspace.snapshot({ runId: "bench" }));
  let head = commit;
  for (let round = 0; round < 12; round++) {
    await time("git status", () => git("status", "--porcelain"));
    const lease = await time(round === 0 ? "first lease" : "warm lease", () => workspace.lease(head));
    writeFileSync(join(lease.dir, "p0/d0/f0.js"), `export const round = ${round};\n`);
    head = (await time("capture", () => lease.capture({ runId: "bench", message: "Edit" }))).commit;
    await lease.release();
  }
  for (const [name, all] of times) {
    console.log(`${name}: ${Math.round(all.sort((a, b) => a - b)[all.length >> 1])} ms (median of ${all.length})`);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
