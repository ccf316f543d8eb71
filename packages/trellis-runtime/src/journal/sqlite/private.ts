// The journal holds prompts and code, and the folder that it is put in may be open to others.

import { chmodSync, closeSync, existsSync, mkdirSync, openSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * Creates an empty database that only its owner can read. SQLite gives its -wal and -shm files the same mode. An
 * existing file is not opened: closing any descriptor of it would drop this process's locks on it.
 */
export function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
}

/** False if it was private already, or is not there, or is not this user's to change. */
function makePrivate(path: string): boolean {
  try {
    const { mode } = statSync(path);
    if ((mode & 0o077) === 0) return false;
    chmodSync(path, mode & 0o700);
    return true;
  } catch {
    return false;
  }
}

export const locksOf = (journal: string): string => `${journal}-owners`;

/** Takes away the access that others have to an existing journal, to its -wal and -shm files, and to its locks. */
export function makeJournalPrivate(path: string): void {
  for (const suffix of ["", "-wal", "-shm"]) makePrivate(path + suffix);
  const locks = locksOf(path);
  if (makePrivate(locks)) for (const name of readdirSync(locks)) makePrivate(join(locks, name));
}
