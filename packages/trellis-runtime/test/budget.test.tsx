import { setTimeout as sleep } from "node:timers/promises";
import { AgentError, Parallel, Task, Trellis } from "@espalier/trellis-runtime";
import { createTestClock, scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it } from "vitest";
import { project, writeFiles } from "../../../test-support/project.js";
import { seeded } from "../../../test-support/random.js";
import { complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { run, untilAborted } from "./harness.js";

/** `price` gives what a call would cost. An honest agent stops at its cap. `bill.usd` is what was really spent. */
function paid({ price, honest = true, reply = () => "Done", bill = { usd: 0, calls: [] }, id = "paid" }) {
  async function generate(request) {
    const [wanted, cap = Number.POSITIVE_INFINITY] = [price(request), request.budget?.usd];
    const usd = honest ? Math.min(wanted, cap) : wanted;
    bill.usd += usd;
    bill.calls.push(request);
    const output = await reply(request);
    await sleep(5);
    const usage = { inputTokens: Math.round(usd * 1000), outputTokens: 0, usd };
    if (usd < wanted) throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Capped", usage });
    return { output, usage };
  }
  return { id, generate, bill };
}
const fanOut = (agent, count) => (
  <Parallel>
    {Array.from({ length: count }, (_, n) => `t${n}`).map((id) => (
      <Task key={id} id={id} agent={agent}>
        Go
      </Task>
    ))}
  </Parallel>
);
const succeeded = ({ tasks }) => tasks.filter((task) => task.status === "succeeded").length;
const allRoles = (agent) => ({ sol: agent, fable: agent, terra: agent, luna: agent });

describe("a run's budget", () => {
  it.each([
    [true, 1],
    [false, 1.4],
  ])("of $1 for ten calls of $0.40 buys whole calls (honest: %s), and a resume can raise it", async (honest, most) => {
    const agent = paid({ price: () => 0.4, honest });
    const first = await run(fanOut(agent, 10), { maxConcurrency: 10, budget: { usd: 1 } });
    expect(first).toMatchObject({ status: "failed", error: { code: "budget_exhausted" } });
    expect(succeeded(first)).toBeGreaterThanOrEqual(2);
    expect(await first.resume()).toMatchObject({ unchanged: true, events: first.events });
    expect(agent.bill.usd).toBeLessThanOrEqual(most + 1e-9);
    expect((await first.resume({ budget: { usd: 5 } })).status).toBe("succeeded");
    expect(agent.bill.usd).toBeLessThanOrEqual(4.2 + 1e-9);
  });

  it("lets calls run side by side when it is ample", async () => {
    const load = { now: 0, peak: 0 };
    const reply = async () => {
      load.peak = Math.max(load.peak, ++load.now);
      await sleep(100);
      return String(load.now--);
    };
    await run(fanOut(paid({ price: () => 0.4, reply }), 9), { maxConcurrency: 4, budget: { usd: 100 } });
    expect(load.peak).toBe(4);
  });

  it("counts failed calls, and cancelled ones that reported nothing", async () => {
    const usage = { inputTokens: 400, outputTokens: 0 };
    const failing = scriptedAgent(() => new AgentError({ kind: "transient", message: "Busy", retryAfterMs: 0, usage }));
    await run(
      <Task id="a" agent={failing} retries={9}>
        Go
      </Task>,
      { budget: { tokens: 1000 } },
    );
    expect(failing.calls.map(({ budget }) => budget.tokens)).toEqual([1000, 600, 200]);

    const silent = scriptedAgent(untilAborted);
    const result = await run(
      <Task id="a" agent={silent} timeoutMs={50} retries={9}>
        Go
      </Task>,
      { budget: { tokens: 1000 } },
    );
    expect([silent.calls.length, result.error.code]).toEqual([1, "budget_exhausted"]);
  });

  it("gives a call that outgrew its share a larger one, with its edits in place", async () => {
    const { cwd, git } = project({ a: "a" });
    const reply = async ({ task, workspace }) =>
      writeFiles(await workspace(), { [`${task.id}-${task.attempt}`]: "1" }) ?? "Done";
    const agent = paid({ price: ({ task }) => (task.id === "big" ? 3 : 0.1), reply });
    const edit = (id) => (
      <Task id={id} agent={agent} edits>
        Go
      </Task>
    );
    const result = await run([edit("first"), <Parallel key="">{["big", "x", "y", "z"].map(edit)}</Parallel>], {
      cwd,
      budget: { usd: 10 },
    });
    expect(git("diff", "--name-only", "main", result.branch)).toContain("big-1\nbig-2\n");
  });

  it("of time ends the work, across resumes, until it is raised", async () => {
    const clock = createTestClock();
    const agent = scriptedAgent((request) => (request.task.attempt === 1 ? untilAborted(request) : "Done"));
    const running = run(
      <Task id="a" agent={agent}>
        Go
      </Task>,
      { clock, budget: { timeMs: 60_000 } },
    );
    await clock.advance(await clock.sleeping(60_000));
    expect((await running).error).toMatchObject({
      code: "budget_exhausted",
      message: expect.stringContaining("no time"),
    });

    const hanging = scriptedAgent(untilAborted);
    const first = await run(
      <Task id="a" agent={hanging}>
        Go
      </Task>,
      { budget: { timeMs: 1500 } },
    );
    expect((await first.resume()).error.code).toBe("budget_exhausted");
    expect(hanging.calls).toHaveLength(1);
  });

  it.each([
    [{ priced: false }, { usd: 1 }, /has no known price/],
    [{ metered: false }, { tokens: 1 }, /reports no usage/],
  ])("is refused at the start for an agent that is %j", async (traits, budget, message) => {
    await expect(run(fanOut({ ...paid({ price: () => 0 }), ...traits }, 1), { budget })).rejects.toThrow(message);
  });

  it("stops the run though its tasks may fail, and bounds a wait to retry", async () => {
    const agent = paid({ price: () => 0.4 });
    const tasks = ["a", "b"].map((id) => (
      <Task key={id} id={id} agent={agent} continueOnFail>
        Go
      </Task>
    ));
    const first = await run(tasks, { budget: { usd: 0.5 } });
    expect([first.error.code, (await first.resume({ budget: { usd: 2 } })).output]).toEqual([
      "budget_exhausted",
      "Done",
    ]);

    const clock = createTestClock();
    const limited = scriptedAgent(() => new AgentError({ kind: "transient", message: "Slow", retryAfterMs: 600_000 }));
    const running = run(fanOut(limited, 1), {
      clock,
      budget: { timeMs: 60_000 },
      timeoutMs: 1e9,
      onEvent: ({ type }) => type === "task.stopped" && setImmediate(() => clock.advance(61_000)),
    });
    expect((await running).error.code).toBe("budget_exhausted");
  });

  it("is not used up by stopping an adapter that reports as it goes", async () => {
    const scripted = scriptedAgent((request) => (request.task.attempt === 1 ? untilAborted(request) : "Done"), {
      usage: { inputTokens: 1, outputTokens: 1, usd: 1 },
    });
    const agent = {
      ...scripted,
      priced: true,
      enforcement: () => ({ by: "test", enforced: ["budget"], advisory: [] }),
    };
    expect(
      (
        await run(
          <Task id="a" agent={agent} timeoutMs={300} retries={1}>
            Go
          </Task>,
          { budget: { usd: 50 } },
        )
      ).status,
    ).toBe("succeeded");
  });

  it("stops after the first call of an agent that turns out to report no price", async () => {
    const agent = { id: "mute", calls: 0, generate: async () => ({ text: String(++agent.calls) }) };
    expect((await run(fanOut(agent, 5), { budget: { usd: 1 } })).error.code).toBe("budget_unenforceable");
    expect(agent.calls).toBe(1);
  });
});

describe("a Trellis's budget", () => {
  const steps = sequence(...["a", "b", "c", "d"].map((id) => node(id, "luna", "research")));
  const reply = ({
    task: {
      meta: { trellis },
    },
    prompt,
  }) =>
    trellis.phase === "initial"
      ? delegate(steps)
      : complete(trellis, { status: prompt.includes("budget_exhausted") ? "failed" : "passed" });
  const price = ({ task }) => (task.meta.trellis.phase === "worker" ? 0.4 : 0.05);

  it("keeps enough for the root to conclude, and a resume with more goes on where it ran out", async () => {
    const agent = paid({ price, reply });
    const first = await run(<Trellis prompt="Go" agents={allRoles(agent)} />, {
      maxConcurrency: 4,
      budget: { usd: 1 },
    });
    expect(first.output).toMatchObject({ status: "budget_exhausted", summary: "Finished root" });
    expect(agent.bill.calls.at(-1).prompt).toMatch(
      /You cannot delegate.*c: runtime_failed \(budget_exhausted\).*d: skipped/s,
    );
    expect(agent.bill.usd).toBeLessThanOrEqual(1);

    agent.bill.calls.length = 0;
    expect((await first.resume()).output.status).toBe("budget_exhausted");
    expect((await first.resume({ budget: { usd: 3 } })).output).toMatchObject({
      status: "complete",
      fuel: { spent: 2 },
    });
    expect(agent.bill.calls.map(({ task }) => task.meta.trellis.node)).toEqual(["c", "d", "root"]);
  });

  it("binds that Trellis alone", async () => {
    const agents = allRoles(paid({ price, reply }));
    const { tasks } = await run(
      <Parallel>
        <Trellis id="poor" prompt="Go" agents={agents} budget={{ usd: 1 }} />
        <Trellis id="rich" prompt="Go" agents={agents} />
      </Parallel>,
      { maxConcurrency: 4 },
    );
    expect(["poor", "rich"].map((id) => tasks.find((task) => task.id === `${id}:final`).output.status)).toEqual([
      "budget_exhausted",
      "complete",
    ]);
  });

  it("is never exceeded by honest agents, whatever the tree and the prices", async () => {
    let exhausted = 0;
    for (let seed = 0; seed < 15; seed++) {
      const random = seeded(seed);
      const tree = () =>
        random.pick([parallel, sequence])(
          ...[1, 2, 3].map((n) => node(`n${n}`, random.pick(["sol", "luna", "luna"]), "research")),
        );
      const agent = paid({
        price: () => random.int(1, 30) / 100,
        reply: ({
          task: {
            meta: { trellis },
          },
          prompt,
        }) =>
          trellis.phase === "initial" && trellis.depth < 2 && !prompt.includes("cannot delegate")
            ? delegate(tree())
            : complete(trellis),
      });
      const [usd, maxConcurrency] = [random.int(3, 20) / 10, random.pick([1, 4])];
      const { tasks } = await run(
        <Trellis prompt="Go" agents={allRoles(agent)} maxConcurrency={maxConcurrency} budget={{ usd }} />,
        { maxConcurrency },
      );
      expect(agent.bill.usd, `seed ${seed}`).toBeLessThanOrEqual(usd + 1e-9);
      if (tasks.some((task) => task.error?.code === "budget_exhausted")) exhausted++;
    }
    expect(exhausted).toBeGreaterThan(3);
  });
});

describe("quota", () => {
  const spent = () =>
    scriptedAgent(() => new AgentError({ kind: "quota", message: "Used up", retryAfterMs: 3_600_000 }), {
      id: "spent",
    });

  it("that is used up is asked once, though 20 tasks are queued, and stays parked across a resume", async () => {
    const [first, second] = [
      spent(),
      scriptedAgent(({ task }) => (task.id === "t9" && task.attempt === 1 ? new Error("Crashed") : "Done")),
    ];
    expect((await (await run(fanOut([first, second], 20), { maxConcurrency: 1 })).resume()).status).toBe("succeeded");
    expect(first.calls).toHaveLength(1);
  });

  it("with no other agent pauses the run, with the reset time, and fails no task", async () => {
    const [agent, clock] = [spent(), createTestClock({ now: 5 })];
    const result = await run(fanOut(agent, 20), { maxConcurrency: 1, clock });
    expect(result).toMatchObject({
      status: "paused",
      error: { resetsAt: 3_600_005 },
      tasks: [{ status: "interrupted" }],
    });
  });

  it("pauses on a rate limit that outlasts the retries", async () => {
    const agent = scriptedAgent(
      () => new AgentError({ kind: "transient", code: "rate_limit", message: "Slow", retryAfterMs: 0 }),
    );
    expect((await run(fanOut(agent, 1))).status).toBe("paused");
  });
});
