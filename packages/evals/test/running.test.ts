import { setTimeout as sleep } from "node:timers/promises";
import { AgentError } from "@espalier/tool-context";
import { scriptedAgent } from "@espalier/tool-context/testing";
import { cancelRun, readRun } from "@espalier/trellis-runtime";
import { describe, expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { judgeScorer, readExperiment, runTrial, trialWorkflow } from "../src/index.js";
import { bench, casesNamed, cast, goalOf, timeless, usage } from "./harness.js";

const never = () => new Promise(() => {});

it("runs an arm that names only another model, and lists what differs", async () => {
  const { run } = await bench();
  const dear = cast();
  const cheap = scriptedAgent(({ task }) => complete(task.meta.trellis), { id: "cheap" });
  const arms = {
    cheap: { agents: { sol: cheap }, limits: { maxAuthorDepth: 2 }, instructions: "Be brief." },
    baseline: {},
  };
  const report = await run({ agents: dear.agents, arms, trellis: { limits: { maxTotalAuthorTurns: 5 } } });
  expect(report.arms).toMatchObject([
    { name: "baseline", differences: [], tokens: 100, usd: 0.01 },
    { name: "cheap", successRate: 1, tokens: null, usd: null },
  ]);
  expect(report.arms[1].differences).toEqual([
    { setting: "agents.sol", baseline: "scripted", value: "cheap" },
    { setting: "limits.maxAuthorDepth", baseline: null, value: "2" },
    { setting: "instructions", baseline: null, value: "Be brief." },
  ]);
  expect(cheap.calls[0].task.meta.trellis.limits).toMatchObject({ maxTotalAuthorTurns: 5, maxAuthorDepth: 2 });
  expect(goalOf(cheap.calls[0])).toBe("Paint the fence a\n\nBe brief.");
});

it("keeps crashed and budget-stopped runs in the denominator", async () => {
  const { run } = await bench();
  const { agents } = cast((request) => {
    if (goalOf(request).endsWith("crash")) return new Error("Segmentation fault");
    const spent = { ...usage, usd: request.budget.usd };
    if (goalOf(request).endsWith("dear"))
      return new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Spent", usage: spent });
  });
  const { arms, notes } = await run({
    agents,
    cases: casesNamed("crash", "dear", "fine", "good"),
    trialBudget: { usd: 1 },
  });
  expect(arms[0]).toMatchObject({
    trials: 4,
    successRate: 0.5,
    outcomes: { complete: 2, runtime_failed: 1, budget_exhausted: 1 },
  });
  expect(arms[0].usdPerSuccess).toBeCloseTo(1.03 / 2);
  expect(notes.join()).toContain("ran out of their own budget");
});

it("holds one cap on concurrency over all arms and scorers", async () => {
  const { run } = await bench();
  let [running, most] = [0, 0];
  const busy = async () => {
    most = Math.max(most, ++running);
    await expect.poll(() => most, { timeout: 60_000 }).toBeGreaterThanOrEqual(3);
    await sleep(20);
    running--;
  };
  const scorers = [{ name: "busy", score: () => busy().then(() => 1) }];
  const report = await run({
    agents: cast(busy).agents,
    scorers,
    arms: { a: {}, b: {} },
    cases: casesNamed(..."pqrs"),
    maxConcurrency: 3,
  });
  expect([most, report.arms[1].successRate]).toEqual([3, 1]);
});

it("holds one cap on spend over trials and judges, pauses, and goes on when it is raised", async () => {
  const { run } = await bench();
  const { agent, agents } = cast();
  const judge = scriptedAgent({ score: 1, reason: "Good" }, { usage });
  const scorers = [judgeScorer({ name: "judge", agent: judge, rubric: "Good?" })];
  const experiment = {
    agents,
    scorers,
    cases: casesNamed(..."pqrstu"),
    budget: { usd: 0.07 },
    trialBudget: { usd: 0.02 },
  };
  const paused = await run(experiment, { id: "x" });
  expect(paused).toMatchObject({ status: "paused", problem: { code: "budget_exhausted" }, spend: { usd: 0.06 } });
  expect(paused.notes[0]).toMatch(/Only \d of 6 trials/);
  const finished = await run(experiment, { id: "x", budget: { usd: 1 } });
  expect(finished).toMatchObject({ status: "succeeded", spend: { usd: 0.12 }, arms: [{ successes: 6 }] });
  expect([agent.calls.length, judge.calls.length, judge.calls[0].budget.usd]).toEqual([6, 6, 0.02]);
});

it.each([
  ["quota", new AgentError({ kind: "quota", message: "Back tomorrow" })],
  ["auth", new AgentError({ kind: "fatal", code: "auth", message: "Back tomorrow" })],
])("pauses on a %s failure, which says nothing about the arm", async (_, error) => {
  const { run } = await bench();
  let down = true;
  const { agent, agents } = cast(() => (down ? error : undefined));
  const experiment = { agents, cases: casesNamed("a", "b", "c"), maxConcurrency: 1 };
  const paused = await run(experiment, { id: "x" });
  expect([paused.status, paused.trials, agent.calls.length]).toEqual(["paused", [], 1]);
  expect(paused.problem.message).toContain("Back tomorrow");
  down = false;
  expect((await run(experiment, { id: "x" })).arms[0].successes).toBe(3);
});

it("resumes after a cancel on the commits that it began with, and does not count the lost call against the arm", async () => {
  const { run, journal, cwd, git, options } = await bench();
  let hangAt = 0;
  const { agent, agents } = cast(() => (agent.calls.length === hangAt ? never() : undefined));
  const experiment = { agents, cases: casesNamed("a", "b", "c"), maxConcurrency: 1, trialBudget: { usd: 0.02 } };
  const whole = await run(experiment);
  hangAt = 5;
  const running = run(experiment, { id: "x" });
  await expect.poll(() => agent.calls.length, { timeout: 60_000 }).toBe(5);
  await expect(run(experiment, { id: "x" })).rejects.toThrow(/already running/);
  expect((await readExperiment(journal, "x")).status).toBe("running");
  await cancelRun("x", options);
  expect((await running).status).toBe("cancelled");

  writeFiles(cwd, { "a.txt": "moved on" });
  git("commit", "-qam", "Move on");
  await expect(run({ ...experiment, seed: 2, trellis: { role: "fable" } }, { id: "x" })).rejects.toThrow(
    /changed: seed; role of the arm "baseline"/,
  );
  const resumed = await run(experiment, { id: "x" });
  expect(timeless(resumed)).toEqual(timeless(whole));
  expect([resumed.spend.usd, agent.calls.length]).toEqual([0.04, 7]);
  expect((await readRun(journal, resumed.trials[2].runId)).run.revision).toBe(whole.cases[0].commit);
  expect(await run(experiment, { id: "x" })).toEqual(resumed);
});

it("hands each trial to a runner of the caller's as plain JSON", async () => {
  const { run, options } = await bench();
  const [here, there] = [cast(), cast()];
  const arms = { baseline: {}, learn: { memory: { bank: "shop", retain: "on-complete" } } };
  const remote = {
    name: "test",
    arms,
    cases: "not-on-this-machine.csv",
    trellis: { agents: there.agents, maxConcurrency: 1 },
  };
  const requests = [];
  const send = (request, { interrupt }) => {
    requests.push(JSON.parse(JSON.stringify(request)));
    expect(requests.at(-1)).toStrictEqual(request);
    return runTrial(remote, requests.at(-1), { ...options, interrupt });
  };
  const report = await run({ agents: here.agents, arms, budget: { tokens: 1000 } }, { id: "x", runTrial: send });
  expect([report.status, here.agent.calls.length, there.agent.calls.length]).toEqual(["succeeded", 0, 2]);
  expect(requests[1]).toMatchObject({ runId: "x.learn.r1.c1", maxConcurrency: 1, budget: { tokens: 500 } });
  const drifted = { ...remote, trellis: { ...remote.trellis, agents: cast(undefined, "other").agents } };
  expect(() => trialWorkflow(drifted, requests[1].input)).toThrow(/other settings or agents here/);
});

describe("before anything is spent or stored, it refuses", () => {
  const broken = { ...cast().agent, preflight: () => Promise.reject(new Error("Log in first.")) };
  it.each([
    [{ arms: { baseline: {}, b: { model: "x" } } }, /arms\.b: cannot set model\. It may set: agents, memory/],
    [{ arms: { baseline: {}, b: { checks: [] } } }, /cannot set checks/],
    [
      { arms: { b: { require: "demonstrated" } }, cases: [{ prompt: "a", checks: "true" }, { prompt: "b" }] },
      /arm "b" is not valid.*only a check can demonstrate/s,
    ],
    [
      { arms: { baseline: {}, b: { agents: { luna: "haiku" } } } },
      /arm "b" is not valid.*agents\.luna: expected an agent/s,
    ],
    [{ arms: { baseline: {}, b: { memory: { retain: "on-complete" } } } }, /arm "b" has no bank/],
    [{ arms: { baseline: {}, b: { agents: { luna: broken } } } }, /Log in first/],
    [{ arms: { baseline: {}, b: { agents: { luna: scriptedAgent("") } } }, budget: { usd: 1 } }, /no known price/],
    [{ cases: [{ prompt: "a" }, { prompt: "b", revision: "v9" }] }, /case "case-2".*no commit "v9"/],
    [{ budget: { usd: 1 }, trialBudget: { usd: 2 } }, /Lower trialBudget/],
    [{ maxConcurrency: 2, trellis: { maxConcurrency: 4 } }, /one trial may run 4/],
    [{ repetitions: 1000, cases: casesNamed(..."abcdefghijk") }, /11000 trials/],
    [{ memories: ["A fact."] }, /no arm has memory/],
    [{ name: "../up" }, /name: use up to 24 letters/],
  ])("mistake %#", async (change, message) => {
    const { run, journal } = await bench();
    await expect(run({ agents: cast().agents, ...change })).rejects.toThrow(message);
    expect(await journal.list()).toEqual([]);
  });
});
