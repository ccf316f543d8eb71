import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { seeded } from "../../../../test-support/random.js";
import { Database } from "../../src/sqlite/database.js";
import { formatOf, migrate, migrations } from "../../src/sqlite/migrations.js";
import { openSqliteMemoryStore } from "../../src/sqlite.js";
import { bank, openStore, recallIds, recordsOf, tempPath } from "./fixtures.js";

function raw(path) {
  const db = new Sqlite(path);
  onTestFinished(() => void db.close());
  return db;
}

const bytesBeside = (path) =>
  readdirSync(dirname(path))
    .map((name) => readFileSync(join(dirname(path), name), "latin1"))
    .join();
const many = (count) => Array.from({ length: count }, (_, n) => ({ bank, id: `n${n}`, text: `Kafka broker ${n}` }));

describe("opening", () => {
  test("creates a private file in new folders, and syncs every commit", async () => {
    const path = join(tempPath(), "deeper", "memory.db");
    const database = await Database.open(path);
    expect(await database.write(({ sql }) => sql("PRAGMA synchronous").pluck().get())).toBe(2);
    await database.close();
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  test("handles on one file have one id", async () => {
    const path = tempPath();
    const [one, same, other] = [await openStore({ path }), await openStore({ path }), await openStore()];
    expect(one.id).toBe(same.id);
    expect(one.id).not.toBe(other.id);
  });

  test("refuses a newer format, even when it arrives later", async () => {
    const path = tempPath();
    const store = await openStore({ path });
    migrate(raw(path), [...migrations, "CREATE TABLE later (x)"]);
    const refusal = { code: "store_refused", message: expect.stringContaining("Upgrade Espalier") };
    await expect(openSqliteMemoryStore({ path })).rejects.toMatchObject(refusal);
    await expect(store.retain(many(1))).rejects.toMatchObject(refusal);
  });

  test("a migration keeps the memories, and one that fails changes nothing", async () => {
    const path = tempPath();
    await (await openStore({ path })).retain(many(2));
    const db = raw(path);
    expect(() => migrate(db, [...migrations, "DELETE FROM memories", "nonsense"])).toThrow();
    expect(formatOf(db)).toBe(migrations.length);
    migrate(db, [...migrations, "ALTER TABLE memories ADD COLUMN later TEXT"]);
    expect(db.prepare("SELECT id, later FROM memories").all()).toHaveLength(2);
  });

  test.each([
    ["another database", (path) => new Sqlite(path).exec("CREATE TABLE runs (id)").close()],
    ["a file that is no database", (path) => writeFileSync(path, "notes ".repeat(200))],
  ])("leaves %s as it was", async (_, create) => {
    const path = tempPath();
    create(path);
    const before = bytesBeside(path);
    await expect(openSqliteMemoryStore({ path })).rejects.toMatchObject({ code: "store_refused" });
    expect(bytesBeside(path)).toBe(before);
  });

  test("names bad options and requests", async () => {
    await expect(openSqliteMemoryStore({ path: "" })).rejects.toThrow("path");
    await expect(openSqliteMemoryStore({ path: tempPath(), embeddingModel: "a/b" })).rejects.toThrow("embeddingModel");
    await expect(openSqliteMemoryStore({ path: dirname(tempPath()) })).rejects.toHaveProperty("name", "MemoryError");
    const store = await openStore();
    await expect(recallIds(store, "x", { budget: "deep" })).rejects.toThrow("budget");
    await expect(recallIds(store, "x", { maxTokens: Number.NaN })).rejects.toThrow("maxTokens");
  });

  test("closing finishes the writes under way, and refuses later calls", async () => {
    const path = tempPath();
    const store = await openStore({ path });
    await Promise.all([store.retain(many(2000)), store.close()]);
    await expect(store.banks()).rejects.toThrow("closed");
    expect(await (await openStore({ path })).list({ bank })).toHaveLength(2000);
  });
});

describe("forgetting", () => {
  test("takes the text, its history and its words out of the file and the log", async () => {
    const path = tempPath();
    const store = await openStore({ path });
    await store.retain([...many(3), { bank, id: "zzid", text: "Kafka password zzold", tags: ["zztag"] }]);
    await store.retain([{ bank, id: "zzid", text: "Kafka password zznew", metadata: { run: "zzrun" } }]);
    await store.putPrimer({ bank, id: "p", text: "zzprimer" });
    const traces = () => [...new Set(bytesBeside(path).match(/zz(id|old|tag|new|run|primer)/g))];
    expect(traces()).toHaveLength(6);
    await store.forget({ bank, id: "zzid" });
    await store.forgetPrimer({ bank, id: "p" });
    expect(traces()).toEqual([]);
    expect(await recallIds(store, "Kafka")).toHaveLength(3);
  });

  test("leaves no fragment in free space once the store is closed", async () => {
    const { pick, chance } = seeded("fragments");
    const word = () => `zz${Array.from({ length: 8 }, () => pick([..."bcdfghjkmnpq"])).join("")}`;
    const records = Array.from({ length: 300 }, () => ({
      bank,
      id: word(),
      text: Array.from({ length: 40 }, word).join(" "),
    }));
    const kept = records.filter(() => chance(0.4));
    const path = tempPath();
    const store = await openStore({ path });
    await store.retain(records);
    for (const record of records) if (!kept.includes(record)) await store.forget(record);
    await store.close();
    const wordsIn = (text) => new Set(text.match(/zz[b-q]{8}/g));
    expect(wordsIn(bytesBeside(path))).toEqual(wordsIn(JSON.stringify(kept)));
  });
});

describe("concurrency", () => {
  test("many processes open a new file and write at once", async () => {
    const path = tempPath();
    const writers = ["a", "b", "c", "d", "e"];
    const children = writers.map((writer) => fork(new URL("writer.mjs", import.meta.url), [path, writer]));
    const exits = children.map((child) => once(child, "exit"));
    await Promise.all(children.map((child) => once(child, "message")));
    for (const child of children) child.send("go");
    expect(await Promise.all(exits)).toEqual(writers.map(() => [0, null]));

    const store = await openStore({ path });
    const [memories, history] = [await store.list({ bank }), await store.history({ bank, id: "shared" })];
    expect([memories.length, history.length]).toEqual([46, 49]);
    for (const { text, tags, metadata } of [...memories, ...history]) {
      expect([text.at(-1), ...tags]).toEqual([metadata.writer, metadata.writer]);
    }
    expect(await recallIds(store, "Kafka note", { tags: writers })).toHaveLength(45);
    raw(path).exec("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)");
  });

  test("while another writer has the lock, reads go on, and a write waits or is aborted", async () => {
    const path = tempPath();
    const store = await openStore({ path });
    await store.retain(recordsOf({ first: "Kafka is slow." }));
    const other = raw(path).exec("BEGIN IMMEDIATE");
    const controller = new AbortController();
    const aborted = store.retain(recordsOf({ aborted: "Kafka is down." }), { signal: controller.signal });
    const waiting = store.retain(recordsOf({ waiting: "Kafka is back." }));
    expect(await recallIds(store, "Kafka")).toEqual(["first"]);
    controller.abort(new Error("enough"));
    await expect(aborted).rejects.toThrow("enough");
    other.exec("COMMIT");
    await waiting;
    expect(await recallIds(store, "Kafka")).toEqual(["waiting", "first"]);
  });

  test("a large write lets the event loop run, is never seen in part, and is undone by an abort", async () => {
    const store = await openStore();
    const controller = new AbortController();
    const writing = store.retain(many(20_000), { signal: controller.signal });
    for (let turn = 0; turn < 30; turn++) await nextTurn();
    expect(await store.list({ bank })).toEqual([]);
    controller.abort();
    await expect(writing).rejects.toHaveProperty("name", "AbortError");
    await store.retain(many(1));
    expect(await recallIds(store, "Kafka")).toEqual(["n0"]);
  });

  test("a recall that is under way can be aborted, and many can run at once", async () => {
    const store = await openStore();
    await store.retain(many(12_000));
    const controller = new AbortController();
    const recalling = recallIds(store, "Kafka broker", { budget: "high", signal: controller.signal });
    setImmediate(() => controller.abort());
    await expect(recalling).rejects.toHaveProperty("name", "AbortError");
    const found = await Promise.all(many(10).map((_, n) => recallIds(store, `Kafka broker ${100 + n}`)));
    expect(found.map(([best]) => best)).toEqual(many(10).map((_, n) => `n${100 + n}`));
  });
});
