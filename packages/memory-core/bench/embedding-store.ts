// For --store: the SQLite store with all-MiniLM-L6-v2. Run "node test-support/embeddings/setup.mjs" first.

import { loadMiniLm } from "../../../test-support/embeddings/model.mjs";
import { openSqliteMemoryStore } from "../src/sqlite.js";
import type { MemoryStore } from "../src/store/contract.js";

export default async function open(): Promise<MemoryStore> {
  return openSqliteMemoryStore({
    path: ":memory:",
    embeddingModel: await loadMiniLm(),
    onEmbeddingError: console.error,
  });
}
