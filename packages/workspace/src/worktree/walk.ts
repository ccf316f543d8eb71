import { accessSync, chmodSync, constants, type Dirent, readdirSync } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { errnoOf } from "../errors.js";
import { type BytePath, childOf, raw, toBytes } from "../paths.js";

export type Kind = "folder" | "file" | "other";

const FOLDERS_PER_TURN = 256;

/**
 * Visits what is in `start`, and in each folder for which `visit` returns true. A symbolic link counts as a file and
 * is never followed. Unlike git, it also shows nested `.git` folders, sockets and pipes, and it unlocks a folder
 * that its owner could not use.
 */
export async function walk(
  root: string,
  start: readonly BytePath[],
  visit: (path: BytePath, kind: Kind) => boolean,
): Promise<void> {
  const top = toBytes(root);
  const pending = [...start];
  for (let count = 1, folder = pending.pop(); folder !== undefined; count++, folder = pending.pop()) {
    for (const entry of entriesOf(raw(`${top}/${folder}`))) {
      const path = childOf(folder, entry.name);
      const kind = entry.isDirectory() ? "folder" : entry.isFile() || entry.isSymbolicLink() ? "file" : "other";
      if (visit(path, kind) && kind === "folder") pending.push(path);
    }
    if (count % FOLDERS_PER_TURN === 0) await yieldTurn();
  }
}

/** None if the folder has just been removed. */
function entriesOf(folder: Buffer): Dirent[] {
  try {
    try {
      accessSync(folder, constants.R_OK | constants.W_OK | constants.X_OK);
    } catch {
      chmodSync(folder, 0o755);
    }
    return readdirSync(folder, { withFileTypes: true, encoding: "latin1" });
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return [];
    throw error;
  }
}
