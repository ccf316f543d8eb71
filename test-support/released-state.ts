import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import Sqlite from "better-sqlite3";

/**
 * Makes a repository and its state folder as version 0.1 left them, with no id anywhere. With `byPath` the folder is
 * named after the checkout that holds `cwd`. It gives the folder.
 */
export function asReleased(cwd, stateDir, { byPath = false } = {}) {
  const git = (...args) => execFileSync("git", args, { cwd, encoding: "utf8" }).trim();
  git("config", "--remove-section", "espalier");
  for (const name of ["repository.json", "locations"]) rmSync(join(stateDir, name), { recursive: true, force: true });
  const db = new Sqlite(join(stateDir, "journal.db")).function("crc32", (text) => crc32(text));
  db.exec("UPDATE events SET body = json_remove(body, '$.checkout') WHERE seq = 1");
  db.exec("UPDATE events SET sum = crc32(body)").close();
  if (!byPath) return stateDir;
  const root = git("rev-parse", "--show-toplevel");
  const hash = createHash("sha256").update(root).digest("hex").slice(0, 10);
  const released = join(dirname(stateDir), `${basename(root)}-${hash}`);
  renameSync(stateDir, released);
  return released;
}
