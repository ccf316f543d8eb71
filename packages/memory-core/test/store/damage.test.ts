import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { damagedCopies } from "../../../../test-support/damage.js";
import { scratch } from "../../../../test-support/project.js";

const bank = "shop";
const recall = { bank, query: "deploy on Friday", maxTokens: 500 };

async function open(path) {
  const store = await openSqliteMemoryStore({ path });
  onTestFinished(() => store.close());
  return store;
}

/** The path of a closed store, after `sql` has been run on it. */
async function stored(sql = "") {
  const path = join(scratch(), "memory.db");
  const store = await open(path);
  await store.retain([
    { bank, id: "deploys", text: "Never deploy on a Friday" },
    { bank, id: "long", text: "Sums are kept in cents. ".repeat(400) },
  ]);
  await store.putPrimer({ bank, id: "rules", text: "Be brief" });
  await store.close();
  new Sqlite(path).exec(sql).close();
  return path;
}

test("wherever the file is cut or overwritten, a read gives what was stored or names the damage", async () => {
  const path = await stored();
  const readAll = async (file) => {
    const store = await open(file);
    return [await store.list({ bank }), await store.listPrimers({ bank }), await store.recall(recall)];
  };
  const copies = [...damagedCopies(path)];
  const whole = await readAll(path);
  let refused = 0;
  for (const { copy, how } of copies) {
    const found = await readAll(copy).catch((error) => error);
    if (found instanceof Error) {
      refused++;
      expect(String(found), how).toMatch(/^MemoryError: .*damaged/);
    } else expect(found, how).toEqual(whole);
  }
  expect(refused).toBeGreaterThan(copies.length / 2);
});

test.each(["text", "metadata"])("a memory with damaged %s is named, and can be forgotten", async (column) => {
  const store = await open(await stored(`UPDATE memories SET ${column} = '{' WHERE id = 'deploys'`));
  await expect(store.list({ bank })).rejects.toThrow(/"deploys" in the bank "shop" is damaged.*forget/);
  await expect(store.recall(recall)).rejects.toMatchObject({ name: "MemoryError" });
  expect(await store.forget({ bank, id: "deploys" })).toBe(true);
  expect(await store.list({ bank })).toMatchObject([{ id: "long" }]);
});
