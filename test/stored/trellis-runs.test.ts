// Trellis runs that an earlier release stopped at many points must open, resume, and pay for nothing twice.
// `make-trellis.mjs` writes them.

import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { decideApproval, readRun, resumeWorkflow } from "@espalier/trellis-runtime";
import { journalPath, openDefaultMemoryStore, openJournal } from "@espalier/trellis-runtime/internal";
import { openWorkspace } from "@espalier/workspace";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { cleanPath } from "../../test-support/clean-path.js";
import { startPostgres } from "../../test-support/postgres/server.js";
import { project, writeFiles } from "../../test-support/project.js";
import { describeWith } from "../../test-support/services.js";
import { contentsOf } from "./contents.mjs";
import { configText, projectFiles, storedAgents } from "./trellis-agents.mjs";
import { workflowOf } from "./trellis-workflows.mjs";

const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const samples = readdirSync(pathTo(".")).filter((name) => /^trellis-\d/.test(name));

/** Expects exactly these calls, in this order, beside that number of reviews. */
function expectCalls(made, { calls, reviews }) {
  expect(made.filter(({ phase }) => phase !== "review").map(({ id }) => id)).toEqual(calls);
  expect(made.filter(({ phase }) => phase === "review")).toHaveLength(reviews);
}

const fromWorker = ["trellis/g0/fix:worker", "trellis:author-1"];
const killed = [
  { runId: "in-worker", when: "inside a worker", calls: fromWorker, reviews: 1 },
  { runId: "checked", when: "after its checks passed", calls: ["trellis:author-1"], reviews: 1 },
  { runId: "validated", when: "after the root's complete was validated", calls: [], reviews: 1 },
  {
    runId: "refused",
    when: "after a failed check and a refused complete",
    calls: ["trellis/g2/fix:worker", "trellis:author-3"],
    reviews: 1,
  },
  { runId: "original-tests", when: "after the original tests ran", calls: ["trellis:author-1"], reviews: 1 },
];
const ended = [
  { runId: "finished", status: "succeeded", outcome: "complete" },
  { runId: "unproven", status: "failed", outcome: "unproven" },
  { runId: "blocked", status: "failed", outcome: "blocked" },
  { runId: "budget", status: "failed", outcome: "budget_exhausted" },
];

/** Puts a sample's project and state folder back as they were, and opens its databases. `url` has its dump. */
async function open(folder, url = "") {
  const repo = project(projectFiles);
  const { cwd, stateDir, git } = repo;
  cpSync(folder, stateDir, { recursive: true });
  const bundle = join(stateDir, "commits.bundle");
  git("fetch", "-q", bundle, "refs/checkout");
  git("reset", "-q", "--hard", "FETCH_HEAD");
  const workspace = await openWorkspace({ cwd, stateDir });
  git("--git-dir", workspace.gitDir, "fetch", "-q", bundle, "refs/*:refs/*");
  await workspace.close();

  // The stored runs' folder is ".".
  const before = process.cwd();
  process.chdir(cwd);
  vi.stubEnv("ESPALIER_DATABASE_URL", url);
  const [journal, store] = [await openJournal(stateDir), await openDefaultMemoryStore({ stateDir })];
  onTestFinished(async () => {
    process.chdir(before);
    vi.unstubAllEnvs();
    await Promise.all([journal.close(), store.close()]);
  });
  const contents = JSON.parse(readFileSync(join(folder, "contents.json"), "utf8"));
  return { ...repo, url, journal, store, contents };
}

/** Resumes a run without accepting changes. Gives its result and the calls that it made. */
async function resume({ stateDir }, runId, budget) {
  const made = [];
  const agents = storedAgents((call) => made.push(call));
  const result = await resumeWorkflow(workflowOf(runId, agents, budget), {
    runId,
    stateDir,
    sandbox: false,
    onEvent() {},
  });
  return { result, made };
}

/** Runs the built command, which must succeed. Gives what it printed and the calls that it made. */
function espalier({ base, cwd, home, stateDir, url }, args) {
  const log = join(base, "calls.jsonl");
  writeFiles(cwd, { "espalier.config.mjs": configText({ log }) });
  const env = { PATH: cleanPath(), HOME: home, ESPALIER_HOME: stateDir, ESPALIER_DATABASE_URL: url };
  const command = [pathTo("../../bin/espalier.js"), ...args, "--json"];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { cwd, env, encoding: "utf8" });
  expect(status, stderr).toBe(0);
  const lines = readFileSync(log, "utf8").trim().split("\n");
  return { printed: JSON.parse(stdout), made: lines.map((line) => JSON.parse(line)) };
}

/** An experiment goes on only in the very folder where it began, so this writes that folder in place of ".". */
async function restoreFolder({ cwd, stateDir, url }) {
  const paths = ['"cwd":"."', `"cwd":${JSON.stringify(cwd)}`];
  if (url) {
    const pool = new pg.Pool({ connectionString: url });
    await pool.query("UPDATE espalier.events SET body = replace(body, $1, $2)", paths).finally(() => pool.end());
    return;
  }
  const db = new Sqlite(journalPath(stateDir)).function("crc32", (text) => crc32(text));
  db.prepare("UPDATE events SET body = replace(body, ?, ?)").run(paths);
  db.exec("UPDATE events SET sum = crc32(body)").close();
}

