// A run's owner holds a lock on an empty database file. The operating system drops it the moment the process dies,
// so a resume needs no timeout, and neither a slow task nor a reused process id can fool it.

import { existsSync } from "node:fs";
import type Sqlite from "better-sqlite3";
import { createPrivately } from "./private.js";

export function isBusy(error: unknown): boolean {
  return String((error as { code?: unknown }).code).startsWith("SQLITE_BUSY");
}

/** Long enough to outwait a reader in `isLocked`. */
const patienceMs = 200;

/** The held lock, or undefined if another owner has it. Closing it lets go. */
export function tryLock(Driver: typeof Sqlite, path: string): Sqlite.Database | undefined {
  const lock = new Driver(path, { timeout: patienceMs });
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return lock;
  } catch (error) {
    lock.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}

export function isLocked(Driver: typeof Sqlite, path: string): boolean {
  if (!existsSync(path)) return false;
  const lock = new Driver(path, { timeout: 0, readonly: true });
  try {
    lock.pragma("schema_version");
    return false;
  } catch (error) {
    if (isBusy(error)) return true;
    throw error;
  } finally {
    lock.close();
  }
}

/** The same lock, on a file of the caller's. */
export async function holdLock(path: string): Promise<{ close(): unknown } | undefined> {
  createPrivately(path);
  return tryLock((await import("better-sqlite3")).default, path);
}
