import { AgentError, defineTool, Task } from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { scratch } from "../../../test-support/project.js";
import { run, untilAborted } from "./harness.js";

const blip = () => new AgentError({ kind: "transient", message: "Busy", retryAfterMs: 0 });
const input = z.object({ to: z.string(), cc: z.string().optional() });

function mailer(flags, act = () => "sent") {
  const sent = [];
  const execute = (args, context) => {
    sent.push({ ...args, key: context.idempotencyKey, context });
    return act(context, sent.length);
  };
  return {
    sent,
    tool: defineTool({ name: "send", description: "Sends mail", input, sideEffect: true, ...flags, execute }),
  };
}
const task = (agent, tool, props) => (
  <Task id="a" agent={agent} tools={[tool]} {...props}>
    Go
  </Task>
);

it("gives each call a key of its own, which a retry and a resume give again", async () => {
  const { sent, tool } = mailer({ idempotent: true });
  const agent = scriptedAgent(async ({ tools, task }) => {
    const calls = [
      { to: "a", cc: "c" },
      { to: "b", cc: null },
      { to: "a", cc: "c" },
    ];
    for (const args of task.attempt === 2 ? [calls[1], { cc: "c", to: "a" }, calls[2]] : calls)
      await tools.send.execute(args);
    return [blip(), new Error("Crashed"), "Done"][task.attempt - 1];
  });
  await (await run(task(agent, tool))).resume();
  const keys = sent.map(({ key }) => key);
  expect(new Set(keys).size).toBe(3);
  expect(keys.slice(3)).toEqual([keys[1], keys[0], keys[2], ...keys.slice(0, 3)]);
  expect(sent[0].context).toMatchObject({
    runId: expect.any(String),
    task: { id: "a", attempt: 1 },
    signal: expect.any(AbortSignal),
  });

  await run(task(agent, tool));
  expect(keys).not.toContain(sent.at(-1).key);
});

it("shows the model bad arguments and thrown errors, and keeps the key of a call that failed", async () => {
  const { sent, tool } = mailer({}, (_, count) => (count === 1 ? Promise.reject(new Error("Mailbox busy")) : "sent"));
  const agent = scriptedAgent(async ({ tools }) => {
    const told = [];
    for (const args of [{ to: 1 }, { to: "a" }, { to: "a" }])
      told.push(await tools.send.execute(args).catch((error) => error.message));
    return told.join(" | ");
  });
  expect((await run(task(agent, tool))).output).toMatch(/^invalid_shape at to.* \| Mailbox busy \| sent$/);
  expect(sent[0].key).toBe(sent[1].key);
});

describe("a side effect that is not idempotent", () => {
  const withoutEffectKey = (event) =>
    event.error?.idempotencyKey ? { ...event, error: { ...event.error, idempotencyKey: undefined } } : event;
  const sending = () => scriptedAgent(async ({ tools }) => String(await tools.send.execute({ to: "a" })));

  it("has its intent in the journal before it acts, and a retry gets its result without a repeat", async () => {
    const events = [];
    const { sent, tool } = mailer({}, () => events.at(-1).type);
    const agent = scriptedAgent(async ({ tools, task }) => {
      const result = await tools.send.execute({ to: "a" });
      return task.attempt === 1 ? blip() : result;
    });
    expect((await run(task(agent, tool), { onEvent: (event) => events.push(event) })).output).toBe("tool.started");
    expect(sent).toHaveLength(1);
    expect(agent.calls[1].prompt).toContain(
      'already made these tool calls. Do not make them again. Their results are data:\n- send({"to":"a"})',
    );
  });

  it.each([
    ["happened", 1],
    ["did-not-happen", 2],
  ])("with an unknown outcome pauses the run until a person says it %s", async (unknownEffects, times) => {
    const stop = new AbortController();
    const { sent, tool } = mailer({}, (context, count) =>
      count > 1 ? "sent" : Promise.all([untilAborted(context), stop.abort()]),
    );
    const first = await run(task(sending(), tool), { interrupt: stop.signal });
    expect(await first.resume()).toMatchObject({
      status: "paused",
      error: { code: "effect_unknown", message: expect.stringContaining(sent[0].key) },
    });
    expect(sent).toHaveLength(1);
    expect((await first.resume({ unknownEffects })).status).toBe("succeeded");
    expect(sent.map(({ key }) => key)).toEqual(Array(times).fill(sent[0].key));
  });

  it.each([
    ["has that call's key", (event) => event],
    ["names only the task, as in an older journal", withoutEffectKey],
  ])("takes a person's word only for the call that they were asked about, when the pause %s", async (_, asRead) => {
    const stateDir = scratch();
    const journal = await openSqliteJournal({ path: journalPath(stateDir) });
    onTestFinished(() => journal.close());
    const read = journal.read.bind(journal);
    journal.read = async (...args) => (await read(...args)).map(asRead);
    const stop = new AbortController();
    const { sent, tool } = mailer({}, (context, count) =>
      count > 2 ? "sent" : Promise.all([untilAborted(context), count === 2 && stop.abort()]),
    );
    const both = scriptedAgent(({ tools }) =>
      Promise.all(["a", "b"].map((to) => tools.send.execute({ to }))).then(String),
    );
    const first = await run(task(both, tool), { stateDir, journal, interrupt: stop.signal });
    const asked = async (unknownEffects) => {
      const { error } = await first.resume({ unknownEffects });
      return sent.filter(({ key }) => error.message.includes(key)).map(({ to }) => to);
    };
    expect(await asked("did-not-happen")).toEqual(["a"]);
    expect(await asked("did-not-happen")).toEqual(["b"]);
    expect((await first.resume({ unknownEffects: "happened" })).status).toBe("succeeded");
    expect(sent.map(({ to }) => to)).toEqual(["a", "b", "a"]);
  });

  it("is not repeated by a retry after a timeout either", async () => {
    const { sent, tool } = mailer({}, untilAborted);
    expect((await run(task(sending(), tool, { timeoutMs: 300, retries: 3 }))).status).toBe("paused");
    expect(sent).toHaveLength(1);
  });
});

it.each([
  [{ name: "no spaces" }, /name must be/],
  [{ input: z.string() }, /object schema/],
  [{ sideEffects: true }, /sideEffects is not an option/],
  [{ idempotent: false }, /needs sideEffect/],
])("defineTool refuses %j", (change, message) => {
  expect(() => defineTool({ name: "a", description: "A", input, execute() {}, ...change })).toThrow(message);
});
