import { defineTool } from "@espalier/tool-context";
import { Task } from "@espalier/trellis-runtime";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { editing, run, trellis } from "./harness.js";

const huge = "x".repeat(2 ** 28);
const deep = JSON.parse("[".repeat(100_000) + "]".repeat(100_000));
const stored = ({ events }) => JSON.stringify(events).length;
const agentOf = (generate) => ({ id: "own", generate });

describe("what is too large to store", () => {
  it.each([
    ["a long text", () => huge, "is longer than 16,777,216 characters"],
    ["a large buffer", () => Buffer.alloc(2 ** 28), "is longer than"],
    ["a deep value", () => deep, "nests more than 128 levels"],
    [
      "a value that doubles at each level",
      () =>
        Array(60)
          .fill()
          .reduce((part) => [part, part], huge.slice(-999)),
      "is longer",
    ],
    ["a long error", () => Promise.reject(new Error(`Cause ${huge}`)), "Cause x"],
  ])("fails a function task that gives %s, which can then be resumed", async (_, give, message) => {
    let isMended = false;
    const result = await run(<Task id="big" run={() => (isMended ? 1 : give())} />);
    expect([result.status, result.error.message]).toEqual(["failed", expect.stringContaining(message)]);
    expect(stored(result)).toBeLessThan(100_000);
    isMended = true;
    expect(await result.resume()).toMatchObject({ status: "succeeded", output: 1 });
  });

  it.each(
    [
      [{ text: huge }, "is longer than", undefined],
      [{ output: deep }, "nests more than", z.unknown()],
      [{ output: { n: Infinity } }, "holds a number that is too large", z.unknown()],
      [{ text: '{"n":1e999}' }, "holds a number that is too large", z.unknown()],
    ].map(([reply, ...rest]) => [...rest, reply]),
  )("tells an agent that its reply %s", async (message, schema, reply) => {
    const agent = agentOf(async ({ prompt }) => (prompt.includes(message) ? { output: '"mended"' } : reply));
    const result = await run(
      <Task id="big" agent={agent} output={schema}>
        Answer
      </Task>,
    );
    expect([result.status, result.output]).toEqual(["succeeded", expect.stringContaining("mended")]);
    expect(stored(result)).toBeLessThan(100_000);
  });

  it("keeps a worker's edits through a reply that is too long", async () => {
    const flooding = (call) => call.edit({ "new.txt": "kept" }).then(() => huge);
    const result = await trellis({ root: [delegate(node("fix", "luna", "execute"))], fix: [flooding] });
    expect([result.status, result.onBranch("new.txt")]).toEqual(["succeeded", "kept"]);
    expect(result.callsOf("fix")[1].prompt).toContain("reply_too_large: The reply is longer than");
    expect(stored(result)).toBeLessThan(100_000);
  });

  it("shows a review the start of a huge patch, and says so", async () => {
    const program = sequence(node("fix", "luna", "execute"), node("look", "terra", "review", { inputs: ["fix"] }));
    const result = await trellis({
      root: [delegate(program)],
      fix: [editing({ "out.txt": "line\n".repeat(2 ** 20) })],
    });
    expect(result.callsOf("look")[0].prompt).toMatch(/\+line\n[\s\S]*The rest of the patch is left out/);
  });

  it.each([false, true])("tells the model of a tool's result or input, with sideEffect: %s", async (sideEffect) => {
    const input = z.object({ any: z.unknown().optional() });
    const tool = defineTool({ name: "dump", description: "Dumps", input, sideEffect, execute: () => huge });
    const agent = agentOf(async ({ tools: { dump } }) => ({
      text: `${await dump.execute({}).catch(String)} ${await dump.execute({ any: deep }).catch(String)}`,
    }));
    const result = await run(
      <Task id="big" agent={agent} tools={[tool]}>
        Dump
      </Task>,
    );
    expect(result.output).toMatch(/is longer than .* The input nests more than/);
    expect(stored(result)).toBeLessThan(100_000);
  });

  it("journals endless progress and usage within bounds, and the usage to a hundredth", async () => {
    const agent = agentOf(async ({ onProgress, onUsage }) => {
      for (let inputTokens = 1; inputTokens <= 200_000; inputTokens++) {
        onProgress("working");
        onUsage({ inputTokens, outputTokens: 0 });
      }
      return { text: "Done" };
    });
    const { events } = await run(
      <Task id="chatty" agent={agent}>
        Talk
      </Task>,
    );
    expect(events.length).toBeLessThan(4500);
    expect(events.findLast(({ type }) => type === "task.usage").usage.inputTokens).toBeGreaterThan(198_000);
    expect(events.at(-1).spend.inputTokens).toBe(200_000);
  });

  it("keeps the end of what a check prints, and ends one that never stops", async () => {
    const checks = ["head -c 100000000 /dev/zero; echo last", "yes >&2"];
    const script = ({ meta }) => complete(meta);
    const { output, events } = await trellis(script, { checks: checks.slice(0, 1) });
    expect([output.status, output.checks[0].output.slice(-6)]).toEqual(["complete", "\0last\n"]);
    expect(stored({ events })).toBeLessThan(1_000_000);
    const endless = await trellis(script, { checks: checks.slice(1), options: { timeoutMs: 1500 } });
    expect(endless.tasks[0].output.checks[0].output).toMatch(/y\n+Ended after 1.5 seconds\.$/);
  });
});
