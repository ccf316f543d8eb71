// Opens the journal's file, and says what is wrong with one that cannot be used.

import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { EspalierError, messageOf } from "../../errors.js";
import { formatOf, migrate } from "./migrations.js";
import { isBusy } from "./owner-lock.js";
import { createPrivately, makeJournalPrivate } from "./private.js";

const busyTimeoutMs = 30_000;

function fixFor(cause: unknown): string {
  if (isBusy(cause)) return "Another process keeps it locked. If that one is suspended, continue it or kill it.";
  if (cause instanceof SyntaxError || /^SQLITE_(NOTADB|CORRUPT|ERROR|IOERR_SHORT_READ)/.test(Object(cause).code))
    return "It is damaged. Restore it, or move it away to start a new one. The branches of past runs stay in your repository.";
  return "Check that its disk has room and that you can write there, or set ESPALIER_HOME to another folder.";
}

export function unusable(path: string, cause: unknown): EspalierError {
  if (cause instanceof EspalierError) return cause;
  const message = `Cannot use the journal ${path}: ${messageOf(cause)}. ${fixFor(cause)}`;
  return new EspalierError("journal_unusable", message, { cause });
}

export const damagedEvent = (path: string, { runId, seq }: { runId: string; seq: number }): EspalierError =>
  new EspalierError(
    "journal_unusable",
    `Event ${seq} of run ${runId} is damaged or missing in the journal ${path}. Restore that file, or start a new run. Other runs can still be used.`,
  );

/** SQLite does not wait for the lock that the switch to WAL needs, which matters when processes open a new file. */
async function enterWal(db: Sqlite.Database): Promise<void> {
  for (const deadline = Date.now() + busyTimeoutMs; ; await sleep(5 + Math.random() * 20)) {
    try {
      // A file that is refused is left as it was.
      formatOf(db);
      db.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
    }
  }
}

async function loadDriver(): Promise<typeof Sqlite> {
  try {
    const { default: Driver } = await import("better-sqlite3");
    new Driver(":memory:").close();
    return Driver;
  } catch (cause) {
    const fix = 'Run "npm install better-sqlite3@12", or "npm rebuild better-sqlite3" after changing Node versions.';
    throw new EspalierError("journal_unusable", `Cannot load the SQLite driver. ${fix}\n${messageOf(cause)}`, {
      cause,
    });
  }
}

export async function openFile(path: string): Promise<{ Driver: typeof Sqlite; db: Sqlite.Database }> {
  const Driver = await loadDriver();
  let db: Sqlite.Database | undefined;
  try {
    if (path !== ":memory:") createPrivately(path);
    db = new Driver(path, { timeout: busyTimeoutMs });
    await enterWal(db);
    makeJournalPrivate(path);
    db.pragma("synchronous = FULL");
    // In KiB. Events are appended and read in order, so the driver's 16 MB would hold pages that nobody asks for again.
    db.pragma("cache_size = -1024");
    migrate(db);
    return { Driver, db };
  } catch (error) {
    db?.close();
    throw unusable(path, error);
  }
}
