// Opens an inbox of 1,000 runs in Chromium, each time on a server that has just started. Build the packages first.
// The runs are copies of real Solves of a project with 200 tests, each with a request and an agent's progress of its own.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { shop, testFile } from "../../../test-support/shop.mjs";
import { machine, quantile, withPage } from "./browser.mjs";

const [runs, progressEach, trials, frames, polls] = [1000, 80, 5, 180, 50];
const bin = fileURLToPath(new URL("../../cli/bin/espalier.js", import.meta.url));
const base = mkdtempSync(join(tmpdir(), "espalier-bench-"));
const [cwd, state] = [join(base, "shop"), join(base, "state")];
const place = { cwd, env: { PATH: process.env.PATH, HOME: base, ESPALIER_HOME: state } };

function makeProject() {
  const tests = Array.from(
    { length: 200 },
    (_, n) => `test("an empty cart costs nothing, case ${n}", () => total([]));`,
  );
  const config = `import { agents } from "${new URL("../test/solver.mjs", import.meta.url)}";
export default { agents, sandbox: false };`;
  const files = { ...shop, "test/many.test.js": testFile(tests.join("\n")), "espalier.config.mjs": config };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const git = (...args) => execFileSync("git", ["-c", "user.name=B", "-c", "user.email=b@b.invalid", ...args], place);
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "Begin"],
  ])
    git(...args);
}

const verbs = ["Fix", "Speed up", "Add a test for", "Simplify", "Document", "Guard", "Translate"];
const parts = [
  "the rounding of refunds",
  "the Save draft button",
  "the CSV export",
  "the login form",
  "the cart's total",
];
const detail =
  "Customers have reported it since the last release. Keep the public API, and add a test that fails without the change. ";
const requestFor = (n) =>
  `${verbs[n % 7]} ${parts[n % 5]}${n % 3 ? ` (ticket ${4000 + n})` : `.\n\n${detail.repeat(6)}See ticket ${4000 + n}.`}`;

/** Of 100 runs, 20 are ready, 55 done, 15 failed, 3 blocked, 5 queued and 2 killed. */
function eventsFor(n, real) {
  const share = (n * 37) % 100;
  const after = (event) => [...real.succeeded, { ...event, idle: true }];
  const { head } = real.succeeded.findLast(({ type }) => type === "workspace.advanced");
  if (share < 20) return real.succeeded;
  if (share < 75) return after(share % 3 ? { type: "run.applied", head } : { type: "run.discarded" });
  if (share < 93) return share < 90 ? real.failed : real.blocked;
  return share < 98 ? real.queued : real.succeeded.slice(0, -8);
}

function withProgress(event) {
  if (event.type !== "task.started" || event.kind !== "agent") return event;
  const { id, iteration } = event;
  const step = (_, n) => ({ type: "task.progress", id, iteration, text: `Read src/checkout/module-${n}.ts` });
  return [event, ...Array.from({ length: progressEach }, step)];
}

/** Resolves to the writers of the runs that are left working. */
async function fill(journal) {
  const real = {};
  const commands = {
    succeeded: ["run", "Count every item"],
    failed: ["run", "Count every item [break]"],
    blocked: ["run", "Count every item [block]"],
    queued: ["queue", "add", "Count every item"],
  };
  for (const [runId, args] of Object.entries(commands)) {
    spawnSync(process.execPath, [bin, ...args, "--run-id", runId], place);
    real[runId] = (await journal.read(runId)).map(({ runId: _run, seq: _seq, at: _at, ...event }) => event);
  }
  const working = [];
  let total = 0;
  for (let n = 4; n < runs; n++) {
    const works = n >= runs - 2;
    const [started, ...rest] = (works ? real.succeeded.slice(0, -8) : eventsFor(n, real)).flatMap(withProgress);
    const input = { ...started.input, prompt: requestFor(n) };
    const writer = await journal.create(`20270101-${String(n).padStart(4, "0")}-b3nc`, { ...started, input }, rest);
    total += rest.length + 1;
    if (works) working.push(writer);
    else await writer.release();
  }
  return { working, total };
}

async function serve() {
  const child = spawn(process.execPath, [bin, "ui", "--port", "0"], { ...place, stdio: ["ignore", "pipe", "ignore"] });
  const url = String((await once(child.stdout, "data"))[0]).trim();
  /** In milliseconds. Only Linux tells. */
  const cpu = () =>
    process.platform === "linux"
      ? Number.parseInt(readFileSync(`/proc/${child.pid}/schedstat`, "utf8"), 10) / 1e6
      : Number.NaN;
  return { url, cpu, stop: () => child.kill() && once(child, "exit") };
}

/** Runs in the page. Moves 120 pixels a frame, and gives the time between frames. */
async function scroll(frames) {
  const gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
    window.scrollBy(0, 120);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  if (window.scrollY < 120 * frames) throw new Error("The inbox did not move.");
  return gaps;
}

const spread = (values) => `median ${quantile(values, 0.5)} ms, slowest ${quantile(values, 1)} ms`;

async function open(page, { url, cpu }) {
  await page.goto("about:blank");
  const before = cpu();
  await page.goto(url, { waitUntil: "commit" });
  const drawn = await page.waitForFunction(() => document.querySelector(".inbox-row") && performance.now());
  return { ms: await drawn.jsonValue(), cpu: cpu() - before };
}

async function timePolls({ url, cpu }, query, working) {
  const before = cpu();
  for (let poll = 0; poll < polls; poll++) {
    for (const writer of working)
      await writer.append({ type: "task.progress", id: "none", iteration: 0, text: "Read" });
    await (await fetch(`${url}api/runs?${query}`)).json();
  }
  return `${((cpu() - before) / polls).toFixed(1)} ms of the server's CPU`;
}

async function showEveryRun(page) {
  await page.locator("[aria-expanded=false]").click();
  await page.locator("#group-done").locator("xpath=ancestor::section//li").first().waitFor();
  while ((await page.locator(".more").count()) > 0) {
    const rows = await page.locator(".inbox-row").count();
    await page.locator(".more").first().click();
    await page.locator(".inbox-row").nth(rows).waitFor();
  }
  await page.evaluate(() => window.scrollTo(0, 0));
}

makeProject();
mkdirSync(state, { mode: 0o700 });
const path = join(state, "journal.db");
const journal = await openSqliteJournal({ path });
let server;
try {
  const { working, total } = await fill(journal);
  const size = `${Math.round(statSync(path).size / 2 ** 20)} MB`;
  console.log(`${(await journal.list()).length} runs, ${total} events, ${size}; ${machine()}`);
  await withPage(async (page) => {
    const [first, again] = [[], []];
    while (first.length < trials) {
      await server?.stop();
      server = await serve();
      first.push(await open(page, server));
      again.push(await open(page, server));
    }
    for (const [name, opens] of Object.entries({ "on a fresh server": first, again }))
      console.log(
        `open ${name}: ${spread(opens.map(({ ms }) => ms))}; server CPU ${spread(opens.map(({ cpu }) => cpu))}`,
      );
    await showEveryRun(page);
    const gaps = await page.evaluate(scroll, frames);
    console.log(
      `scroll with every run shown: median frame ${quantile(gaps, 0.5)} ms, 95th percentile ${quantile(gaps, 0.95)} ms`,
    );
  });
  console.log(`a poll, while two runs work: ${await timePolls(server, "done=0", working)}`);
  console.log(`a search: ${await timePolls(server, "q=save+draft", [])}`);
  await Promise.all(working.map((writer) => writer.release()));
} finally {
  await server?.stop();
  await journal.close();
  rmSync(base, { recursive: true, force: true });
}
