// The checkout's own files as they were when its ignored files were fixed. Build tools judge their outputs by these times.

import type { Checkout } from "../checkout/checkout.js";
import { lstatIfPresent } from "../files.js";
import { type Listing, parseDiff } from "../git/listing.js";
import { type BytePath, onDisk } from "../paths.js";
import type { SourceChanges } from "./stale.js";

/** `id` is that of the content, and null where the content is not known. */
export type Sources = Map<BytePath, { id: string | null; modifiedMs: number }>;

/** A snapshot of the checkout, and the time just before it was taken. */
export interface KnownFiles {
  listing: Listing;
  sinceMs: number;
}

/** Without a snapshot, git's index tells the content of the files that have no uncommitted edits. */
export async function readSources(checkout: Checkout, index: Listing, snapshot?: KnownFiles): Promise<Sources> {
  const args = ["diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all"];
  const dirty = new Set(snapshot ? [] : parseDiff(await checkout.git.fields(args)).map(({ path }) => path));
  const { listing = index, sinceMs = Number.POSITIVE_INFINITY } = snapshot ?? {};
  const sources: Sources = new Map();
  for (const [path, { id }] of listing.files) {
    const stats = lstatIfPresent(onDisk(checkout.root, path));
    const isKnown = !dirty.has(path) && !(stats?.isFile() && stats.ctimeMs > sinceMs);
    sources.set(path, { id: isKnown ? id : null, modifiedMs: stats?.mtimeMs ?? 0 });
  }
  return sources;
}

export function changesFrom(sources: Sources, { files }: Listing): SourceChanges {
  const deleted = [...sources.keys()].filter((path) => !files.has(path));
  const written = [...files].filter(([path, { id }]) => sources.get(path)?.id !== id).map(([path]) => path);
  return { changed: [...written, ...deleted], deleted };
}
