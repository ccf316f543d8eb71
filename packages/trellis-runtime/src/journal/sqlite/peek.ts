import { createRequire } from "node:module";
import type Sqlite from "better-sqlite3";

/** The folder in which a journal's first run began. Undefined if it has no run, or cannot be read. */
export function peekRunFolder(path: string): string | undefined {
  let db: Sqlite.Database | undefined;
  try {
    const Driver: typeof Sqlite = createRequire(import.meta.url)("better-sqlite3");
    db = new Driver(path, { fileMustExist: true });
    const query = "SELECT body ->> 'cwd' FROM events WHERE seq = 1 ORDER BY run LIMIT 1";
    return db.prepare<[], string>(query).pluck().get();
  } catch {
    return undefined;
  } finally {
    db?.close();
  }
}
