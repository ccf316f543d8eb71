import { resolve } from "node:path";
import type { Journal } from "../journal/journal.js";
import { databaseUrl, journalPath } from "../state-dir.js";
import type { StoreOptions } from "./options.js";
import { stateDirFor } from "./project-state.js";

export interface Store {
  journal: Journal;
  stateDir: string;
}

/** The default journal: the clone's project in Postgres if `ESPALIER_DATABASE_URL` is set, and otherwise SQLite. */
export async function openJournal(
  stateDir: string,
  { cwd, remote }: Pick<StoreOptions, "cwd" | "remote"> = {},
): Promise<Journal> {
  const url = databaseUrl();
  if (url) return (await import("../journal/postgres/journal.js")).openPostgresJournal({ url, cwd, remote });
  return (await import("../journal/sqlite/journal.js")).openSqliteJournal({ path: journalPath(stateDir) });
}

/** Opens the journal that the options name, for as long as `use` takes. */
export async function withStore<Result>(
  options: StoreOptions,
  use: (store: Store) => Promise<Result>,
): Promise<Result> {
  const stateDir = resolve(options.stateDir ?? stateDirFor(options.cwd ?? process.cwd()));
  if (options.journal) return use({ journal: options.journal, stateDir });
  const journal = await openJournal(stateDir, options);
  try {
    return await use({ journal, stateDir });
  } finally {
    await journal.close();
  }
}
