import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  AgentError,
  cancelRun,
  defineWorkflow,
  Parallel,
  runWorkflow,
  Sequence,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { cast, inspect, run, untilAborted } from "./harness.js";

const Count = z.object({ count: z.number(), note: z.string().optional() });
const agentOf = (generate, id = "scripted") => ({ id, generate: vi.fn(generate) });
const failing = (kind, more) =>
  agentOf(() => Promise.reject(new AgentError({ kind, message: `A ${kind} failure`, ...more })), kind);

describe("the walk", () => {
  it("passes input and outputs along, through components and function children", async () => {
    const agent = agentOf(async ({ prompt }) => ({
      text: `Here:\n\`\`\`json\n{"count": ${prompt.length}, "note": null}\n\`\`\``,
    }));
    const Double = ({ of }, { output }) => <Task id="double" run={() => output(of, Count).count * 2} />;
    const workflow = defineWorkflow(
      { name: "test", input: z.object({ word: z.string().default("four") }) },
      ({ input }) => (
        <Sequence>
          <Task id="measure" agent={agent} output={Count}>
            Say {input.word}
          </Task>
          <Double of="measure" />
          <Parallel>
            {({ output }) => [1, 2].map((n) => <Task key={n} id={`add-${n}`} run={() => output("double") + n} />)}
          </Parallel>
        </Sequence>
      ),
    );
    const dir = scratch();
    expect(await runWorkflow(workflow, { cwd: dir, stateDir: dir })).toMatchObject({
      status: "succeeded",
      output: [17, 18],
    });
  });

  it("hides a parallel sibling even when it has finished", async () => {
    const result = await run(
      <Parallel maxConcurrency={1}>
        <Task id="a" run={() => 1} />
        <Task id="b" run={({ output }) => output("a")} />
      </Parallel>,
    );
    expect(result.error).toMatchObject({
      code: "output_not_ready",
      message: expect.stringMatching(/Task "b" reads the output of "a"/),
    });
  });

  it.each([
    [1, 3, 1],
    [8, 2, 4],
    [3, 2, 3],
  ])("with a run cap of %i and two local caps of %i runs %i at once", async (maxConcurrency, local, expected) => {
    const load = { now: 0, peak: 0 };
    const work = async () => {
      load.peak = Math.max(load.peak, ++load.now);
      await sleep(30);
      load.now--;
    };
    const group = (name) => (
      <Parallel maxConcurrency={local}>
        {[1, 2, 3, 4].map((n) => (
          <Task key={n} id={name + n} run={work} />
        ))}
      </Parallel>
    );
    await run(<Parallel>{["a", "b"].map(group)}</Parallel>, { maxConcurrency });
    expect(load.peak).toBe(expected);
  });

  it("lets siblings finish when one fails, and stops the sequence", async () => {
    const result = await run(
      <>
        <Parallel>
          <Task id="bad" run={() => Promise.reject(new Error("No"))} />
          <Task id="slow" run={() => sleep(50, "paid for")} />
        </Parallel>
        <Task id="never" run={() => 1} />
      </>,
    );
    expect(result).toMatchObject({ status: "failed", output: null, error: { task: "bad", message: "No" } });
    expect(result.tasks.map(({ id, status }) => `${id} ${status}`)).toEqual(["bad failed", "slow succeeded"]);
  });

  it("refuses an output that JSON would lose", async () => {
    expect((await run(<Task id="a" run={() => ({ seen: new Set([1]) })} />)).error.message).toContain(
      'a Set (at "seen")',
    );
  });

  it("hands the head along, merges edits and keeps other changes out", async () => {
    const repo = project({ "a.txt": "a" });
    const write =
      (files) =>
      async ({ workspace }) =>
        writeFiles(await workspace(), files);
    const result = await run(
      <>
        <Parallel>
          <Task id="b" edits run={write({ "b.txt": "b" })} />
          <Task id="c" edits run={write({ "c.txt": "c" })} />
          <Task id="d" run={write({ "d.txt": "d" })} />
        </Parallel>
        <Task id="read" run={async ({ workspace }) => readFileSync(join(await workspace(), "c.txt"), "utf8")} />
      </>,
      { cwd: repo.cwd },
    );
    expect(result.output).toBe("c");
    expect(repo.git("ls-tree", "--name-only", result.branch)).toBe("a.txt\nb.txt\nc.txt\n");
    expect(repo.git("status", "--porcelain")).toBe("");
  });
});

