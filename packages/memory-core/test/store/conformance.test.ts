import { describe, expect, test } from "vitest";
import { openSqliteMemoryStore } from "../../src/sqlite.js";
import { memoryStoreConformance } from "../../src/testing.js";
import { openStore, tempPath } from "./fixtures.js";

let path: string;

describe("the SQLite store", () => {
  for (const { name, run } of memoryStoreConformance(() => openSqliteMemoryStore({ path }))) {
    test(name, async () => {
      path = tempPath();
      await run();
      expect(await (await openStore({ path })).banks()).toEqual([]);
    });
  }
});

describe("the suite catches a store that", () => {
  const faults = {
    "ignores the case of a bank": ["look alike", "list", ({ bank }) => ({ bank: bank.toLowerCase() })],
    "ignores exclude": ["exclude", "recall", () => ({ exclude: undefined })],
    "ignores maxTokens": ["maxTokens", "recall", () => ({ maxTokens: 9999 })],
    "gives a reader a tag": ["reader gets a primer", "primers", () => ({ tags: ["a"] })],
    "reads only the start of a query": ["long query", "recall", ({ query }) => ({ query: query.slice(0, 2000) })],
  };
  test.each(Object.entries(faults))("%s", async (_, [caseName, method, change]) => {
    const path = tempPath();
    const cases = memoryStoreConformance(async () => {
      const store = await openSqliteMemoryStore({ path });
      const sound = store[method].bind(store);
      return Object.assign(store, { [method]: (request) => sound({ ...request, ...change(request) }) });
    });
    await expect(cases.find(({ name }) => name.includes(caseName)).run()).rejects.toHaveProperty(
      "code",
      "ERR_ASSERTION",
    );
  });
});
