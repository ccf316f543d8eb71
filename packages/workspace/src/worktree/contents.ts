import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { entriesAt, smudge } from "../checkout/filter-programs.js";
import { type FilteredFiles, filteredFilesOf } from "../checkout/filtered.js";
import type { FileRules } from "../git/folder.js";
import { onDisk } from "../paths.js";
import { LARGEST_POINTER_BYTES, lfsFolderOf, objectPath, replacePointer } from "../store/lfs.js";
import { shareFile } from "../store/pack-cache.js";
import type { Store } from "../store/store.js";
import { lfsObjectsOf } from "./agent-repository.js";
import type { Slot } from "./slot.js";

/** Replaces the blobs that git has just written in the worktree with the contents that they stand for. */
export async function provideContents(
  slot: Slot,
  order: { store: Store; checkout: Checkout; rules: FileRules; commit: string },
): Promise<FilteredFiles> {
  const { store, checkout, commit } = order;
  const found = await filteredFilesOf(store, order);
  for (const [path, pointer] of found.lfs) {
    const file = onDisk(slot.root, path);
    // Git has left the pointer there, or the content from the last lease. A small file could be either.
    if (statSync(file).size !== pointer.size || pointer.size <= LARGEST_POINTER_BYTES)
      replacePointer(store, file, pointer);
    const shared = objectPath(lfsObjectsOf(slot), pointer);
    mkdirSync(dirname(shared), { recursive: true });
    if (!existsSync(shared)) shareFile(objectPath(lfsFolderOf(store), pointer), shared);
  }
  const files = entriesAt((await store.listing(commit)).files, found.smudged);
  await smudge(store, { checkout: checkout.root, files, into: slot.root });
  return found;
}
