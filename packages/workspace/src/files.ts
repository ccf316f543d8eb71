import { chmodSync, lstatSync, readdirSync, type Stats } from "node:fs";
import { rm } from "node:fs/promises";
import { errnoOf } from "./errors.js";

type Path = string | Buffer;

/** Undefined when nothing is there, also when a parent is a file. */
export function lstatIfPresent(path: Path): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errnoOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Removes a file or folder, even one with read-only folders inside. It follows no symbolic link. */
export async function removeTree(path: Path): Promise<void> {
  if (!lstatIfPresent(path)) return;
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    unlockFolders(Buffer.from(path));
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

function unlockFolders(path: Buffer): void {
  if (!lstatIfPresent(path)?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path, "buffer")) unlockFolders(Buffer.concat([path, Buffer.from("/"), name]));
}
