import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { AgentError } from "./index.js";
import { agentConformance, scriptedAgent } from "./testing.js";

const request = (overrides = {}) => ({ task: { id: "plan" }, signal: new AbortController().signal, ...overrides });
const usage = { inputTokens: 900, outputTokens: 100, usd: 0.5 };

describe("scriptedAgent", () => {
  it("takes the steps in order, and says when they run out", async () => {
    const failure = new Error("no");
    const agent = scriptedAgent(["text", { a: 1 }, [1], null, failure]);
    const outcomes = await Promise.all(
      Array.from({ length: 6 }, () => agent.generate(request()).catch((error) => error)),
    );
    expect(outcomes.slice(0, 5)).toEqual([
      { text: "text" },
      { output: { a: 1 } },
      { output: [1] },
      { output: null },
      failure,
    ]);
    expect(outcomes[5]).toMatchObject({
      kind: "fatal",
      message: expect.stringContaining('no step left for task "plan"'),
    });
    expect([agent.id, agent.calls.length, agent.priced]).toEqual(["scripted", 6, false]);
  });

  it("repeats a single step, and reports its usage also when it fails", async () => {
    const totals = [];
    const call = (agent) => agent.generate(request({ onUsage: (total) => totals.push(total) }));
    const agent = scriptedAgent("yes", { id: "mine", usage });
    expect([await call(agent), await call(agent)]).toEqual(Array(2).fill({ text: "yes", usage }));
    await expect(call(scriptedAgent(new Error("no"), { usage }))).rejects.toThrow("no");
    expect([agent.id, agent.priced, totals]).toEqual(["mine", true, [usage, usage, usage]]);
  });

  it("stops waiting for its function on an abort, and takes no step after one", async () => {
    const controller = new AbortController();
    const call = scriptedAgent(() => new Promise(() => {})).generate(request({ signal: controller.signal }));
    controller.abort(new Error("stopped"));
    await expect(call).rejects.toThrow("stopped");
    const agent = scriptedAgent(["first"]);
    await expect(agent.generate(request({ signal: controller.signal }))).rejects.toThrow("stopped");
    expect(await agent.generate(request())).toEqual({ text: "first" });
  });
});

describe("agentConformance", () => {
  async function act(behaviour, { tools, workspace, budget, signal }) {
    const use = (name, input = {}) => tools[name].execute(input).then(JSON.stringify, (error) => error.message);
    if (behaviour.kind === "fail") return new AgentError({ kind: behaviour.as, message: "It failed." });
    if (behaviour.kind === "call-tool") return { answer: await use(behaviour.name, behaviour.input) };
    if (behaviour.kind === "hang") return use(behaviour.afterTool).then(() => new Promise(() => {}));
    if (behaviour.kind === "edit-file") writeFileSync(join(await workspace(), behaviour.path), behaviour.text);
    if (behaviour.kind !== "spend") return behaviour.output;
    for (let spent = 0; spent < (budget?.tokens ?? Infinity) && !signal.aborted; spent += 1000)
      await use(behaviour.tool);
    return new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Spent.", usage });
  }
  const sound = (behaviour) => ({ ...scriptedAgent((call) => act(behaviour, call), { usage }), usesWorkspace: true });
  const withRequest = (change) => (agent) => ({
    ...agent,
    generate: (call) => agent.generate({ ...call, ...change(call) }),
  });
  const twice = (tool) => ({ ...tool, execute: (args) => tool.execute(args).then(() => tool.execute(args)) });

  async function broken(create, options) {
    const cases = agentConformance(create, options);
    const outcomes = await Promise.allSettled(cases.map(({ run }) => run()));
    return cases.filter((_, at) => outcomes[at].status === "rejected").map(({ name }) => name);
  }

  it("passes a sound agent", async () => {
    expect([agentConformance(sound).length, await broken(sound)]).toEqual([11, []]);
  });

  it.each([
    ["ignores its budget", withRequest(() => ({ budget: undefined })), "ends a call that would spend without end"],
    ["hides its usage", withRequest(() => ({ onUsage: undefined })), "stops on an abort, having reported its usage"],
    [
      "repeats a tool call",
      withRequest(({ tools }) => ({ tools: { ...tools, look_up: twice(tools.look_up) } })),
      "calls a tool once, and shows the model its result",
    ],
    ["does not say that it leases", (agent) => ({ ...agent, usesWorkspace: false }), "edits in the task's workspace"],
    [
      "throws plain errors",
      (agent) => ({ ...agent, generate: (call) => agent.generate(call).catch(() => Promise.reject(new Error())) }),
      "reports a quota failure as such",
    ],
  ])("fails one that %s", async (_, spoil, name) => {
    expect(await broken((behaviour) => spoil(sound(behaviour)))).toContain(name);
  });

  it("leaves out the behaviours that it is told to", () => {
    const names = agentConformance(sound, { omit: ["spend", "fail-quota"] }).map(({ name }) => name);
    expect([names.length, names.filter((name) => /quota|spend/.test(name))]).toEqual([9, []]);
  });
});
