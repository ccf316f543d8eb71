import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { startPostgres } from "../../../../../test-support/postgres/server.js";
import { scratch } from "../../../../../test-support/project.js";
import { describeWith } from "../../../../../test-support/services.js";
import { copyJournal, openPostgresJournal } from "../../postgres.js";
import { openSqliteJournal } from "../../sqlite.js";
import { journalConformance } from "../../testing.js";
import { noSpend } from "../spend.js";
import { Database } from "./database.js";
import { migrate, migrations } from "./migrations.js";

const started = { type: "run.started", workflow: "test", input: { prompt: "Go" } };
const progress = { type: "task.progress", id: "a", iteration: 0, text: "nul \0, lone \ud800" };
const ended = (status) => ({ type: "run.ended", status, spend: noSpend });

describeWith("postgres")("the Postgres journal", () => {
  let [server, shared] = [];
  beforeAll(async () => {
    server = await startPostgres({ synchronous_commit: "off" });
    shared = await server.createDatabase();
    await (await openPostgresJournal({ url: shared })).close();
  });
  afterAll(() => server.stop());

  async function open(url) {
    const journal = await openPostgresJournal({ url: url ?? (await server.createDatabase()) });
    onTestFinished(() => journal.close());
    return journal;
  }

  for (const { name, run } of journalConformance(() => openPostgresJournal({ url: shared }))) it(name, run);

  it("is created once when many open it at the same moment", async () => {
    const url = await server.createDatabase();
    await Promise.all(Array.from({ length: 16 }, () => open(url)));
    expect(await server.query(url, "SELECT version FROM espalier.format")).toEqual([{ version: migrations.length }]);
  });

  it("migrates all or nothing, and refuses a newer format", async () => {
    const url = await server.createDatabase();
    await (await (await open(url)).create("one", started)).release();
    const database = await Database.open(url);
    onTestFinished(() => database.close());
    const addColumn = "ALTER TABLE espalier.runs ADD COLUMN extra text DEFAULT 'kept'";
    await expect(migrate(database, [...migrations, addColumn, "NOT SQL"])).rejects.toThrow(/syntax/);
    await migrate(database, [...migrations, addColumn]);
    expect(await database.query("SELECT id, extra FROM espalier.runs")).toEqual([{ id: "one", extra: "kept" }]);
    await expect(open(url)).rejects.toThrow(/has format \d+.*Upgrade Espalier/);
  });

  it("names a bad address, password or encoding, and never shows the password", async () => {
    const messageFor = (url) => open(url).catch((error) => error.message);
    for (const url of ["mysql://u:hunter2@127.0.0.1/db", "postgres://u:1/hunter2@127.0.0.1/db", "hunter2"]) {
      expect(await messageFor(url)).toMatch(/^The database's address is not a Postgres URL(?!.*hunter2)/);
    }
    expect(await messageFor(shared.replace(/:[\w-]+@/, ":hunter2@"))).toMatch(
      /^(?!.*hunter2)Cannot use the journal in 127.0.0.1:\d+\/test_1: password authentication failed/,
    );
    const latin = await server.createDatabase("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
    expect(await messageFor(latin)).toMatch(/stores LATIN1.*ENCODING 'UTF8'/);
  });

  it("waits for the disk although the server's default does not", async () => {
    const database = await Database.open(shared);
    const session = await database.session();
    expect(await session.query("SHOW synchronous_commit")).toEqual([{ synchronous_commit: "on" }]);
    await Promise.all([session.close(), database.close()]);
  });

  it("commits a run with its job or not at all", async () => {
    const journal = await open();
    const assignment = { runId: "one", job: randomUUID(), events: [started] };
    await expect(journal.assign(assignment, (query) => query("NOT SQL"))).rejects.toThrow(/syntax/);
    expect(await journal.get("one")).toBeUndefined();
    await journal.assign(assignment, async () => {});
    expect(await journal.get("one")).toMatchObject({ status: "running", queued: true });
    await expect(journal.assign({ runId: "one", job: randomUUID() }, async () => {})).rejects.toMatchObject({
      code: "run_owned",
    });
  });

  it("lets only a later delivery take over, and fences the live owner out", async () => {
    const journal = await open();
    const delivery = { runId: "one", job: randomUUID(), worker: "first", delivery: 1 };
    await journal.assign({ ...delivery, events: [started] }, async () => {});
    const old = await journal.takeOver(delivery);
    await journal.requestCancel("one");
    const next = await journal.takeOver({ ...delivery, worker: "third", delivery: 3 });
    expect(await journal.takeOver({ ...delivery, delivery: 2 })).toBeUndefined();
    expect(await journal.takeOver({ ...delivery, job: randomUUID(), delivery: 4 })).toBeUndefined();
    await expect(old.append(ended("failed"))).rejects.toMatchObject({ code: "ownership_lost" });
    await expect(old.poll()).rejects.toMatchObject({ code: "ownership_lost" });
    await old.release();
    expect(await journal.get("one")).toMatchObject({ status: "running", worker: "third" });
    expect((await next.poll()).cancelRequested).toBe(true);

    await next.append(ended("interrupted"));
    expect(await journal.get("one")).toMatchObject({ status: "running", queued: true });
    await next.append(ended("paused"));
    await next.release();
    expect(await journal.get("one")).not.toHaveProperty("queued");
    expect(await journal.takeOver({ ...delivery, delivery: 4 })).toBeUndefined();
  });

  it("ends an ownership when the server restarts, and works again afterwards", async () => {
    const journal = await open();
    const writer = await journal.create("one", started);
    await writer.append(progress);
    await server.halt();
    await expect(journal.get("one")).rejects.toMatchObject({ code: "journal_unusable" });
    await server.start();
    await expect(writer.append(progress)).rejects.toMatchObject({ code: "journal_unusable" });
    expect((await journal.get("one")).status).toBe("interrupted");
    const next = await journal.claim("one");
    expect((await next.append(progress)).seq).toBe(3);
    await Promise.all([writer.release(), next.release()]);
  });

  it("gives up on a server that goes silent", async () => {
    const links = [];
    const proxy = createServer((near) => {
      const far = connect(server.port, "127.0.0.1");
      links.push(near.on("error", () => {}).pipe(far), far.on("error", () => {}).pipe(near));
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    onTestFinished(() => {
      for (const link of links) link.destroy();
      proxy.close();
    });
    const journal = await openPostgresJournal({ url: shared.replace(`:${server.port}/`, `:${proxy.address().port}/`) });
    const writer = await journal.create(randomUUID(), started);
    await journal.close();
    for (const link of links) link.unpipe();
    await expect(writer.poll()).rejects.toThrow(/no answer in 8 seconds/);
    await writer.release();
  });

  it("copies another journal whole, and again without harm", async () => {
    const [from, to] = [await openSqliteJournal({ path: join(scratch(), "journal.db") }), await open()];
    const entry = (id) => ({ store: "default", record: { bank: "b", id, text: "A lesson" } });
    const answer = { type: "question.answered", question: "q1", answer: "Yes" };
    const writer = await from.create("old", started, [progress]);
    for (const id of ["delivered", "waiting"])
      await writer.append({ ...progress, type: "memory.queued", ...entry(id) });
    await writer.append(ended("paused"));
    await writer.release();
    await from.markDelivered([(await from.undelivered())[0].number]);
    await from.post("old", answer);
    await from.writeCache("key", { output: 1 });
    for (const journal of [from, to])
      await (await journal.create("twin", { ...started, input: randomUUID() })).release();
    const live = await from.create("live", started);

    expect(await copyJournal({ from, to })).toEqual({
      copied: ["old"],
      present: [],
      running: ["live"],
      different: ["twin"],
    });
    expect(await to.read("old")).toEqual(await from.read("old"));
    expect(await to.get("old")).toEqual(await from.get("old"));
    expect(await to.readCache("key")).toEqual({ output: 1 });
    const owner = await to.claim("old");
    expect((await owner.poll()).messages).toEqual([answer]);
    await Promise.all([owner.append(ended("cancelled")), owner.release(), live.release()]);

    expect(await copyJournal({ from, to })).toMatchObject({ copied: ["live"], present: ["old"] });
    expect(await to.undelivered()).toMatchObject([{ ...entry("waiting"), store: "postgres", runId: "old" }]);
    await from.close();
  });
});
