import { AgentError } from "@espalier/tool-context";
import { Sequence, Task } from "@espalier/trellis-runtime";
import { callWithRetries, journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { createTestClock, scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { scratch } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { run, trellis } from "./harness.js";

const asking = (agent, props) => (
  <Task id="ask" agent={agent} {...props}>
    Hello?
  </Task>
);
const throwing = (error) => ({ id: "thrower", generate: vi.fn(() => Promise.reject(error)) });

describe("the code of a failed call", () => {
  it.each([
    ["prompt_too_long", new AgentError({ kind: "fatal", code: "prompt_too_long", message: "No" })],
    ["max_steps", new AgentError({ kind: "fatal", code: "max_steps", message: "No" })],
    ["network", new AgentError({ kind: "transient", code: "network", message: "No" })],
    ["quota", new AgentError({ kind: "quota", message: "No" })],
    ["crash", new AgentError({ kind: "fatal", message: "No" })],
    ["crash", new AgentError({ kind: "transient", message: "No" })],
    ["crash", new TypeError("No")],
  ])("is %s for %o", async (code, thrown) => {
    const { error } = await run(asking(throwing(thrown), { retries: 0 }));
    expect(error).toEqual({ code, message: "No", task: "ask" });
  });
});

describe("an exception of no known type", () => {
  it("is the runtime's own fault, with its stack, when the runtime's code meets it", async () => {
    const stateDir = scratch();
    const journal = await openSqliteJournal({ path: journalPath(stateDir) });
    function brokenRead() {
      throw new TypeError("Cannot read the cache");
    }
    vi.spyOn(journal, "readCache").mockImplementationOnce(brokenRead);
    const task = asking(scriptedAgent(["Hi"]), { cache: true, continueOnFail: true });
    const { status, error, resume } = await run(task, { stateDir, journal });
    expect([status, error.code, error.refused]).toEqual(["failed", "internal_error", undefined]);
    expect(error.message).toMatch(/TypeError: Cannot read the cache\n.*brokenRead/);
    expect((await resume()).output).toBe("Hi");
    await journal.close();
  });

  const fail = () => {
    throw new TypeError("Mine");
  };
  let reads = 0;
  const failsWhenReadAgain = z.number().refine(() => reads++ === 0 || fail());
  it.each([
    ["a condition", () => <Task id="b" skipIf={fail} run={() => 1} />, 'The skipIf of task "b" threw: Mine'],
    ["a schema", () => <Task id="b" output={failsWhenReadAgain} run={() => 1} />, /output of "b".*schema threw: Mine/],
  ])("is the workflow's fault, with the place, when %s throws it", async (_, second, message) => {
    const { error } = await run(
      <Sequence>
        <Task id="a" run={() => 1} />
        {second()}
      </Sequence>,
    );
    expect(error).toMatchObject({ code: "invalid_workflow", refused: true, message: expect.stringMatching(message) });
  });

  it("is the workflow's fault when the schema of a Trellis's result throws it", async () => {
    const outputs = { result: z.string().refine(fail) };
    const { error } = await trellis(({ meta }) => complete(meta, { result: "Done" }), { outputs });
    expect(error).toMatchObject({ code: "invalid_workflow", message: "The Trellis's outputs.result threw: Mine" });
  });
});

describe("a call outside a run", () => {
  const blip = (more) => new AgentError({ kind: "transient", code: "network", message: "Blip", ...more });
  const request = (more) => ({
    prompt: "Hello?",
    schema: z.string(),
    tools: {},
    task: { runId: "run", id: "judge", iteration: 0, meta: {} },
    workspace: async () => scratch(),
    signal: new AbortController().signal,
    ...more,
  });

  it("is retried after the pauses of a run, and reports its usage", async () => {
    const [clock, onUsage, usage] = [createTestClock(), vi.fn(), { inputTokens: 5, outputTokens: 1 }];
    const agent = throwing(blip());
    agent.generate.mockRejectedValueOnce(blip()).mockRejectedValueOnce(blip()).mockResolvedValue({ text: "Hi", usage });
    const reply = callWithRetries(agent, request({ onUsage }), { clock });
    for (const pause of [1000, 4000]) {
      expect(await clock.sleeping()).toBe(pause);
      await clock.advance(pause);
    }
    expect((await reply).text).toBe("Hi");
    expect(agent.generate.mock.calls.map(([{ task }]) => task.attempt)).toEqual([1, 2, 3]);
    expect(onUsage.mock.calls).toEqual([[usage]]);
  });

  it.each([
    ["a failure that lasts", blip({ retryAfterMs: 0 }), 3],
    ["a failure that was paid for", blip({ usage: { inputTokens: 0, cachedInputTokens: 9, outputTokens: 0 } }), 1],
    ["a wait of an hour", blip({ retryAfterMs: 3_600_000 }), 1],
    ["a spent budget", new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Spent" }), 1],
    ["an unknown error", new TypeError("Broken"), 1],
  ])("rejects with the agent's error for %s", async (_, error, calls) => {
    const agent = throwing(error);
    await expect(callWithRetries(agent, request())).rejects.toBe(error);
    expect(agent.generate).toHaveBeenCalledTimes(calls);
  });

  it("stops waiting to retry when its signal fires", async () => {
    const [clock, stop, reason] = [createTestClock(), new AbortController(), new Error("Enough")];
    const reply = callWithRetries(throwing(blip()), request({ signal: stop.signal }), { clock });
    await clock.sleeping();
    stop.abort(reason);
    await expect(reply).rejects.toBe(reason);
  });
});
