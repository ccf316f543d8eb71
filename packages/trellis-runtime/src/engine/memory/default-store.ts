import { existsSync } from "node:fs";
import type { MemoryStore } from "@espalier/memory-core";
import type { EmbeddingModel } from "@espalier/memory-core/postgres";
import { messageOf } from "../../errors.js";
import { defaultAddresses, type Journal } from "../../journal/journal.js";
import { claimedBy, claimOn, databaseUrl, memoryPath } from "../../state-dir.js";
import { moveMemories } from "./move.js";

export interface DefaultStoreOptions {
  stateDir: string;
  /** Of a Postgres database, or false for SQLite in `stateDir`. Default: `ESPALIER_DATABASE_URL`, if that is set. */
  url?: string | false;
  embeddingModel?: EmbeddingModel;
  /** In Postgres, the project is this journal's if that is in the same database, and otherwise the clone's at `cwd`. */
  journal?: Journal;
  cwd?: string;
}

/** One repository has one memory: the first of these files. The others are emptied into it whenever it is opened. */
function memoryPathsOf(stateDir: string): string[] {
  const claim = claimOn(stateDir);
  const folders = claim ? claimedBy(claim.repository) : [];
  return (folders.includes(stateDir) ? folders : [stateDir]).map(memoryPath);
}

/** The number under which the database keeps the memory of the clone's project. */
export async function projectNumberIn(place: { url: string; cwd?: string }): Promise<number> {
  const journal = await (await import("../../journal/postgres/journal.js")).openPostgresJournal(place);
  await journal.close();
  return journal.project.number;
}

/** The store that a run opens when it is given none, under the id that the outbox knows it by. */
export async function openDefaultMemoryStore(options: DefaultStoreOptions): Promise<MemoryStore> {
  const { stateDir, url = databaseUrl(), embeddingModel, journal, cwd } = options;
  if (url) {
    const project = journal?.projectIn?.(url) ?? (await projectNumberIn({ url, cwd }));
    return (await import("@espalier/memory-core/postgres")).openPostgresMemoryStore({ url, project, embeddingModel });
  }
  const { openSqliteMemoryStore } = await import("@espalier/memory-core/sqlite");
  const [path = "", ...others] = memoryPathsOf(stateDir);
  const store = await openSqliteMemoryStore({ path, embeddingModel });
  for (const other of others.filter((file) => existsSync(file))) {
    try {
      const from = await openSqliteMemoryStore({ path: other });
      await moveMemories({ from, to: store }).finally(() => from.close());
    } catch (error) {
      process.emitWarning(`The memories in ${other} stay there for now. ${messageOf(error)}`, "EspalierWarning");
    }
  }
  return Object.defineProperty(store, "id", { value: defaultAddresses.sqlite });
}
