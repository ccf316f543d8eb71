// One case for each kind of thing that a crash could lose. The simulation looks for the rest.

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { AgentError, defineWorkflow, Memory, resumeWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { project } from "../../../test-support/project.js";
import { run } from "./harness.js";

/** Runs a tree until the first event that `isLast` picks is durable, and crashes there. */
async function crashed(tree, isLast, { budget, ...options } = {}) {
  const { cwd, stateDir } = project();
  const where = { cwd, stateDir, runId: "one", sandbox: false, onEvent() {}, ...options };
  const workflow = (root) => defineWorkflow({ name: "test" }, () => root);
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  const create = journal.create.bind(journal);
  let dead = false;
  journal.create = async (...args) => {
    const writer = await create(...args);
    async function append(event) {
      if (dead) throw new Error("Killed");
      dead = isLast(event);
      const stored = await writer.append(event);
      if (dead) throw new Error("Killed");
      return stored;
    }
    return { ...writer, append };
  };
  await expect(runWorkflow(workflow(tree), { ...where, journal, budget })).rejects.toThrow("Killed");
  await journal.close();
  return { cwd, stateDir, resume: (root = tree) => resumeWorkflow(workflow(root), where) };
}

const is = (type) => (event) => event.type === type;

it("caches a result that its owner did not live to cache", async () => {
  const agent = scriptedAgent("Four");
  const tree = (
    <Task id="a" agent={agent} cache>
      Count
    </Task>
  );
  const { resume, stateDir } = await crashed(tree, is("task.finished"));
  await resume();
  expect((await run(tree, { stateDir })).output).toBe("Four");
  expect(agent.calls).toHaveLength(1);
});

const ask = (agent, props, prompt = "Go") => (
  <Task id="a" agent={agent} {...props}>
    {prompt}
  </Task>
);

it("does not charge a call's whole cap to an agent that holds its budget and had yet to report", async () => {
  const agent = scriptedAgent("Done", { usage: { inputTokens: 5, outputTokens: 5 } });
  agent.enforcement = () => ({ by: "its script", enforced: ["budget"], advisory: [] });
  const { resume } = await crashed(ask(agent), is("task.started"), { budget: { tokens: 1000 } });
  expect((await resume()).status).toBe("succeeded");
});

describe("the failed attempts before a crash", () => {
  const props = { output: z.object({ lines: z.string() }), edits: true };
  const garbling = () =>
    scriptedAgent(async ({ prompt, workspace }) => {
      const path = join(await workspace(), "log.txt");
      appendFileSync(path, prompt.includes("Garbled") ? "correction" : "work ");
      return prompt.startsWith("Go") && !prompt.includes("Garbled") ? "Garbled" : { lines: readFileSync(path, "utf8") };
    });

  it("are not repeated: a correction gets the invalid reply and its edits", async () => {
    const agent = garbling();
    const { resume } = await crashed(ask(agent, props), is("task.stopped"));
    expect((await resume()).output).toEqual({ lines: "work correction" });
    expect(agent.calls).toHaveLength(2);
  });

  it("are forgotten when the task has changed", async () => {
    const { resume } = await crashed(ask(garbling(), props), is("task.stopped"));
    expect((await resume(ask(garbling(), props, "Something else"))).output).toEqual({ lines: "work " });
  });

  it("count against the retries, and keep the place in a failover chain", async () => {
    const first = scriptedAgent(new Error("Broken"), { id: "first" });
    const second = scriptedAgent(new AgentError({ kind: "transient", message: "Busy", retryAfterMs: 0 }));
    const isThird = (event) => event.type === "task.stopped" && second.calls.length === 1;
    const { resume } = await crashed(ask([first, second], { retries: 1 }), isThird);
    expect((await resume()).status).toBe("failed");
    expect([first.calls.length, second.calls.length]).toEqual([2, 2]);
  });
});

describe("memory", () => {
  const memory = { bank: "shop", recall: false, retain: "on-complete", tools: true };
  async function storeWith(...texts) {
    const memoryStore = await openSqliteMemoryStore({ path: ":memory:" });
    onTestFinished(() => memoryStore.close());
    await memoryStore.retain(texts.map((text) => ({ bank: "shop", id: "known", text })));
    return { memoryStore, texts: async () => (await memoryStore.list({ bank: "shop" })).map(({ text }) => text) };
  }

  it("gets a digest that was queued but not delivered, though the resume learns nothing new", async () => {
    const { memoryStore, texts } = await storeWith();
    const { resume } = await crashed(ask(scriptedAgent("Sums add"), { memory }), is("task.finished"), { memoryStore });
    await resume();
    expect(await texts()).toEqual(["Goal: Go\nOutcome: Sums add"]);
  });

  it("does not learn again what its recall tool had shown before the crash", async () => {
    const known = "Deploys need a frozen lockfile.";
    const { memoryStore, texts } = await storeWith(known);
    const recalling = scriptedAgent(({ tools }) => tools.recall.execute({ query: "frozen lockfile" }));
    const tree = (
      <Memory {...memory}>
        {ask(recalling)}
        {ask(scriptedAgent(known), { id: "b" })}
      </Memory>
    );
    await (await crashed(tree, is("task.finished"), { memoryStore })).resume();
    expect(await texts()).toEqual([known]);
  });
});

it("stops at an agent that meets a full disk, so that the failure is not its task's result", async () => {
  const agent = scriptedAgent([Object.assign(new Error("no space left on device"), { code: "ENOSPC" }), "Done"]);
  const first = await run(ask(agent, { continueOnFail: true }));
  expect(first.error).toMatchObject({ code: "workspace_unavailable", message: expect.stringContaining("Make room") });
  expect((await first.resume()).output).toBe("Done");
});
