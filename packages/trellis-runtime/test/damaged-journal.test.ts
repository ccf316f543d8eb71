import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import Sqlite from "better-sqlite3";
import { expect, it, onTestFinished } from "vitest";
import { damagedCopies } from "../../../test-support/damage.js";
import { scratch } from "../../../test-support/project.js";

const started = { type: "run.started", workflow: "test", input: {} };
const note = (id) => ({ type: "memory.queued", id, iteration: 0, store: "default", record: { id, text: id } });

/** The path of a closed journal with two runs, after `sql` has been run on it. */
async function stored(sql = "") {
  const path = join(scratch(), "journal.db");
  const journal = await openSqliteJournal({ path });
  for (const runId of ["one", "two"]) {
    const writer = await journal.create(runId, started);
    for (const size of [10, 3000, 9000]) await writer.append({ type: "run.warning", message: "a".repeat(size) });
    await writer.append(note(runId));
    await writer.release();
  }
  await journal.writeCache("key", { output: 4 });
  await journal.close();
  new Sqlite(path).exec(sql).close();
  return path;
}

async function open(path) {
  const journal = await openSqliteJournal({ path });
  onTestFinished(() => journal.close());
  return journal;
}

it("wherever the file is cut or overwritten, a read gives what was stored or names the damage", async () => {
  const path = await stored();
  const readAll = async (file) => {
    const journal = await open(file);
    await Promise.all([journal.list(), journal.undelivered(), journal.readCache("key"), journal.cacheKeys()]);
    return [await journal.read("one"), await journal.read("two")];
  };
  const copies = [...damagedCopies(path)];
  const whole = await readAll(path);
  let refused = 0;
  for (const { copy, how } of copies) {
    const found = await readAll(copy).catch((error) => error);
    if (found instanceof Error) {
      refused++;
      expect(found.message, how).toContain(copy);
      expect(found, how).toMatchObject({ code: "journal_unusable", message: expect.stringContaining("damaged") });
    } else expect(found, how).toEqual(whole);
  }
  expect(refused).toBeGreaterThan(copies.length / 2);
});

it.each([
  [
    "a changed letter",
    "UPDATE events SET body = replace(body, 'aaaaaaaaaa', 'aaaabaaaaa') WHERE run = 1 AND seq = 2",
    2,
  ],
  ["broken JSON", "UPDATE events SET body = substr(body, 9) WHERE run = 1 AND seq = 1", 1],
  ["a missing row", "DELETE FROM events WHERE run = 1 AND seq = 3", 3],
  ["no rows", "DELETE FROM events WHERE run = 1", 1],
])("%s in one run is named, and spares the others", async (_, sql, seq) => {
  const journal = await open(await stored(sql));
  await expect(journal.read("one")).rejects.toThrow(`Event ${seq} of run one is damaged or missing`);
  expect(await journal.read("two")).toHaveLength(5);
  expect(await journal.list()).toMatchObject([{ runId: "two", workflow: "test" }, { runId: "one" }]);
});

it("a damaged cache entry is a miss, and a damaged parcel holds up no other", async () => {
  const damage = "UPDATE cache SET value = replace(value, '4', '5'); UPDATE outbox SET parcel = '{' WHERE number = 1";
  const journal = await open(await stored(damage));
  expect(await journal.readCache("key")).toBeUndefined();
  expect(await journal.undelivered()).toMatchObject([{ runId: "two" }]);
});

it("another program's database is refused, and left as it was", async () => {
  const path = join(scratch(), "journal.db");
  new Sqlite(path).exec("CREATE TABLE diary (day)").close();
  const before = readFileSync(path);
  await expect(open(path)).rejects.toThrow("not a journal");
  expect(readFileSync(path)).toEqual(before);
  writeFileSync(path, "");
  expect(await (await open(path)).list()).toEqual([]);
});

it("an owner writes nothing more once a newer version has migrated the file", async () => {
  const path = await stored();
  const writer = await (await open(path)).claim("one");
  new Sqlite(path).exec("PRAGMA user_version = 99").close();
  await expect(writer.append(note("late"))).rejects.toThrow("Upgrade Espalier");
  await writer.release();
});
