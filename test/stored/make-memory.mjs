// Writes samples of the memory stores' formats to the folder `memory`, unless it has them. It needs the Postgres of the
// tests. Give it another checkout's `packages/memory-core` for the formats of that commit.

import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { createJiti } from "jiti";
import { fill, model } from "./memory-bank.mjs";

const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const source = resolve(process.argv[2] ?? pathTo("../../packages/memory-core"));
const jiti = createJiti(import.meta.url);
const { openSqliteMemoryStore } = await jiti.import(join(source, "src/sqlite.ts"));
const { openPostgresMemoryStore } = await jiti.import(join(source, "src/postgres.ts"));
const { startPostgres } = await jiti.import("../../test-support/postgres/server.ts");
const { dumpOf } = await jiti.import("../../test-support/postgres/dump.ts");

async function write(store) {
  await fill(store);
  await store.close();
}

function save(name, writeTo) {
  const target = pathTo(`memory/${name}`);
  if (existsSync(target)) return console.log(`Kept ${target}.`);
  mkdirSync(pathTo("memory"), { recursive: true });
  writeTo(target);
  console.log(`Wrote ${target}.`);
}

const folder = mkdtempSync(join(tmpdir(), "espalier-stored-"));
const server = await startPostgres();
try {
  const [path, url] = [join(folder, "memory.db"), await server.createDatabase()];
  await write(await openSqliteMemoryStore({ path, embeddingModel: model }));
  const db = new Sqlite(path);
  save(`sqlite-${db.pragma("user_version", { simple: true })}.db`, (target) => db.prepare("VACUUM INTO ?").run(target));
  db.close();

  await write(await openPostgresMemoryStore({ url, embeddingModel: model }));
  const [{ format }] = await server.query(url, "SELECT format FROM espalier_memory.format");
  save(`postgres-${format}.sql`, (target) => writeFileSync(target, dumpOf(url)));
} finally {
  await server.stop();
  rmSync(folder, { recursive: true });
}
