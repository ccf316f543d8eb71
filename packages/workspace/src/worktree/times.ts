// Build tools compare the times of sources and outputs. A file that is as in the checkout gets the checkout's time, so
// that nothing is built again for it, and any other gets the present time, so that all that rests on it is.

import { utimesSync } from "node:fs";
import type { Sources } from "../environment/sources.js";
import type { SourceChanges } from "../environment/stale.js";
import { lstatIfPresent } from "../files.js";
import type { Listing } from "../git/listing.js";
import { type BytePath, onDisk } from "../paths.js";
import { inSeconds } from "./mirror.js";
import type { Slot } from "./slot.js";

/** A build folder that is not part of the environment may be built again from the user's newer edits to these. */
const COMPILED = /\.(c|cc|cpp|cxx|h|hh|hpp|rs|java|kt|scala|swift|zig|exs?)$/;
/** What was compiled from these in the checkout may hold its path, and read its files, so another path compiles them again. */
const MAY_EMBED_PATHS = /\.(rs|c|cc|cpp|cxx|m|mm|f|f90|cu|swift|zig|exs?)$/;
/** These may list their sources by a pattern, which is only expanded again when they have changed. */
const BUILD_SETTINGS = /(^|\/)(CMakeLists\.txt|meson\.build)$/;

/** Sets the modification times of the tracked files at `root`. False if all had the right time already. */
export function setSourceTimes(
  root: string,
  options: { checkout: string; tracked: Listing; sources: Sources; changes: SourceChanges; isRelocated: boolean },
): boolean {
  const { checkout, tracked, sources, changes, isRelocated } = options;
  const changed = new Set(changes.changed);
  const hasOtherFiles = changes.changed.some((path) => !sources.has(path) || !tracked.files.has(path));
  const now = Date.now() + 1;
  const timeOf = (path: BytePath): number => {
    const kept = sources.get(path)?.modifiedMs;
    if (!kept || changed.has(path) || (hasOtherFiles && BUILD_SETTINGS.test(path))) return now;
    if (isRelocated && MAY_EMBED_PATHS.test(path)) return now;
    return COMPILED.test(path) && lstatIfPresent(onDisk(checkout, path))?.mtimeMs !== kept ? now : kept;
  };
  let anySet = false;
  for (const path of tracked.files.keys()) {
    const [file, time] = [onDisk(root, path), timeOf(path)];
    const stats = lstatIfPresent(file);
    if (!stats?.isFile() || Math.abs(stats.mtimeMs - time) < 0.002) continue;
    utimesSync(file, inSeconds(time), inSeconds(time));
    anySet = true;
  }
  return anySet;
}

/**
 * Makes a test for a file that was written just after the worktree was handed out. Git compares status times in whole
 * seconds, so it misses such an edit if the size and the modification time are kept.
 */
export function writtenAtOnce({ root, copyStamp }: Slot): (path: BytePath) => boolean {
  const handedOutMs = lstatIfPresent(copyStamp)?.mtimeMs ?? 0;
  return (path) => {
    const stats = lstatIfPresent(onDisk(root, path));
    return stats?.isFile() === true && stats.ctimeMs > handedOutMs && stats.ctimeMs < handedOutMs + 1000;
  };
}
