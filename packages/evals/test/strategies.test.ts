import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { AgentError } from "@espalier/tool-context";
import { defineWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import { expect, it } from "vitest";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { forecastExperiment, groupingTable, groupRuns, layOut } from "../src/index.js";
import { completeList } from "../src/internal.js";
import { bench, casesNamed, cast, usage } from "./harness.js";

/** Every worker's first try is wrong. */
function painters() {
  const calls = [];
  async function act({ task, workspace, prompt }) {
    const { phase, node: name } = task.meta.trellis;
    calls.push({ arm: task.runId.split(".")[1], phase, prompt });
    if (phase === "initial") return delegate(node("paint", "luna", "execute"));
    if (phase === "worker")
      await writeFile(join(await workspace(), "a.txt"), /again|paint/.test(name) ? "green" : "red");
  }
  return {
    calls,
    agents: Object.fromEntries(["sol", "fable", "terra", "luna"].map((role) => [role, cast(act, role).agent])),
  };
}

it("runs each strategy, and counts the success that only the agent claims as false", async () => {
  const { run, journal, options } = await bench({ files: { "a.txt": "bare", "AGENTS.md": "Mind the roses." } });
  const { agents, calls } = painters();
  const arms = { agent: { strategy: "agent" }, ladder: { strategy: "solve" }, rivals: { rivals: 2 }, trellis: {} };
  const green = { name: "green", passAt: 1, score: async ({ diff }) => (await diff()).includes("+green") };
  const experiment = {
    arms,
    trellis: { checks: ["grep green a.txt"], limits: { maxAuthorDepth: 2 } },
    scorers: [green],
  };
  const report = await run({ agents, ...experiment }, { id: "all" });

  const phasesOf = (name) => calls.flatMap(({ arm, phase }) => (arm === name ? phase : [])).join(" ");
  expect(Object.keys(arms).map(phasesOf)).toEqual([
    "worker",
    "worker worker review",
    "worker worker worker review",
    "initial worker continuation review",
  ]);
  const [alone, first] = ["agent", "ladder"].map((name) => calls.find(({ arm }) => arm === name).prompt);
  expect([alone, alone]).toEqual([first, expect.stringMatching(/Mind the roses.*must pass: grep green a.txt/s)]);
  expect(report.arms).toMatchObject([
    { successes: 0, falseSuccesses: 1, falseSuccessRate: 1, usdPerSuccess: null },
    ...[0.03, 0.04, 0.04].map((usdPerSuccess) => ({ falseSuccessRate: 0, usdPerSuccess })),
  ]);
  expect(report.arms[3].differences).toContainEqual({ setting: "strategy", baseline: "agent", value: "trellis" });
  expect(layOut(report).cheapest).toBe(
    "Cheapest per solved case: ladder, at $0.03. It solved 1 of 1. Its lead over rivals and trellis may be chance. No case was solved by agent.",
  );

  const all = await journal.list();
  const listed = new Map((await completeList(journal, { shown: all, all })).map((one) => [one.runId, one]));
  expect([listed.get("all").spend.usd, report.spend.usd]).toEqual([expect.closeTo(0.12), 0.12]);
  expect(["agent", "ladder"].map((arm) => listed.get(`all.${arm}.r1.c1`).doubt?.words)).toEqual([
    "failed green",
    undefined,
  ]);

  const next = {
    name: "next",
    trellis: { agents },
    arms: { one: { strategy: "agent", role: "terra" } },
    cases: casesNamed("a", "b"),
  };
  expect(await forecastExperiment(next, { cwd: options.cwd, stateDir: options.stateDir, journal })).toMatchObject({
    trials: 6,
    usd: 0.06,
    basis: "calls",
  });
});

it("forecasts from the agents' prices until there are runs, and names no price that it does not know", async () => {
  const priced = (input) => ({ ...cast().agent, rates: () => ({ input, cachedInput: input / 10, output: input * 5 }) });
  const forecast = (agents) =>
    forecastExperiment({
      ...{ name: "next", cases: casesNamed(..."abcdefghijkl"), repetitions: 1 },
      trellis: { agents, checks: ["true"] },
      arms: {
        agent: { strategy: "agent" },
        ladder: { ladder: ["terra"], review: false },
        rivals: { rivals: 3, memory: true },
      },
    });
  const { arms, power, basis } = await forecast({ sol: priced(10), terra: priced(1) });
  expect([arms[0].usd, arms[1].usd, basis]).toEqual([1.8, 0.24, "assumed"]);
  expect(power).toMatchObject([
    { learning: false },
    { learning: true, successGap: null, costRatio: null, casesNeeded: null },
  ]);
  expect(await forecast({ sol: cast().agent, terra: priced(1) })).toMatchObject({
    usd: null,
    arms: [{ usd: null }, { usd: 0.24 }, {}],
  });
});

it("takes dated cases in the order of time where an arm learns, and never opens the project's bank", async () => {
  const { run, memoryStore } = await bench();
  await memoryStore.retain([{ bank: "project", id: "later", text: "Paint the fence with the later fix." }]);
  const { agents, agent } = cast(async ({ task, tools }) => {
    await tools.remember?.execute({ content: `Paint the fence as ${task.runId.split(".").at(-1)} did.` });
    return complete(task.meta.trellis);
  });
  const cases = casesNamed("late", "early").map((one, index) => ({ ...one, time: `202${5 - index}-01-01` }));
  const arms = { none: { memory: false }, learn: { memory: { tools: true } } };
  const { trials } = await run({ agents, cases, arms, trellis: { memory: true }, repetitions: 2 });
  expect(trials.filter(({ arm }) => arm === "learn").map((trial) => trial.case)).toEqual([
    "early",
    "late",
    "early",
    "late",
  ]);
  const recalled = agent.calls.filter(({ prompt }) => prompt.includes("<memory_context>"));
  expect(recalled.map(({ task }) => task.runId.split(".").slice(1).join(".")).sort()).toEqual([
    "learn.r1.c1",
    "learn.r2.c1",
  ]);
  expect(recalled.filter(({ prompt }) => prompt.includes("later fix"))).toEqual([]);
  expect([await memoryStore.banks(), (await memoryStore.list({ bank: "project" })).length]).toEqual([["project"], 1]);
});

it.each([
  [{ arms: { a: { strategy: "agent", review: false } } }, 'sets review, which its strategy, "agent", does not have'],
  [{ arms: { a: { rivals: 2, limits: {} } } }, 'sets limits, which its strategy, "solve"'],
  [{ arms: { a: { strategy: "agent", agents: { luna: cast().agent } } } }, 'Set agents.sol, or role: "luna"'],
  [{ arms: { a: { strategy: "solve" } } }, 'the case "a" has no check'],
  [{ arms: { a: { rivals: 9 } }, checks: ["true"] }, /The arm "a" is not valid.*rivals/s],
  [{ arms: { a: { strategy: "agent" } }, work: "plan" }, "work belongs to a strategy that no arm has"],
  [
    { arms: { a: { memory: true } }, cases: [{ prompt: "A", time: "2025-01-01" }, { prompt: "B" }] },
    '"case-2" has no time',
  ],
])("refuses %j", async ({ arms, cases = casesNamed("a"), ...shared }, message) => {
  await expect(
    forecastExperiment({ name: "a", arms, cases, trellis: { agents: cast().agents, ...shared } }),
  ).rejects.toThrow(message);
});

it("totals every call of the ordinary runs: cut short, paused, running or unpriced", async () => {
  const { options, journal } = await bench();
  const start = (runId, generate, more) =>
    runWorkflow(
      defineWorkflow({ name: "plain" }, () => Task({ id: "one", agent: { id: "a", generate }, children: "Paint" })),
      { ...options, runId, onEvent() {}, ...more },
    );
  await start("priced", async () => ({ text: "Done", usage: { ...usage, usd: 1 } }));
  await start("unpriced", async () => ({ text: "Done", usage: { ...usage, usd: undefined } }));
  await start("paused", async ({ onUsage }) => {
    onUsage({ ...usage, usd: 2 });
    throw new AgentError({ kind: "quota", code: "quota", message: "Spent" });
  });
  const stop = new AbortController();
  const hanging = ({ onUsage, signal }) => {
    onUsage({ ...usage, usd: 4 });
    return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  };
  const running = start("cut", hanging, { signal: stop.signal });
  const group = () => groupRuns(journal, { by: ["role"] });
  await expect.poll(async () => (await group()).total.usd, { timeout: 30_000 }).toBe(7);
  stop.abort();
  await running;
  const whole = {
    tasks: 4,
    tokens: 400,
    usd: 7,
    unpricedCalls: 1,
    incompleteCalls: 1,
    successRate: expect.closeTo(2 / 3),
  };
  expect(await group()).toMatchObject({ groups: [whole], total: whole });
  expect(
    groupingTable(await group())
      .rows.at(-1)
      .slice(0, 6)
      .map(({ text }) => text),
  ).toEqual(["Total", "4", "4", "67%", "400+", "$7.00+"]);
});
