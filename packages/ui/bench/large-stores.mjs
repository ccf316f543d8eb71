// Times the Memory page on a bank of 100,000 memories, and the Experiments page on 1,000 ordinary runs, in Chromium.
// Build the packages first. Given a folder, it keeps the stores there and uses them again.

import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { startUi } from "@espalier/ui";
import { chromium } from "playwright-core";

const [memories, runs, trials] = [100_000, 1000, 5];
const roles = ["sol", "terra", "luna", "fable"];
const usage = { inputTokens: 3000, outputTokens: 400, usd: 0.03 };
const [, , kept] = process.argv;
const stateDir = kept ?? mkdtempSync(join(tmpdir(), "espalier-bench-"));
const isFilled = existsSync(join(stateDir, "journal.db"));

/** For each request, as the command does. */
async function withStore(use) {
  const store = await openSqliteMemoryStore({ path: join(stateDir, "memory.db") });
  return new Promise((resolve, reject) =>
    use(store)
      .then(resolve, reject)
      .finally(() => store.close()),
  );
}

const lesson = (n) => ({
  bank: "shop",
  id: `lesson-${n}`,
  text: `In src/module${n % 997}/part${n % 89}.ts, call prepare${n % 4999} before saving an order, or the totals of case${n} are rounded twice and the checkout tests fail.`,
  metadata: { kind: "lesson", run: `run-${n % runs}`, role: roles[n % 4] },
  timestamp: Date.UTC(2026, 0, 1) + n * 60_000,
});

function call(role) {
  const key = { id: role, iteration: 0 };
  const meta = { trellis: { id: "trellis", key: role, node: role, phase: "worker", role, work: "execute" } };
  const prompt = "Read the module, change what the goal names, and report evidence. ".repeat(120);
  return [
    { type: "task.started", ...key, attempt: 1, kind: "agent", agent: role, meta, prompt },
    ...Array.from({ length: 40 }, (_, n) => ({ type: "task.progress", ...key, text: `read src/module-${n}.ts` })),
    { type: "task.finished", ...key, status: "succeeded", output: { summary: "Done." }, usage },
  ];
}

async function record(journal, n) {
  const writer = await journal.create(`run-${n}`, { type: "run.started", workflow: "solve", input: { prompt: "Fix" } });
  const spend = { ...usage, cachedInputTokens: 0, unpricedCalls: 0 };
  const ended = { type: "run.ended", status: n % 4 ? "succeeded" : "failed", spend };
  await Promise.all([...roles.flatMap(call), ended].map((event) => writer.append(event)));
  await writer.release();
}

const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
if (!isFilled) {
  for (let n = 0; n < runs; n++) await record(journal, n);
  await withStore((store) => store.retain(Array.from({ length: memories }, (_, n) => lesson(n))));
}
console.log(`${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0]}`);
const server = await startUi({
  ...{ journal, stateDir, workflow: { name: "solve" }, project: { name: "bench" } },
  ...{ actions: {}, memory: { withStore } },
});
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

/** `step` runs once for each trial. The server's longest stall is what every other page would have waited. */
async function time(what, step) {
  const [times, stalls] = [[], monitorEventLoopDelay()];
  stalls.enable();
  for (let trial = 0; trial < trials; trial++) {
    const start = performance.now();
    await step(trial);
    times.push(Math.round(performance.now() - start));
  }
  const median = times.toSorted((a, b) => a - b)[trials >> 1];
  console.log(`${what}: first ${times[0]} ms, median ${median} ms, longest stall ${Math.round(stalls.max / 1e6)} ms`);
  stalls.disable();
}

try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const showing = (text) => page.waitForFunction((text) => document.body.textContent.includes(text), text);
  const open = async (route, text) => {
    await page.goto("about:blank");
    await page.goto(`${server.url}#${route}`, { waitUntil: "commit" });
    await showing(text);
  };
  await time("open a page with no data", () => open("page=memory&bank=none", "is empty"));
  await time("open Experiments", () => open("page=experiments", "Total"));
  await time("open Memory", () => open("page=memory", "checkout tests"));
  for (const mode of ["words", "recall"])
    await time(`open a search by ${mode}`, (n) => open(`page=memory&mode=${mode}&q=case${n + 1}777`, "checkout tests"));
  await open("page=memory", "checkout tests");
  await time("forget", async () => {
    const id = await page.locator("li .mono").first().innerText();
    await page.locator("li button").first().click();
    await page.locator("dialog [type=submit]").click();
    await page.waitForFunction((id) => document.querySelector("li .mono").textContent !== id, id);
  });
} finally {
  await browser.close();
  await server.close();
  await journal.close();
  if (!kept) rmSync(stateDir, { recursive: true, force: true });
}
