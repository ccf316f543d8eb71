// The time during which a run's process is suspended counts towards no timeout and no budget.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Task } from "@espalier/trellis-runtime";
import { timeOf } from "@espalier/trellis-runtime/projection";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { project, writeFiles } from "../../../test-support/project.js";
import { inspect, run, untilAborted } from "./harness.js";

const limitMs = 10_000;

/** A task waits on a file until it is let go. `waiting` is a script that does so, which a check can run as well. */
function waitingRun(tree, options) {
  const repo = project();
  const [began, go] = [join(repo.base, "began"), join(repo.base, "go")];
  const waiting = `touch ${began}; until [ -e ${go} ]; do sleep 0.1; done`;
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, runId: "one", sandbox: false, ...options };
  const program = `
    import { exec } from "node:child_process";
    import { writeFileSync } from "node:fs";
    import { promisify } from "node:util";
    import { defineWorkflow, Prove, runWorkflow, Task } from "@espalier/trellis-runtime";
    const waiting = ${JSON.stringify(waiting)};
    const agent = { id: "waiter", generate: () => promisify(exec)(waiting).then(() => ({ text: "Done" })) };
    await runWorkflow(defineWorkflow({ name: "test" }, () => ${tree}), ${JSON.stringify(where)});`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: "inherit" });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { repo, child, exited: once(child, "exit"), began: () => existsSync(began) };
}

/** Keeps the process stopped for longer than the limit, whatever it had used of that before. */
async function suspended(tree, options) {
  const { repo, child, exited, began } = waitingRun(tree, options);
  await expect.poll(began, { timeout: 200_000 }).toBe(true);
  child.kill("SIGSTOP");
  await sleep(limitMs + 2000);
  child.kill("SIGCONT");
  writeFiles(repo.base, { go: "" });
  await exited;
  return inspect(repo, "one");
}

describe("a process that is stopped for longer than a limit", { timeout: 300_000 }, () => {
  it("keeps its call and its time budget, and has the gap on record", async () => {
    const tree = `[Task({ id: "wait", agent, children: "Wait" }), Task({ id: "after", run: () => "Reached" })]`;
    const { run, tasks } = await suspended(tree, { timeoutMs: limitMs, budget: { timeMs: limitMs } });
    expect(run).toMatchObject({ status: "succeeded", output: "Reached" });
    expect(run.updatedAt - run.startedAt - run.activeMs).toBeGreaterThan(limitMs);
    const [attempt] = tasks[0].attempts;
    expect(attempt.endedAt - attempt.startedAt - timeOf(attempt)).toBeGreaterThan(limitMs);
  });

  it("keeps its check", async () => {
    const edit = `Task({ id: "edit", edits: true, run: async (scope) => writeFileSync(await scope.workspace() + "/new", "") })`;
    const tree = `Prove({ request: "Add", checks: [waiting], review: false, children: ${edit} })`;
    const { tasks } = await suspended(tree, { timeoutMs: limitMs });
    expect(tasks[0].output).toMatchObject({ on: "baseline", checks: [{ passed: true }] });
    expect(tasks[0].output.durationMs).toBeLessThan(limitMs + 1000);
  });
});

it("a night's sleep, in which only the wall clock moves, leaves the time budget for a resume", async () => {
  const wallClock = Date.now;
  onTestFinished(() => vi.restoreAllMocks());
  const fallAsleep = () => void vi.spyOn(Date, "now").mockImplementation(() => wallClock() + 8 * 3_600_000);
  let calls = 0;
  const failOnce = () => (calls++ === 0 ? Promise.reject(new Error("Broken")) : "Reached");
  const tree = [Task({ id: "sleep", run: fallAsleep }), Task({ id: "after", run: failOnce })];
  const first = await run(tree, { budget: { timeMs: 3_600_000 } });
  expect(first.error.code).toBe("crash");
  const resumed = await first.resume();
  expect(resumed.output).toBe("Reached");
  expect(resumed.run.activeMs).toBeLessThan(3_600_000);
});

it("a blocked event loop does not keep a timeout from firing", async () => {
  async function block(scope) {
    const aborted = untilAborted(scope).catch(() => {});
    while (!scope.signal.aborted) await sleep(0, execFileSync("sleep", ["1"]));
    await aborted;
  }
  expect((await run(<Task id="block" timeoutMs={1500} run={block} />)).error.code).toBe("timeout");
});
