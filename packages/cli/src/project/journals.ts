import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { databaseUrl, type Journal, journalPath, openJournal, stateDirFor, stateRoot } from "@espalier/trellis-runtime";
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

async function stateDirOf(runId: string): Promise<string> {
  const holds = (stateDir: string): Promise<unknown> => withJournal(stateDir, (journal) => journal.get(runId));
  const own = stateDirFor(process.cwd());
  if (await holds(own)) return own;
  const others = databaseUrl() || process.env.ESPALIER_HOME || !existsSync(stateRoot()) ? [] : readdirSync(stateRoot());
  const found: string[] = [];
  // Another project's damaged journal is not this command's business.
  for (const name of others)
    if (await holds(join(stateRoot(), name)).catch(() => false)) found.push(join(stateRoot(), name));
  if (found.length > 1)
    throw new CommandError(`Several projects have a run named ${runId}. Run this in the one you mean.`);
  if (!found[0]) throw new CommandError(`There is no run named ${runId}. "espalier ps" lists this project's runs.`);
  return found[0];
}

/** Finds a run by its id alone: in this project, or else in the user's others. */
export async function withRun<Result>(runId: string, use: (store: Store) => Promise<Result>): Promise<Result> {
  const stateDir = await stateDirOf(runId);
  return (await withJournal(stateDir, (journal) => use({ journal, stateDir }))) as Result;
}
