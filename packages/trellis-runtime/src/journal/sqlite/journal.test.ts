import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it, onTestFinished } from "vitest";
import { scratch } from "../../../../../test-support/project.js";
import { journalConformance } from "../../testing.js";
import { openSqliteJournal } from "./journal.js";
import { migrate, migrations } from "./migrations.js";

const started = { type: "run.started", workflow: "test", input: { prompt: "Go" } };

async function open(path = join(scratch(), "journal.db")) {
  const journal = await openSqliteJournal({ path });
  onTestFinished(() => journal.close());
  return { journal, path };
}

let path = "";
for (const { name, run } of journalConformance(() => openSqliteJournal({ path }))) {
  it(name, () => {
    path = join(scratch(), "journal.db");
    return run();
  });
}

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
