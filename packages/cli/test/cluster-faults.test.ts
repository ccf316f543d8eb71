import { setTimeout as sleep } from "node:timers/promises";
import { openCluster } from "@espalier/cluster";
import { readRun } from "@espalier/trellis-runtime";
import { expect, it, onTestFinished } from "vitest";
import { agents } from "../../../test-support/agreeable-agents.mjs";
import { createTeam, until } from "../../../test-support/cluster/team.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";
import { trellisWorkflow } from "../src/index.js";

const total = Number(process.env.CLUSTER_RUNS ?? 8);
const patienceMs = 200_000 + total * 15_000;
const budget = { usd: 4 };
const launch = { kind: "trellis", checks: ["sh sum.test.sh"], allowTestChanges: false, approvePlans: false };

/** The most calls that one process of a run had open at once. */
function widest(calls) {
  const open = new Map();
  return Math.max(
    ...calls.map(({ pid, step }) => open.set(pid, (open.get(pid) ?? 0) + (step === "start" ? 1 : -1)).get(pid)),
  );
}

describeWith("postgres")("three workers", () => {
  it(`finish ${total} runs while one is killed, one is suspended and Postgres restarts`, {
    timeout: 2 * patienceMs,
  }, async () => {
    const server = await startPostgres();
    const url = await server.createDatabase();
    const team = createTeam({ url, env: { CALL_MS: "400" } });
    const cluster = await openCluster({ url, cwd: team.user.cwd });
    onTestFinished(async () => {
      await Promise.all([team.close(), cluster.close()]);
      await server.stop();
    });
    const { journal } = cluster;
    const { cwd, stateDir } = team.user;
    const capOf = (index) => 1 + (index % 2);
    const ids = Array.from({ length: total }, (_, index) => `run-${index}`);
    for (const [index, runId] of ids.entries()) {
      const maxConcurrency = capOf(index);
      // The root has a turn to plan and one to conclude, and none to spare.
      const input = { prompt: "Fix it", maxConcurrency, maxTotalAuthorTurns: 2 };
      await cluster.submit(trellisWorkflow({ agents }), {
        runId,
        cwd,
        stateDir,
        input,
        maxConcurrency,
        budget,
        launch,
      });
    }
    const [killed, suspended] = await Promise.all(["a", "b", "c"].map((name) => team.worker(name, ["--runs", "2"])));

    const ended = async () => (await journal.list()).filter(({ status }) => status !== "running").length;
    /** Once a share of the runs has ended, holds the reviews until one is under way on each of these workers. */
    async function midway(share, workers, fault) {
      await until(async () => (await ended()) >= Math.floor((total - 8) * share), patienceMs);
      const release = team.hold("review");
      const reviewOn = ({ child }) => {
        const calls = team.calls().filter(({ worker, node }) => worker === child.pid && node === "review");
        return calls.find((call) => calls.filter(({ pid }) => pid === call.pid).length === 1);
      };
      await until(() => workers.every(reviewOn), patienceMs);
      await fault({ release, runs: workers.map((worker) => reviewOn(worker).runId) });
    }
    const takeovers = [];
    async function takenOver(runId, since) {
      const resumed = async () =>
        (await journal.read(runId)).find(({ type, at }) => type === "run.resumed" && at > since);
      takeovers.push((await until(resumed, patienceMs)).at - since);
    }

    await midway(0.2, [killed, suspended], async ({ release, runs }) => {
      killed.signalAll("SIGKILL");
      suspended.signalAll("SIGSTOP");
      const since = Date.now();
      try {
        release();
        await Promise.all(runs.map((runId) => takenOver(runId, since)));
      } finally {
        suspended.signalAll("SIGCONT");
      }
    });
    await until(async () => (await ended()) >= Math.floor((total - 8) * 0.6), patienceMs);
    const release = team.hold("root");
    await cluster.submit(trellisWorkflow({ agents }), {
      ...{ runId: "last", cwd, stateDir, maxConcurrency: capOf(total), budget, launch },
      input: { prompt: "Fix it", maxConcurrency: capOf(total), maxTotalAuthorTurns: 2 },
    });
    ids.push("last");
    const open = () => team.calls().filter(({ node, worker }) => node === "root" && worker !== killed.child.pid);
    const unended = () => open().reduce((sum, { step }) => sum + (step === "start" ? 1 : -1), 0);
    await until(() => unended() > 0, patienceMs);
    await server.halt();
    // A worker that has lost the database stops its agents.
    await until(() => unended() === 0);
    await sleep(2000);
    await server.start();
    release();
    await until(async () => (await ended().catch(() => 0)) === ids.length, patienceMs);

    for (const [index, runId] of ids.entries()) {
      const { run, tasks } = await readRun(journal, runId);
      expect(run, runId).toMatchObject({ status: "succeeded", output: { status: "complete", fuel: { spent: 2 } } });
      // No owner, however late, granted a call money that an earlier call had spent.
      const paid = tasks.flatMap(({ attempts }) => attempts).filter(({ reserved }) => reserved);
      for (const { startedAt, reserved } of paid) {
        const spent = paid.reduce((sum, other) => sum + (other.startedAt < startedAt ? (other.usage?.usd ?? 0) : 0), 0);
        expect(spent + reserved.usd).toBeLessThanOrEqual(budget.usd);
      }
      expect(team.remote("rev-parse", `espalier/${runId}`)).toBe(run.head);
      expect(team.remote("show", ...["fix.txt", "docs.txt"].map((file) => `${run.head}:${file}`))).toBe(
        `${runId}\n${runId}`,
      );
      expect(team.remote("rev-list", "--count", `main..${run.head}`)).toBe("3");

      const finished = (await journal.read(runId)).filter(({ type }) => type === "task.finished").map(({ id }) => id);
      expect(finished).toEqual([...new Set(finished)]);
      const calls = team.calls().filter((call) => call.runId === runId);
      for (const { id, attempts } of tasks.filter(({ descriptor }) => descriptor.kind === "agent")) {
        // Each call has an attempt of its own, and none follows the one whose result was journaled.
        const made = calls.filter((call) => call.id === id && call.step === "start").map(({ attempt }) => attempt);
        expect(made).toEqual([...new Set(made)]);
        expect(Math.max(...made)).toBe(attempts.length);
      }
      expect(widest(calls)).toBeLessThanOrEqual(capOf(index));
    }
    const repeated = team.calls().filter(({ step, attempt }) => step === "start" && attempt > 1).length;
    expect(repeated).toBeGreaterThanOrEqual(3);
    if (process.env.CLUSTER_RUNS) console.log({ runs: ids.length, repeated, takeoversBehindTheQueueMs: takeovers });
  });
});
