import { MemoryError } from "@espalier/memory-core";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { Task } from "@espalier/trellis-runtime";
import { deliverMemories, forgetUndelivered, memoryPath, openJournal } from "@espalier/trellis-runtime/internal";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { expect, it, onTestFinished } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { run } from "./harness.js";

async function setUp(changes) {
  const stateDir = scratch();
  const real = await openSqliteMemoryStore({ path: memoryPath(stateDir) });
  onTestFinished(() => real.close());
  const changed = { id: "remote", ...changes(real) };
  const store = new Proxy(real, { get: (_, name) => changed[name] ?? real[name]?.bind?.(real) });
  return { stateDir, store };
}

const say = (id, text, memory) => (
  <Task key={id} id={id} agent={scriptedAgent(text)} memory={{ bank: "b", ...memory }}>
    Say something.
  </Task>
);

it("delivers the memories behind those that the store fails to take, which can be given up", async () => {
  const { stateDir, store } = await setUp((real) => ({
    async retain(records) {
      if (records.some(({ text }) => text.includes("Refused"))) throw new MemoryError("memory_failed", "Not this one.");
      await real.retain(records);
    },
  }));
  const texts = [...Array.from({ length: 8 }, (_, n) => `Refused ${n}.`), "Taken."];
  const tasks = texts.map((text, n) => say(`t${n}`, text, { recall: false, retain: "on-complete" }));
  const result = await run(tasks, { stateDir, memoryStore: store });
  expect(result.run.warnings).toEqual([expect.stringMatching(/8 undelivered.*Not this one.*espalier memory forget/s)]);
  expect(await store.list({ bank: "b" })).toMatchObject([{ text: expect.stringContaining("Taken.") }]);

  const journal = await openJournal(stateDir);
  onTestFinished(() => journal.close());
  for (const { record } of await journal.undelivered()) {
    expect(await forgetUndelivered(journal, { ...record, address: "another" })).toBe(false);
    expect(await forgetUndelivered(journal, { ...record, address: "remote" })).toBe(true);
  }
  await deliverMemories({ journal, address: "remote", store: async () => store });
  expect(await journal.undelivered()).toEqual([]);
  expect(await store.list({ bank: "b" })).toHaveLength(1);
});

it("waits for a recall as long as the store asks", async () => {
  const { stateDir, store } = await setUp(() => ({ recallTimeoutMs: 30, recall: () => new Promise(() => {}) }));
  const result = await run(say("ask", "Done."), { stateDir, memoryStore: store });
  expect(result).toMatchObject({
    status: "succeeded",
    run: { warnings: [expect.stringContaining("within 0.03 seconds")] },
  });
});
