import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it, onTestFinished } from "vitest";
import { scratch } from "../../../../test-support/project.js";
import { migrate, migrations } from "./migrations.js";
import { openSqliteJournal } from "./sqlite-journal.js";

const started = { type: "run.started", workflow: "test", input: { prompt: "Go" } };
const progress = (text) => ({ type: "task.progress", id: "a", iteration: 0, text });

async function open(path = join(scratch(), "journal.db")) {
  const journal = await openSqliteJournal({ path });
  onTestFinished(() => journal.close());
  return { journal, path };
}

it("gives events back in order and unchanged, to another connection too", async () => {
  const { journal, path } = await open();
  const writer = await journal.create("one", started);
  const texts = ["nul \0", "lone \ud800", "'; DROP TABLE runs; --", "日本語 🌱"];
  const stored = await Promise.all(texts.map((text) => writer.append(progress(text))));
  const read = await (await open(path)).journal.read("one", { after: 1 });
  expect(read).toEqual(stored);
  expect(read.map(({ seq, text }) => [seq, text])).toEqual(texts.map((text, index) => [index + 2, text]));
  await writer.release();
});

it("has one owner, and calls a run without one interrupted", async () => {
  const { journal, path } = await open();
  const other = (await open(path)).journal;
  const writer = await journal.create("one", started);
  await expect(other.claim("one")).rejects.toMatchObject({ code: "run_owned" });
  await writer.append(progress("The refused claim did not fence me"));
  expect((await other.get("one")).status).toBe("running");

  await other.requestCancel("one");
  expect(await writer.cancelRequested()).toBe(true);
  await writer.release();
  expect(await other.list()).toMatchObject([{ runId: "one", status: "interrupted", input: started.input }]);
  const next = await other.claim("one");
  expect(await next.cancelRequested()).toBe(false);
  await next.release();
});

it("fences out an earlier owner", async () => {
  const { journal } = await open();
  const old = await journal.create("one", started);
  await old.release();
  const next = await journal.claim("one");
  await expect(old.append(progress("Late"))).rejects.toMatchObject({ code: "ownership_lost" });
  expect(await journal.read("one")).toHaveLength(1);
  await next.release();
});

it("migrates all or nothing, and refuses a newer format", async () => {
  const { journal, path } = await open();
  await (await journal.create("one", started)).release();
  const db = new Sqlite(path);
  const addColumn = "ALTER TABLE runs ADD COLUMN extra TEXT DEFAULT 'kept'";
  expect(() => migrate(db, [...migrations, addColumn, "NOT SQL"])).toThrow();
  expect(db.pragma("user_version", { simple: true })).toBe(migrations.length);
  migrate(db, [...migrations, addColumn]);
  expect(db.prepare("SELECT id, extra FROM runs").all()).toEqual([{ id: "one", extra: "kept" }]);
  db.close();
  await expect(openSqliteJournal({ path })).rejects.toThrow(/has format \d+.*Upgrade Espalier/);
});

it("names a file that is no journal", async () => {
  const path = join(scratch(), "journal.db");
  writeFileSync(path, "not a database".repeat(100));
  await expect(openSqliteJournal({ path })).rejects.toMatchObject({
    code: "journal_unusable",
    message: expect.stringContaining(path),
  });
});
