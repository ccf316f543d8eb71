import { resolve } from "node:path";
import type { Journal } from "../journal/journal.js";
import { journalPath, stateDirFor } from "../state-dir.js";
import type { StoreOptions } from "./options.js";

export interface Store {
  journal: Journal;
  stateDir: string;
}

/** Opens the journal that the options name, for as long as `use` takes. */
export async function withStore<Result>(
  options: StoreOptions,
  use: (store: Store) => Promise<Result>,
): Promise<Result> {
  const stateDir = resolve(options.stateDir ?? stateDirFor(options.cwd ?? process.cwd()));
  if (options.journal) return use({ journal: options.journal, stateDir });
  const { openSqliteJournal } = await import("../journal/sqlite-journal.js");
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  try {
    return await use({ journal, stateDir });
  } finally {
    await journal.close();
  }
}
