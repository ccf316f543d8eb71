import { existsSync } from "node:fs";
import type { Journal } from "@espalier/trellis-runtime";
import {
  allStateDirs,
  databaseUrl,
  journalPath,
  noteLocation,
  openJournal,
  stateDirsFor,
} from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";

export interface Store {
  journal: Journal;
  stateDir: string;
}

export function requireDatabase(subject: string): string {
  const url = databaseUrl();
  if (url) return url;
  throw new CommandError(
    `${subject} needs Postgres. Set ESPALIER_DATABASE_URL to postgres://user:password@host:5432/database.`,
  );
}

/** On SQLite it gives undefined, and creates nothing, when no run was ever stored there. */
export async function withJournal<Result>(
  stateDir: string,
  use: (journal: Journal) => Promise<Result>,
): Promise<Result | undefined> {
  return databaseUrl() || existsSync(journalPath(stateDir)) ? withWritableJournal(stateDir, use) : undefined;
}

/** Creates the journal if there is none yet. */
export async function withWritableJournal<Result>(
  stateDir: string,
  use: (journal: Journal) => Promise<Result>,
): Promise<Result> {
  const journal = await openJournal(stateDir);
  try {
    return await use(journal);
  } finally {
    await journal.close();
  }
}

/** The state folders of the project that the command is typed in. Where that project is now is noted in them. */
function ownStateDirs(): [string, ...string[]] {
  const stateDirs = stateDirsFor(process.cwd());
  for (const stateDir of stateDirs) noteLocation(process.cwd(), stateDir);
  return stateDirs;
}

/** What `read` finds in each of the project's journals. In Postgres, all of its state folders have one. */
export async function inOwnJournals<Result>(
  read: (journal: Journal, stateDir: string) => Promise<Result | undefined>,
): Promise<Result[]> {
  const stateDirs = ownStateDirs().slice(0, databaseUrl() ? 1 : undefined);
  const found = await Promise.all(stateDirs.map((dir) => withJournal(dir, (journal) => read(journal, dir))));
  return found.filter((result) => result !== undefined);
}

async function stateDirOf(runId: string): Promise<string> {
  const holds = (stateDir: string): Promise<unknown> => withJournal(stateDir, (journal) => journal.get(runId));
  const [own, ...related] = ownStateDirs();
  if (await holds(own)) return own;
  for (const others of databaseUrl() || process.env.ESPALIER_HOME ? [] : [related, allStateDirs()]) {
    const found: string[] = [];
    // Another checkout's damaged journal is not this command's business.
    for (const stateDir of others) if (await holds(stateDir).catch(() => false)) found.push(stateDir);
    if (found.length > 1)
      throw new CommandError(`Several projects have a run named ${runId}. Run this in the one you mean.`);
    if (found[0]) return found[0];
  }
  throw new CommandError(`There is no run named ${runId}. "espalier ps" lists this project's runs.`);
}

/** Finds a run by its id alone: in this project, or else in the user's others. */
export async function withRun<Result>(runId: string, use: (store: Store) => Promise<Result>): Promise<Result> {
  const stateDir = await stateDirOf(runId);
  return (await withJournal(stateDir, (journal) => use({ journal, stateDir }))) as Result;
}
