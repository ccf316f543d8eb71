// Folders of packs that leases share by hard link. Any of them can be made again, so a prune removes them all.

import { randomUUID } from "node:crypto";
import { copyFileSync, linkSync, mkdirSync, readdirSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { lstatIfPresent, namesIn, removeTree } from "../files.js";
import type { Store } from "./store.js";

/** Each new commit of the user's adds a pack. With this many, the history is packed as one again. */
export const MAX_PACKS = 24;

/** Has a folder for each cached commit, with packs that hold exactly the objects which that commit leads to. */
export const commitCacheOf = (store: Store): string => join(store.folder, "packs");
/** The same for sets of the user's refs. */
export const refCacheOf = (store: Store): string => join(store.folder, "ref-packs");

export const cachedFolders = (store: Store): string[] => [commitCacheOf(store), refCacheOf(store)].flatMap(newestFirst);

/** The folders of a cache, by when they were last used. */
export function newestFirst(cache: string): string[] {
  const usedMs = (folder: string): number => lstatIfPresent(folder)?.mtimeMs ?? 0;
  return namesIn(cache)
    .map((name) => join(cache, name))
    .sort((a, b) => usedMs(b) - usedMs(a));
}

export function markUsed(folder: string): void {
  const now = new Date();
  try {
    utimesSync(folder, now, now);
  } catch {
    // It is not in the cache.
  }
}

export function shareFile(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch {
    // Some file systems have no hard links.
    copyFileSync(from, to);
  }
}

/** Gives the new folder `to` the files of `from`, and returns their names. */
export function share(from: string, to: string): string[] {
  mkdirSync(to, { recursive: true });
  const names = readdirSync(from);
  for (const name of names) shareFile(join(from, name), join(to, name));
  return names;
}

/** The folder loses its name first, so that no lease finds it half empty. */
export async function removeCached(folder: string): Promise<void> {
  const aside = join(folder, "..", randomUUID());
  try {
    renameSync(folder, aside);
  } catch {
    return;
  }
  await removeTree(aside);
}