function testOpening(folder, openSample) {
  it("holds no machine's paths, and reads as it did when it was written", async () => {
    for (const name of readdirSync(folder).filter((name) => name !== "commits.bundle"))
      expect(readFileSync(join(folder, name), "latin1")).not.toMatch(/(["\s(]|file:\/\/)\/\w+\/\w+/);
    const { journal, store, contents } = await openSample();
    expect(await contentsOf(journal, store)).toMatchObject(contents);
    const recalled = await store.recall({ bank: "shop", query: "kept in cents", maxTokens: 100 });
    expect(recalled[0]).toMatchObject({ id: "sums" });
  });
}

function testPrograms(openSample) {
  it.each(ended)("a Trellis that ended $outcome keeps its outcome", async ({ runId, status, outcome }) => {
    const sample = await openSample();
    const { result, made } = await resume(sample, runId);
    expect(result).toMatchObject({ status, output: { ...sample.contents.runs[runId].output, status: outcome } });
    expect(made).toEqual([]);
  });

  it("a Trellis that ran out of budget goes on with a larger one, and gets a proof", async () => {
    const { result, made } = await resume(await openSample(), "budget", { usd: 5 });
    expect(result.output).toMatchObject({ status: "unproven", proof: { stillFailing: ["sum.test.js > adds"] } });
    expect(made[0].id).toBe("trellis/g0/wrong:worker");
  });

  it.each(killed)("a run that was killed $when goes on from there", async ({ runId, ...expected }) => {
    const sample = await openSample();
    const { result, made } = await resume(sample, runId);
    expect(result).toMatchObject({ status: "succeeded", output: { status: "complete" } });
    expectCalls(made, expected);
    expect(sample.git("show", `espalier/${runId}:sum.js`)).toContain("a + b");
    const memories = await sample.store.list({ bank: "shop" });
    expect(memories.filter(({ text }) => text.includes(`A lesson of the run ${runId}.`))).toHaveLength(1);
  });

  it("a run that paused after its Trellis makes only the edit that was still to come", async () => {
    const sample = await openSample();
    await decideApproval("approval", { approval: "a1", approved: true }, { stateDir: sample.stateDir });
    const { result, made } = await resume(sample, "approval");
    expect(result).toMatchObject({ status: "succeeded" });
    expectCalls(made, { calls: ["notes"], reviews: 0 });
    expect(sample.git("show", "espalier/approval:sum.js", "espalier/approval:notes.md")).toMatch(/a \+ b.*Sums add/s);
  });

  it("a run that paused after the checked merge of two Trellises makes no call", async () => {
    const sample = await openSample();
    await decideApproval("merged", { approval: "a1", approved: true }, { stateDir: sample.stateDir });
    const { result, made } = await resume(sample, "merged");
    expect(result).toMatchObject({ status: "succeeded", output: ["complete", "complete"] });
    expectCalls(made, { calls: [], reviews: 0 });
    expect(sample.git("show", "espalier/merged:left.txt", "espalier/merged:right.txt")).toBe("Right\nRight\n");
  });
}

function testCommands(openSample) {
  it("the command resumes a run that the earlier command began", async () => {
    const sample = await openSample();
    const { made } = espalier(sample, ["resume", "command"]);
    expectCalls(made, { calls: fromWorker, reviews: 1 });
    const { run } = await readRun(sample.journal, "command");
    expect(run).toMatchObject({ status: "succeeded", output: { status: "complete" } });
    expect(sample.git("show", "espalier/command:sum.js")).toContain("a + b");
  });

  it("the command finishes a half-done experiment, and repeats no trial", async () => {
    const sample = await openSample();
    await restoreFolder(sample);
    const { printed, made } = espalier(sample, ["experiment", "run", "experiment.mjs", "--id", "half"]);
    const arm = { trials: 2, successRate: 1 };
    expect(printed).toMatchObject({ status: "succeeded", arms: [arm, arm] });
    const rest = ["trellis/g0/left:worker", "trellis:author-1"];
    const trials = { "half.baseline.r2.c1": rest, "half.brief.r2.c1": ["trellis:author-0", ...rest] };
    expect(new Set(made.map(({ runId }) => runId))).toEqual(new Set(Object.keys(trials)));
    for (const [trial, calls] of Object.entries(trials)) {
      const ofTrial = made.filter(({ runId }) => runId === trial);
      expectCalls(ofTrial, { calls, reviews: 1 });
    }
  });
}

function testSample(folder, openSample) {
  testOpening(folder, openSample);
  testPrograms(openSample);
  testCommands(openSample);
}

describe.each(samples)("%s", (sample) => {
  describe("in SQLite", () => {
    const folder = pathTo(`${sample}/sqlite`);
    testSample(folder, () => open(folder));
  });

  describeWith("postgres")("in Postgres", () => {
    const folder = pathTo(`${sample}/postgres`);
    let server = {};
    beforeAll(async () => {
      server = await startPostgres();
    });
    afterAll(() => server.stop());
    testSample(folder, async () => {
      const url = await server.createDatabase();
      await server.query(url, readFileSync(join(folder, "dump.sql"), "utf8"));
      return open(folder, url);
    });
  });
});