describe("refusals before any call", () => {
  const first = agentOf(async () => ({ text: "Hello" }));
  const { agents } = cast({});
  const Wrapped = (props) => <Trellis prompt="Go" agents={agents} {...props} />;
  const broken = { ...agentOf(), preflight: () => Promise.reject(new Error("Log in first.")) };

  it.each([
    ["an omitted cap", <Wrapped key="" />, {}, /cap was not given/],
    ["a different cap", <Wrapped key="" maxConcurrency={2} />, { maxConcurrency: 4 }, /maxConcurrency of 2.*cap is 4/],
    [
      "an option that does not exist",
      <Wrapped key="" budgets={1} />,
      { maxConcurrency: 4 },
      /Unrecognized key: "budgets"/,
    ],
    [
      "a missing role",
      <Wrapped key="" agents={{ sol: first }} />,
      { maxConcurrency: 4 },
      /agents\.luna: expected an agent/,
    ],
    ["checks outside a repository", <Wrapped key="" checks={["true"]} />, { maxConcurrency: 4 }, /git init/],
    [
      "a duplicate id",
      <Task key="" id="first" run={() => 1} />,
      {},
      /Task\[0\] and .*Task\[1\] both have the id "first"/,
    ],
    ["forged metadata", <Task key="" id="a" meta={{ trellis: {} }} run={() => 1} />, {}, /only the runtime writes/],
    ["a task with no prompt", <Task key="" id="a" agent={first} />, {}, /an agent and a prompt/],
    ["stray text", "oops", {}, /holds the text "oops"/],
    [
      "an agent that cannot run",
      <Task key="" id="a" agent={broken}>
        Hi
      </Task>,
      {},
      /cannot run\. Log in first/,
    ],
    ["a run id that git would refuse", null, { runId: "a..b" }, /runId/],
  ])("of %s", async (_, fault, options, message) => {
    const tree = [
      <Task key="" id="first" agent={first}>
        Hi
      </Task>,
      fault,
    ];
    await expect(run(tree, options)).rejects.toThrow(message);
    expect(first.generate).not.toHaveBeenCalled();
  });

  it("but a Trellis that depends on an output is refused when it is reached", async () => {
    const result = await run([
      <Task key="" id="a" run={() => "Go"} />,
      ({ output }) => <Wrapped prompt={output("a")} />,
    ]);
    expect(result.error).toMatchObject({ code: "concurrency_mismatch", refused: true, requiredConcurrency: 4 });
  });
});

