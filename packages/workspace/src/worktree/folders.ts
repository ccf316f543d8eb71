import { mkdirSync } from "node:fs";
import { lstatIfPresent } from "../files.js";
import { ancestorsOf, type BytePath, onDisk, toText } from "../paths.js";

/** Like `mkdir -p`, but it fails rather than follow a link. */
export function makeFolders(root: string, path: BytePath): void {
  for (const folder of [...ancestorsOf(path), path]) {
    const stats = lstatIfPresent(onDisk(root, folder));
    if (!stats) mkdirSync(onDisk(root, folder));
    else if (!stats.isDirectory()) throw new Error(`${toText(folder)} is not a folder in this commit`);
  }
}

/**
 * A folder that is made again or renamed in an overlay is marked, and hides the ignored files below it from then on. This
 * tells such a folder from the one that was there before. Without birth times it changes with the folder's contents.
 */
export function identityOf(root: string, folder: BytePath): string {
  const stats = lstatIfPresent(onDisk(root, folder));
  return `${stats?.ino} ${stats?.birthtimeMs || stats?.ctimeMs}`;
}
