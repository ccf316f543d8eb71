import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openSqliteMemoryStore } from "../../src/sqlite.js";

export function tempPath() {
  const folder = mkdtempSync(join(tmpdir(), "espalier-memory-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, "memory.db");
}

/** Closed when the test ends. */
export async function openStore({ path = tempPath(), ...options } = {}) {
  const store = await openSqliteMemoryStore({ path, ...options });
  onTestFinished(() => store.close());
  return store;
}

export const bank = "project";
export const recordsOf = (texts, fields) => Object.entries(texts).map(([id, text]) => ({ bank, id, text, ...fields }));

export async function recallIds(store, query, request) {
  return (await store.recall({ bank, query, maxTokens: 2048, ...request })).map(({ id }) => id);
}
