// A bank in each earlier format must open whole, and end with the index that it would get today.
// `make-memory.mjs` writes the samples. Those of format 1 are from commit 12ec7fb.

import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { migrations as postgresSteps } from "../../packages/memory-core/src/postgres/migrations.js";
import { migrations as sqliteSteps } from "../../packages/memory-core/src/sqlite/migrations.js";
import { openStore, tempPath } from "../../packages/memory-core/test/store/fixtures.js";
import { openPostgres, usePostgres } from "../../packages/memory-core/test/store/postgres-fixtures.js";
import { describeWith } from "../../test-support/services.js";
import { bank, fill } from "./memory-bank.mjs";

const pathTo = (name) => fileURLToPath(new URL(`memory/${name}`, import.meta.url));
const samplesOf = (kind) => readdirSync(pathTo("")).filter((name) => name.startsWith(kind));
const selectTerms = (schema) => `SELECT term, CAST(memories AS integer) AS memories FROM ${schema}terms`;
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

const answers = {
  请给用户表编写数据库迁移: ["chinese", "neighbour"],
  登录页面的缓存: ["tagged"],
  請求書の金額を直してください: ["japanese"],
  เกตเวย์ชำระเงินช้า: ["thai"],
  "certificat expiré": ["french"],
  wkhtmltopdf: ["correction"],
};

/** `rows` runs SQL on the store's tables. */
async function expectWhole(store, { rows, schema = "" }) {
  const path = tempPath();
  const fresh = await openStore({ path });
  await fill(fresh);
  for (const method of ["list", "history", "listPrimers"]) {
    expect(await store[method]({ bank, id: "sums" })).toEqual(await fresh[method]({ bank, id: "sums" }));
  }
  for (const [query, ids] of Object.entries(answers)) {
    const found = await store.recall({ bank, query, tags: ["team:a"], maxTokens: 200 });
    expect(found.map(({ id }) => id)).toEqual(ids);
  }
  expect(sorted(await rows(selectTerms(schema)))).toEqual(sorted(rowsOf(path)(selectTerms(""))));
  expect(await rows(`SELECT key FROM ${schema}vectors`)).toHaveLength(9);
  for (const { id } of await store.list({ bank })) await store.forget({ bank, id });
  for (const table of ["terms", "scopes", "stale"]) expect(await rows(`SELECT * FROM ${schema}${table}`)).toEqual([]);
}

function rowsOf(path) {
  const db = new Sqlite(path);
  onTestFinished(() => void db.close());
  return (text) => (text.startsWith("SELECT") ? db.prepare(text).all() : db.exec(text));
}

it("has a sample of each format", () => {
  expect([samplesOf("sqlite").length, samplesOf("postgres").length]).toEqual([
    sqliteSteps.length,
    postgresSteps.length,
  ]);
});

describe("a bank in SQLite", () => {
  function restore(sample) {
    const path = tempPath();
    copyFileSync(pathTo(sample), path);
    return { path, rows: rowsOf(path) };
  }

  it.each(samplesOf("sqlite"))("opens whole from %s, twice at once", async (sample) => {
    const { path, rows } = restore(sample);
    const [store] = await Promise.all([openStore({ path }), openStore({ path })]);
    rows("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)");
    await expectWhole(store, { rows });
  });

  it("opens whole after a migration that stopped in the middle", async () => {
    const { path, rows } = restore("sqlite-1.db");
    rows("CREATE TRIGGER stop BEFORE UPDATE ON memories WHEN old.id = 'thai' BEGIN SELECT RAISE(FAIL, 'Stopped'); END");
    await expect(openStore({ path })).rejects.toThrow("Stopped");
    rows("DROP TRIGGER stop");
    await expectWhole(await openStore({ path }), { rows });
  });
});

describeWith("postgres")("a bank in Postgres", () => {
  const server = usePostgres();
  async function restore(sample) {
    const url = await server.createDatabase();
    await server.query(url, readFileSync(pathTo(sample), "utf8"));
    return { url, schema: "espalier_memory.", rows: (text) => server.query(url, text) };
  }

  it.each(samplesOf("postgres"))("opens whole from %s, twice at once", async (sample) => {
    const { url, ...tables } = await restore(sample);
    const [store] = await Promise.all([openPostgres(url), openPostgres(url)]);
    await expectWhole(store, tables);
    expect(await tables.rows("SELECT * FROM espalier_memory.postings")).toEqual([]);
  });

  it("opens whole after a migration that stopped in the middle", async () => {
    const { url, ...tables } = await restore("postgres-1.sql");
    await tables.rows("ALTER TABLE espalier_memory.memories ADD CONSTRAINT stopped CHECK (id <> 'thai') NOT VALID");
    await expect(openPostgres(url)).rejects.toThrow("stopped");
    await tables.rows("ALTER TABLE espalier_memory.memories DROP CONSTRAINT stopped");
    await expectWhole(await openPostgres(url), tables);
  });
});
