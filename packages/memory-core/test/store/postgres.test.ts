import { fork } from "node:child_process";
import { once } from "node:events";
import { inspect } from "node:util";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { seeded } from "../../../../test-support/random.js";
import { freePort } from "../../../../test-support/servers.js";
import { describeWith } from "../../../../test-support/services.js";
import { Database } from "../../src/postgres/database.js";
import { migrate, migrations } from "../../src/postgres/migrations.js";
import { sql } from "../../src/postgres/sql.js";
import { writerOf } from "../../src/postgres/writer.js";
import { openPostgresMemoryStore } from "../../src/postgres.js";
import { memoryStoreConformance } from "../../src/testing.js";
import { bank, openStore, recallIds, recordsOf } from "./fixtures.js";
import { blockWrites, openPostgres, relayTo, usePostgres } from "./postgres-fixtures.js";
import { texts, toyModel } from "./toy-model.js";

const note = (id) => recordsOf({ [id]: `Kafka note ${id}.` });
const changed = (url, parts) => Object.assign(new URL(url), parts).href;
const failure = (code, text) => ({ code, message: expect.stringContaining(text) });

async function databaseAt(url, timeouts) {
  const database = await Database.at(url, { connectMs: 10_000, silenceMs: 10_000, statementMs: 30_000, ...timeouts });
  onTestFinished(() => database.close());
  return database;
}