describe("failures", () => {
  const ask = (agent, props) => (
    <Task id="ask" agent={agent} {...props}>
      Count
    </Task>
  );

  it.each([
    ["transient", { retryAfterMs: 1 }, undefined, 3, "failed"],
    ["transient", { retryAfterMs: 1 }, 0, 1, "failed"],
    ["fatal", {}, 5, 1, "failed"],
    ["quota", { retryAfterMs: 3_600_000 }, 5, 1, "paused"],
  ])("a %s failure %j with retries=%s makes %i call(s)", async (kind, more, retries, calls, status) => {
    const agent = failing(kind, { ...more, usage: { inputTokens: 5, outputTokens: 0 } });
    const result = await run(ask(agent, { retries }));
    expect(agent.generate).toHaveBeenCalledTimes(calls);
    expect(result.status).toBe(status);
    expect(result.run.spend).toMatchObject({ inputTokens: 5 * calls, unpricedCalls: calls });
  });

  it("frees the slot while it waits to retry", async () => {
    const result = await run(
      <Parallel>
        {ask(failing("transient", { retryAfterMs: 300 }), { retries: 1 })}
        <Task id="other" run={() => 1} />
      </Parallel>,
      { maxConcurrency: 1 },
    );
    expect(result.events.filter(({ type }) => type === "task.started").map(({ id }) => id)).toEqual([
      "ask",
      "other",
      "ask",
    ]);
  });

  it("fails over along a chain", async () => {
    const result = await run(
      ask([failing("quota"), failing("fatal", { code: "auth" }), agentOf(async () => ({ text: "Third" }))]),
    );
    expect(result.output).toBe("Third");
  });

  it("starts nothing more after a bad key", async () => {
    const agent = failing("fatal", { code: "auth" });
    const tasks = [1, 2, 3].map((n) => ask(agent, { id: `ask-${n}` }));
    expect((await run(<Parallel>{tasks}</Parallel>, { maxConcurrency: 1 })).error.code).toBe("auth");
    expect(agent.generate).toHaveBeenCalledTimes(1);
  });

  it("asks once for a correction, and keeps the edits and the raw reply", async () => {
    const repo = project({ "a.txt": "a" });
    const agent = agentOf(async ({ task, workspace }) => {
      writeFiles(await workspace(), { [`try-${task.attempt}`]: "1" });
      return { text: task.attempt === 1 ? '{"count": "one"}' : '{"count": 1}' };
    });
    const result = await run(ask(agent, { output: Count, edits: true }), { cwd: repo.cwd });
    expect(agent.generate.mock.calls[1][0].prompt).toContain("invalid_shape at count");
    expect(result.tasks[0].attempts[0].error.raw).toBe('{"count":"one"}');
    expect(repo.git("ls-tree", "--name-only", result.branch)).toBe("a.txt\ntry-1\ntry-2\n");
  });

  it("does not take cut-off text for an answer", async () => {
    const result = await run(ask(agentOf(async () => ({ text: "The answer is", stopped: "cut_off" }))));
    expect(result.error).toMatchObject({
      code: "invalid_return",
      raw: "The answer is",
      message: expect.stringContaining("cut_off"),
    });
  });

  it.each([
    ["heeds", untilAborted],
    ["ignores", () => new Promise(() => {})],
  ])("times out an agent that %s its signal", async (_, generate) => {
    const agent = agentOf(generate);
    expect((await run(ask(agent, { timeoutMs: 50 }))).error.code).toBe("timeout");
    expect(agent.generate.mock.calls[0][0].signal.aborted).toBe(true);
  });

  it("records running totals once", async () => {
    const agent = agentOf(async ({ onUsage }) => {
      for (const inputTokens of [100, 250, 400]) onUsage({ inputTokens, cachedInputTokens: 7, outputTokens: 1 });
      return { text: "Done" };
    });
    expect((await run(ask(agent))).run.spend).toMatchObject({ inputTokens: 400, cachedInputTokens: 7 });
  });
});

describe("cancellation", () => {
  it.each(["signal", "cancelRun"])("by %s ends the agents and saves their edits", async (how) => {
    const repo = project({ "a.txt": "a" });
    const controller = new AbortController();
    let cancelling = null;
    const agent = agentOf(async (request) => {
      writeFiles(await request.workspace(), { "partial.txt": "1" });
      const waiting = untilAborted(request);
      if (how === "signal") controller.abort();
      else cancelling = cancelRun("one", { stateDir: repo.stateDir });
      return waiting;
    });
    const workflow = defineWorkflow({ name: "test" }, () => (
      <Task id="a" agent={agent} edits>
        Go
      </Task>
    ));
    const result = await runWorkflow(workflow, {
      cwd: repo.cwd,
      stateDir: repo.stateDir,
      runId: "one",
      signal: controller.signal,
    });
    expect(result).toEqual({ runId: "one", status: "cancelled", output: null });
    expect(await (cancelling ?? "cancelled")).toBe("cancelled");
    expect((await inspect(repo, "one")).tasks).toMatchObject([
      { status: "cancelled", attempts: [{ change: { files: [{ path: "partial.txt" }] } }] },
    ]);
  });
});
