// Trellis runs that an earlier release stopped at many points must open, resume, and pay for nothing twice.
// `make-trellis.mjs` writes them.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { decideApproval, readRun, resumeWorkflow } from "@espalier/trellis-runtime";
import { expect, it } from "vitest";
import { cleanPath } from "../../test-support/clean-path.js";
import { writeFiles } from "../../test-support/project.js";
import { contentsOf } from "./contents.mjs";
import { describeSamples, expectNoPaths, pathTo, restoreFolder } from "./open-sample.js";
import { configText, projectFiles, storedAgents } from "./trellis-agents.mjs";
import { workflowOf } from "./trellis-workflows.mjs";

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

function testOpening(folder, openSample) {
  it("holds no machine's paths, and reads as it did when it was written", async () => {
    expectNoPaths(folder);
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
    const holders = memories.filter(({ text }) => text.includes(`A lesson of the run ${runId}.`));
    // A lesson that is learned after the resume also gets a record of its own.
    expect([["digest"], ["digest", "lesson"]]).toContainEqual(holders.map(({ metadata }) => metadata.kind).sort());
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

describeSamples("trellis", projectFiles, testSample);