describeWith("postgres")("the Postgres store", () => {
  const server = usePostgres();
  const sessions = (url, where = "true") =>
    server.query(
      url,
      `SELECT pid FROM pg_stat_activity
       WHERE datname = current_database() AND application_name = 'espalier-memory' AND ${where}`,
    );
  const untilBlocked = (url) =>
    vi.waitUntil(async () => (await sessions(url, "wait_event_type = 'Lock'")).length > 0, 30_000);

  describe("conformance", () => {
    let url: string;
    beforeAll(async () => {
      url = await server.createDatabase();
      // The store must not lean on a server's defaults.
      const alter = `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET`;
      await server.query(url, `${alter} standard_conforming_strings = off`);
      await server.query(url, `${alter} default_transaction_isolation = serializable`);
    });
    for (const { name, run } of memoryStoreConformance(() => openPostgresMemoryStore({ url }))) test(name, run);

    test("what was forgotten has left no row, and no extension was installed", async () => {
      for (const table of ["scopes", "terms", "memories", "postings", "history", "primers"]) {
        expect(await server.query(url, `SELECT * FROM espalier_memory.${table}`), table).toEqual([]);
      }
      expect(await server.query(url, "SELECT extname FROM pg_extension")).toEqual([{ extname: "plpgsql" }]);
    });
  });

  test("answers as the SQLite store does, through writes, corrections and forgetting", async () => {
    const { pick, chance } = seeded("twins");
    const words = "kafka redis invoice webhook puppy sedan printer backoff tarball quorum shard ledger".split(" ");
    const phrase = (length) => Array.from({ length }, () => pick(words)).join(" ");
    const someTags = () => ["a", "b"].filter(() => chance(0.3));
    const address = () => ({ bank: pick([bank, bank, "other"]), id: phrase(3) });
    const record = () => ({
      ...address(),
      text: phrase(pick([2, 4, 9])),
      tags: someTags(),
      metadata: chance(0.8) ? { run: phrase(1) } : {},
      timestamp: pick(["2024-01-01", "2024-05-08", "2025-02-02"]),
    });
    const stores = [await openStore(), await openPostgres(await server.createDatabase())];
    const agreed = async (method, request) => {
      const [expected, found] = await Promise.all(stores.map((store) => store[method](request)));
      expect(found, `${method} ${JSON.stringify(request)}`).toEqual(expected);
      return found;
    };
    let recalled = 0;
    for (let round = 0; round < 12; round++) {
      await agreed("retain", Array.from({ length: 150 }, record));
      for (let step = 0; step < 5; step++) {
        await agreed(pick(["forget", "history"]), address());
        const request = { bank, query: `${phrase(3)} in May`, tags: someTags(), maxTokens: 300, budget: "low" };
        recalled += (await agreed("recall", { ...request, exclude: { run: phrase(1) } })).length;
      }
    }
    expect((await agreed("list", { bank })).length).toBeGreaterThan(500);
    expect(recalled).toBeGreaterThan(1000);
  });

  test("recalls by meaning, within banks and tags, and embeds what was written with no model", async () => {
    const url = await server.createDatabase();
    await (await openPostgres(url)).retain(recordsOf({ car: texts.car }));
    const onEmbeddingError = vi.fn();
    const [store] = await Promise.all(
      [1, 2].map(() => openPostgres(url, { embeddingModel: toyModel(), onEmbeddingError })),
    );
    await store.retain([
      ...recordsOf({ dog: texts.dog }),
      { bank, id: "tagged", text: "A puppy barks.", tags: ["x"] },
      { bank: "other", id: "foreign", text: "A puppy digs." },
    ]);
    expect(await recallIds(store, "hound")).toEqual(["dog"]);
    expect(await recallIds(store, "automobile")).toEqual(["car"]);
    expect(await recallIds(store, "teapot")).toEqual([]);
    await store.retain(recordsOf({ dog: "The kitten sleeps." }));
    expect(await recallIds(store, "hound", { tags: ["x"] })).toEqual(["tagged"]);
    await store.forget({ bank, id: "car" });
    expect(await server.query(url, "SELECT key FROM espalier_memory.vectors")).toHaveLength(3);
    expect(onEmbeddingError).not.toHaveBeenCalled();
  });

  describe("opening", () => {
    test("refuses a newer format, even when it arrives later, and a failed migration changes nothing", async () => {
      const url = await server.createDatabase();
      const [store, database] = [await openPostgres(url), await databaseAt(url)];
      expect(store.id).toBe("postgres");
      await store.retain(note("kept"));
      const migrateWith = (...steps) => database.setUp((session) => migrate(session, [...migrations, ...steps]));
      await expect(migrateWith("DELETE FROM postings", "nonsense")).rejects.toThrow("nonsense");
      expect(await recallIds(store, "Kafka")).toEqual(["kept"]);
      await migrateWith("ALTER TABLE memories ADD later text");
      await expect(openPostgres(url)).rejects.toMatchObject(failure("store_refused", "Upgrade Espalier"));
      await expect(store.retain(note("late"))).rejects.toMatchObject(failure("store_refused", "Upgrade Espalier"));
    });

    test("refuses another encoding, and a schema that is someone else's", async () => {
      const latin = await server.createDatabase("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
      await expect(openPostgres(latin)).rejects.toMatchObject(failure("store_refused", "ENCODING 'UTF8'"));
      const url = await server.createDatabase();
      await server.query(url, "CREATE SCHEMA espalier_memory CREATE TABLE notes (id int)");
      await expect(openPostgres(url)).rejects.toMatchObject(failure("store_refused", "not Espalier's"));
    });

    test("needs only a schema of its own, and says what a role lacks", async () => {
      const admin = await server.createDatabase();
      await server.query(admin, "CREATE ROLE modest LOGIN PASSWORD 'a/b@c'");
      const url = changed(admin, { username: "modest", password: "a/b@c" });
      await expect(openPostgres(url)).rejects.toMatchObject(failure("store_refused", "owner"));
      await server.query(admin, "CREATE SCHEMA espalier_memory AUTHORIZATION modest");
      await (await openPostgres(url)).retain(recordsOf(texts));
      const withModel = () => openPostgres(url, { embeddingModel: toyModel() });
      await expect(withModel()).rejects.toMatchObject(failure("store_refused", "CREATE EXTENSION vector"));
      await server.query(admin, 'CREATE EXTENSION vector; ALTER SCHEMA public RENAME TO "Add ons"');
      expect(await recallIds(await withModel(), "hound")).toEqual(["dog"]);
    });

    test("no error shows the password", async () => {
      const url = await server.createDatabase();
      const cases = [
        [changed(url, { password: "hunter2" }), "store_refused", "password in the address"],
        [changed(url, { pathname: "absent" }), "store_refused", "Create the database"],
        [changed(url, { port: await freePort() }), "store_unavailable", "ECONNREFUSED"],
        [`postgres://me:${server.port}/hunter2@127.0.0.1/db`, "invalid_memory", "percent-encoded"],
        ["postgres://me:hunter2@127.0.0.1:port/db", "invalid_memory", "address"],
        ["host=127.0.0.1 password=hunter2", "invalid_memory", "postgres://"],
      ];
      for (const [address, code, text] of cases) {
        const error = await openPostgres(address).catch((error) => error);
        expect(error).toMatchObject(failure(code, text));
        expect(inspect(error, { depth: 9 })).not.toMatch(new RegExp(`hunter2|${new URL(url).password}`));
      }
    });
  });

  describe("concurrency", () => {
    test("many processes open a new database and write at once", async () => {
      const url = await server.createDatabase();
      const writers = ["a", "b", "c", "d"];
      const children = writers.map((writer) => fork(new URL("writer.mjs", import.meta.url), [url, writer]));
      const exits = children.map((child) => once(child, "exit"));
      await Promise.all(children.map((child) => once(child, "message")));
      for (const child of children) child.send("go");
      expect(await Promise.all(exits)).toEqual(writers.map(() => [0, null]));

      const store = await openPostgres(url);
      expect(await store.list({ bank })).toHaveLength(37);
      expect(await store.history({ bank, id: "shared" })).toHaveLength(39);
      const miscounted = `SELECT term FROM espalier_memory.terms AS t
        WHERE memories <> (SELECT count(*) FROM espalier_memory.postings WHERE number = t.number)`;
      expect(await server.query(url, miscounted)).toEqual([]);
    });

    test("writes that name banks in opposite orders all land, and any number of calls share three connections", async () => {
      const url = await server.createDatabase();
      const [store, other] = [await openPostgres(url), await openPostgres(url)];
      const records = (id) => [..."abcdefgh"].map((bank) => ({ bank, id, text: `Kafka note ${id}` }));
      const ids = [..."0123456789"];
      await Promise.all(ids.flatMap((id) => [store.retain(records(id)), other.retain(records(`${id}b`).reverse())]));
      await other.close();
      const found = await Promise.all(ids.map(() => recallIds(store, "Kafka", { bank: "c" })));
      expect(found.map(({ length }) => length)).toEqual(ids.map(() => 20));
      await vi.waitUntil(async () => (await sessions(url)).length <= 3, 5000);
    });

    test("while a write waits, reads go on; aborted, it is undone; closing finishes the next", async () => {
      const url = await server.createDatabase();
      const store = await openPostgres(url);
      await store.retain(note("first"));
      const unblock = await blockWrites(url);
      const controller = new AbortController();
      const [aborted, waiting] = [store.retain(note("aborted"), controller), store.retain(note("waiting"))];
      await untilBlocked(url);
      expect(await recallIds(store, "Kafka")).toEqual(["first"]);
      controller.abort(new Error("enough"));
      await expect(aborted).rejects.toThrow("enough");
      await Promise.all([store.close(), unblock(), waiting]);
      await expect(store.banks()).rejects.toThrow("closed");
      expect(await recallIds(await openPostgres(url), "Kafka")).toEqual(["waiting", "first"]);
    });
  });

  describe("faults", () => {
    test("a restart fails the calls under way, and later ones work", async () => {
      const url = await server.createDatabase();
      const store = await openPostgres(url);
      await Promise.all([store.retain(note("before")), store.banks(), store.banks()]);
      await blockWrites(url);
      const cut = store.retain(note("cut")).catch((error) => error);
      await untilBlocked(url);
      await server.halt();
      expect(await cut).toMatchObject({ code: "store_unavailable" });
      await expect(recallIds(store, "Kafka")).rejects.toMatchObject({ code: "store_unavailable" });
      await server.start();
      await store.retain(note("after"));
      expect(await recallIds(store, "Kafka note")).toEqual(expect.arrayContaining(["after", "before"]));
    });

    test("a server that stops answering holds up neither a deadline nor closing", async () => {
      const relay = await relayTo(await server.createDatabase());
      const store = await openPostgres(relay.url);
      relay.stallAfter(0);
      const calls = [
        store.retain(note("lost"), { signal: AbortSignal.timeout(50) }),
        recallIds(store, "Kafka", { signal: AbortSignal.timeout(50) }),
      ];
      for (const { reason } of await Promise.allSettled(calls)) expect(reason.name).toBe("TimeoutError");
      await store.close();
      const unanswered = (await databaseAt(relay.url, { connectMs: 50 })).read(() => {});
      await expect(unanswered).rejects.toMatchObject(failure("store_unavailable", "timeout"));
    });

    test.each([
      ["between statements", 0],
      ["in the middle of one", 5000],
    ])("a writer that is suspended %s loses its lock", async (_, bytes) => {
      const url = await server.createDatabase();
      const [store, relay] = [await openPostgres(url), await relayTo(url)];
      const locked = vi.fn();
      const suspended = (await databaseAt(relay.url, { silenceMs: 2000 }))
        .write(async (session) => {
          await writerOf(session).lock([bank]);
          relay.stallAfter(bytes);
          locked();
          await session.query(sql`SELECT ${"x".repeat(10_000)}`);
        })
        .catch((error) => error);
      await vi.waitUntil(() => locked.mock.calls.length, 30_000);
      await store.retain(note("next"));
      expect(await suspended).toMatchObject(failure("store_unavailable", "idle-in-transaction"));
    });
  });
});
