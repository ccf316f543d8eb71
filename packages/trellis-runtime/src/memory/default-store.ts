import type { MemoryStore } from "@espalier/memory-core";
import type { EmbeddingModel } from "@espalier/memory-core/postgres";
import { databaseUrl, memoryPath } from "../state-dir.js";
import { defaultAddresses } from "./courier.js";

export interface DefaultStoreOptions {
  stateDir: string;
  /** Of a Postgres database, or false for SQLite in `stateDir`. Default: `ESPALIER_DATABASE_URL`, if that is set. */
  url?: string | false;
  embeddingModel?: EmbeddingModel;
}

/** The store that a run opens when it is given none, under the id that the outbox knows it by. */
export async function openDefaultMemoryStore(options: DefaultStoreOptions): Promise<MemoryStore> {
  const { stateDir, url = databaseUrl(), embeddingModel } = options;
  if (url) return (await import("@espalier/memory-core/postgres")).openPostgresMemoryStore({ url, embeddingModel });
  const { openSqliteMemoryStore } = await import("@espalier/memory-core/sqlite");
  const store = await openSqliteMemoryStore({ path: memoryPath(stateDir), embeddingModel });
  return Object.defineProperty(store, "id", { value: defaultAddresses.sqlite });
}
