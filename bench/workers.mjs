// Measures the figures of docs/cluster.md, with real workers, Postgres and git on this machine. Linux only.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { trellisWorkflow } from "@espalier/cli";
import { openCluster } from "@espalier/cluster";
import { createJiti } from "jiti";
import { agents } from "../test-support/agreeable-agents.mjs";

const jiti = createJiti(import.meta.url, { nativeModules: ["vitest"] });
const { createTeam, until } = await jiti.import("../test-support/cluster/team.ts");
const { startPostgres } = await jiti.import("../test-support/postgres/server.ts");

const [slots, waves, callMs, quietSeconds, trials] = [2, 3, 5000, 10, 3];
const launch = { kind: "trellis", checks: ["sh sum.test.sh"], allowTestChanges: false, approvePlans: false };
const server = await startPostgres({ fsync: "on" });

/** What the server has done so far, by the kernel's count of its processes' time and by its own. */
async function databaseWork(url) {
  const [{ pid, wal }] = await server.query(
    url,
    `SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1) AS pid, pg_current_wal_lsn() - '0/0' AS wal`,
  );
  const ticks = (each, fields) => {
    const stat = readFileSync(`/proc/${each}/stat`, "utf8").split(") ")[1].split(" ");
    return stat.slice(11, 11 + fields).reduce((sum, field) => sum + Number(field), 0);
  };
  await sleep(100);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
  return { cpuMs: 10 * children.reduce((sum, child) => sum + ticks(child, 2), ticks(pid, 4)), wal: Number(wal) };
}

async function during(url, work) {
  const before = await databaseWork(url);
  await work();
  const after = await databaseWork(url);
  return { cpuMs: after.cpuMs - before.cpuMs, wal: after.wal - before.wal };
}

async function withTeam(env, use) {
  const url = await server.createDatabase();
  const team = createTeam({ url, env });
  const { cwd, stateDir } = team.user;
  const cluster = await openCluster({ url, cwd });
  const submit = () => cluster.submit(trellisWorkflow({ agents }), { cwd, stateDir, maxConcurrency: 4, launch });
  const workers = (count, from = 0) =>
    Promise.all(Array.from({ length: count }, (_, index) => team.worker(`w${from + index}`, ["--runs", `${slots}`])));
  const finish = async () => {
    while ((await cluster.journal.list()).some(({ status }) => status === "running")) await sleep(2000);
    const runs = await cluster.journal.list();
    if (runs.some(({ status }) => status !== "succeeded")) throw new Error("A run did not succeed.");
    return (await Promise.all(runs.map(({ runId }) => cluster.journal.read(runId)))).flat();
  };
  try {
    return await use({ ...team, url, journal: cluster.journal, submit, workers, finish });
  } finally {
    await Promise.all([team.close(), cluster.close()]);
  }
}

/** From when the workers are up, with all runs waiting, to the end of the last. */
const runsAMinute = (count) =>
  withTeam({ CALL_MS: `${callMs}` }, async ({ submit, workers, finish }) => {
    const runs = count * slots * waves;
    for (let index = 0; index < runs; index++) await submit();
    const starting = workers(count);
    const began = Date.now();
    await starting;
    return (runs * 60_000) / (Math.max(...(await finish()).map(({ at }) => at)) - began);
  });

/** From the signal to the new owner's first event, with a worker free. */
const takeoverSeconds = (signal) =>
  withTeam({}, async ({ submit, workers, hold, calls, journal, finish }) => {
    const release = hold("review");
    const runId = await submit();
    const [first] = await workers(1);
    await until(() => calls().some(({ node }) => node === "review"));
    await workers(1, 1);
    await sleep(Math.random() * 2000);
    first.signalAll(signal);
    const since = Date.now();
    const { at } = await until(async () =>
      (await journal.read(runId)).find((event) => event.type === "run.resumed" && event.at > since),
    );
    first.signalAll("SIGKILL");
    release();
    await finish();
    return ((at - since) / 1000).toFixed(1);
  });

const load = () =>
  withTeam({}, async ({ url, submit, workers, hold, calls, finish }) => {
    const [count, runs] = [4, 4 * slots];
    const quiet = async () => (await during(url, () => sleep(quietSeconds * 1000))).cpuMs / quietSeconds;
    await workers(count);
    const idle = await quiet();
    const release = hold("root");
    for (let index = 0; index < runs; index++) await submit();
    await until(() => calls().length === runs);
    const holding = await quiet();
    release();
    const earlier = (await finish()).filter(({ type }) => type === "task.finished").length;
    let tasks = 0;
    const { cpuMs, wal } = await during(url, async () => {
      for (let index = 0; index < runs * waves; index++) await submit();
      tasks = (await finish()).filter(({ type }) => type === "task.finished").length - earlier;
    });
    return [
      `Database CPU: ${(idle / count).toFixed(1)} ms a second for each idle worker, and ${(holding / runs).toFixed(1)} for each held run, its worker's share included.`,
      `Each task, with its share of connections, polls and the queue (${tasks / runs / waves} tasks a run): ${(cpuMs / tasks).toFixed(1)} ms of CPU, ${(wal / tasks / 1000).toFixed(1)} KB of WAL.`,
    ].join("\n");
  });

try {
  const [one, four] = [await runsAMinute(1), await runsAMinute(4)];
  console.log(
    `Runs a minute: ${one.toFixed(1)} with one worker, ${four.toFixed(1)} with four: ${(four / one).toFixed(2)}x.`,
  );
  for (const signal of ["SIGKILL", "SIGSTOP"]) {
    const seconds = [];
    for (let trial = 0; trial < trials; trial++) seconds.push(await takeoverSeconds(signal));
    console.log(`Takeover after ${signal}: ${seconds.join(", ")} seconds.`);
  }
  console.log(await load());
} finally {
  await server.stop();
}
