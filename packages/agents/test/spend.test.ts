// The spend that a run shows is what the model server sent, and says what is unknown beyond that.

import { defineWorkflow, readRun, runWorkflow, Sequence, Task } from "@espalier/trellis-runtime";
import { openJournal } from "@espalier/trellis-runtime/internal";
import { briefSpend } from "@espalier/trellis-runtime/projection";
import { describe, expect, it, vi } from "vitest";
import { project } from "../../../test-support/project.js";
import { commandAgent } from "../src/index.js";
import { Answer, describeWith, done, inOrder, scene } from "./harness.js";

const usage = { input: 8000, cached: 1000, output: 1000 };
const sent = { inputTokens: 8000, cachedInputTokens: 1000, outputTokens: 1000 };
/** Claude Code's own for its model here. */
const price = { input: 2, output: 10, cachedInput: 0.1 };
const usd = expect.closeTo(0.0261, 9);

/** Runs one task for each agent. The spend that is stored with the run's end must be the one that its tasks add up to. */
async function spendOf(agents, options) {
  const { cwd, stateDir } = project();
  const tasks = agents.map((agent, at) => Task({ id: `t${at}`, agent, output: Answer, retries: 0, children: "Go." }));
  const workflow = defineWorkflow({ name: "spend" }, () => Sequence({ children: tasks }));
  const { runId } = await runWorkflow(workflow, { cwd, stateDir, sandbox: false, ...options });
  const journal = await openJournal(stateDir);
  const [{ run }, summary] = await Promise.all([readRun(journal, runId), journal.get(runId)]).finally(() =>
    journal.close(),
  );
  expect(summary.spend).toEqual(run.spend);
  return run.spend;
}

/** A clock whose newest timer rings when `ring` is called. */
function alarmClock() {
  const waiting = [];
  const sleep = () => new Promise((resolve) => waiting.push(resolve));
  return { clock: { now: Date.now, sleep }, ring: () => waiting.at(-1)() };
}

for (const client of ["anthropic", "openaiCompatible", "claude", "codex", "gemini", "opencode"]) {
  const isAcp = ["gemini", "opencode"].includes(client);
  const isCli = isAcp || ["claude", "codex"].includes(client);
  const priced = client === "claude" ? { model: "claude-sonnet-5-6" } : { price };

  (isCli ? describeWith(client) : describe)(`the spend of ${client}`, () => {
    it.each(isAcp ? ["timeout"] : ["cancel", "timeout"])(
      "after a %s is that of the answered requests, and says that more is possible",
      async (how) => {
        const { agent, server } = await scene(inOrder({ shell: "true", usage }, { hang: true }));
        const [controller, { clock, ring }] = [new AbortController(), alarmClock()];
        const spending = spendOf([agent(client, priced)], { signal: controller.signal, clock });
        await vi.waitUntil(() => server.requests.length === 2, { timeout: 60_000 });
        if (how === "cancel") controller.abort();
        else ring();
        const spend = await spending;
        expect([spend, briefSpend(spend)]).toEqual([
          { ...sent, usd, unpricedCalls: 0, incompleteCalls: 1 },
          "10.0k+ tokens, $0.03+",
        ]);
      },
    );

    // These two start slowly, and their other cases are part of their own tests.
    if (isAcp) return;

    it("with no price has the tokens, and no cost", async () => {
      const { agent } = await scene(() => ({ ...done, usage }));
      expect(await spendOf([agent(client, { model: "a-local-model" })])).toEqual({ ...sent, usd: 0, unpricedCalls: 1 });
    });

    it("says that an answer broke off, although the call went on", async () => {
      const steps = [{ drop: true }];
      const { agent } = await scene(() => steps.shift() ?? done);
      expect((await spendOf([agent(client, priced)])).incompleteCalls).toBe(1);
    });
  });
}

describe("the spend of a command agent", () => {
  const command = (script) => commandAgent({ command: "sh", args: ["-c", script] });

  it.each([
    ["answers", `echo '{"answer":"done"}'`],
    ["is cancelled", "sleep 600"],
    ["times out", "sleep 600"],
  ])("that %s is unknown, beside another agent's that is known", async (how, script) => {
    const { agent } = await scene(() => ({ ...done, usage }));
    const [controller, { clock, ring }] = [new AbortController(), alarmClock()];
    const stop = { "is cancelled": () => controller.abort(), "times out": ring }[how];
    const onEvent = ({ type, id }) => void (type === "task.progress" && id === "t1" && stop?.());
    const spend = await spendOf([agent("anthropic", { price }), command(script)], {
      signal: controller.signal,
      clock,
      onEvent,
    });
    expect(spend).toEqual({ ...sent, usd, unpricedCalls: 0, incompleteCalls: 1 });
  });
});
