// The queue at two sizes, and what an idle `watch` asks of GitHub. The agents are scripted, and GitHub is the tests' mock.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createJiti } from "jiti";
import { nightProject } from "../test-support/night/project.mjs";
import { espalier, inNewFolder, inRepository, inTurn, timed } from "./measure.mjs";
import { atMost, megabytes } from "./targets.mjs";

/** Makes the queue's own process, and none of its children, write its memory to a file as it exits. */
const reportMemory = `data:text/javascript,import { writeFileSync } from "node:fs";
if (!process.send) process.on("exit", () => {
  gc();
  const memory = { peakBytes: 1024 * process.resourceUsage().maxRSS, heldBytes: process.memoryUsage().heapUsed };
  writeFileSync(process.env.SCRIPT_DIR + "/memory", JSON.stringify(memory));
});`;

function workThrough(requests) {
  return inNewFolder(async (home) => {
    const folder = join(home, "project");
    mkdirSync(folder);
    for (const [name, text] of Object.entries(nightProject())) writeFileSync(join(folder, name), text);
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], {
        cwd: folder,
      });
    git("init", "-q");
    git("add", ".");
    git("commit", "-qm", "Start");
    const place = { folder, env: { HOME: home, ESPALIER_HOME: join(home, "state"), SCRIPT_DIR: home } };
    let seconds = 0;
    // Every other request edits the same line, which is the worst case for the summary's conflicts.
    for (let index = 0; index < requests; index++)
      seconds += (
        await timed([...espalier, "queue", "add", `write ${index % 2 ? index : "shared"}.txt: v${index}`], place)
      ).seconds;
    const run = await timed(
      [espalier[0], "--expose-gc", "--import", reportMemory, espalier[1], "queue", "run", "--max-usd", "100", "--json"],
      place,
    );
    assert.equal(JSON.parse(run.stdout).items.filter(({ status }) => status === "succeeded").length, requests);
    return { seconds: seconds + run.seconds, ...JSON.parse(readFileSync(join(home, "memory"), "utf8")) };
  });
}

async function queue(repetitions = 1) {
  const [few, many] = await inTurn(repetitions, [() => workThrough(10), () => workThrough(100)]);
  const name = "10 requests";
  const memory = (figure) => ({ ours: many[figure], theirs: few[figure], name, unit: megabytes });
  return [
    atMost(12, "100 requests, added and run: time", { ours: many.seconds, theirs: few.seconds, name }),
    atMost(1.2, "100 requests: the queue's peak memory", memory("peakBytes")),
    atMost(1.2, "100 requests: what its heap holds at the end", memory("heldBytes")),
  ];
}

/** An hour has this many polls at the default interval. */
const pollsInAnHour = 40;

async function watch() {
  const { startGitHub } = await createJiti(import.meta.url).import(inRepository("test-support/github/server.ts"));
  const github = await startGitHub();
  try {
    const remote = await github.repository({ files: nightProject() });
    for (const body of ["write a.txt: a", "write b.txt: b", "HOPELESS", "ASK"])
      await remote.label(remote.writer, await remote.file(remote.stranger, { title: "Title", body }));
    return await inNewFolder(async (home) => {
      const cwd = join(home, "project");
      await remote.clone(remote.bot, cwd);
      const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, SCRIPT_DIR: home, ...remote.env };
      const start = (...flags) => spawn(espalier[0], [espalier[1], "watch", ...flags], { cwd, env, stdio: "ignore" });
      assert.deepEqual(await once(start("--once"), "exit"), [0, null]);
      const child = start("--interval", "0.1");
      await sleep(8000);
      const from = github.requests.length;
      const polls = () => github.requests.slice(from).filter(({ path }) => path.includes("/issues?")).length;
      while (polls() <= pollsInAnHour && child.exitCode === null) await sleep(5);
      const sent = github.requests.slice(from, -1);
      child.kill();
      assert.deepEqual(await once(child, "exit"), [0, null]);
      const limit = { theirs: 5000, name: "GitHub's hourly limit", unit: String };
      return [
        atMost(0.02, "An idle hour: requests", { ...limit, ours: sent.length }),
        atMost(0.02, "An idle hour: requests that count, since they are not answered 304", {
          ...limit,
          ours: sent.filter(({ status }) => status !== 304).length,
        }),
      ];
    });
  } finally {
    await github.stop();
  }
}

export const overnight = { queue, watch };
