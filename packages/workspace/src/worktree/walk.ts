import { accessSync, chmodSync, constants, readdirSync } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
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
    const place = raw(`${top}/${folder}`);
    try {
      accessSync(place, constants.R_OK | constants.W_OK | constants.X_OK);
    } catch {
      chmodSync(place, 0o755);
    }
    for (const entry of readdirSync(place, { withFileTypes: true, encoding: "latin1" })) {
      const path = childOf(folder, entry.name);
      const kind = entry.isDirectory() ? "folder" : entry.isFile() || entry.isSymbolicLink() ? "file" : "other";
      if (visit(path, kind) && kind === "folder") pending.push(path);
    }
    if (count % FOLDERS_PER_TURN === 0) await yieldTurn();
  }
}
