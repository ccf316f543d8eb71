// Gives a worktree the ignored files of its run's environment: as copies, or by leaving room for an overlay.

import { execFileSync } from "node:child_process";
import { closeSync, constants, linkSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { copyOf, type FixedEnvironment } from "../environment/fixed.js";
import { filesIn, isConfiguredFolder } from "../environment/ignored-files.js";
import { type SourceChanges, staleOutputs } from "../environment/stale.js";
import { lstatIfPresent, removeTree } from "../files.js";
import type { Listing } from "../git/listing.js";
import { ancestorsOf, type BytePath, isUnderAny, isWithin, onDisk, parentOf, raw } from "../paths.js";
import { makeFolders } from "./folders.js";
import type { Mirror } from "./mirror.js";
import { isLitter } from "./placeholders.js";
import type { Slot } from "./slot.js";

/** How ELF and Mach-O files begin. */
const PROGRAM = /^(\x7fELF|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe)/;

export interface IgnoredFiles {
  /** With their sources in the environment, or in the checkout for the large ones. */
  mirrors: Mirror[];
  large: Mirror[];
  /** The build outputs that the commit has made out of date. */
  stale: BytePath[];
  /** All that the worktree must not show, `stale` included. */
  hidden: BytePath[];
}

function headOf(file: BytePath): string {
  try {
    const descriptor = openSync(raw(file), constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const head = Buffer.alloc(1024);
      return head.toString("latin1", 0, readSync(descriptor, head));
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return "";
  }
}

const topOf = ({ source, path }: Mirror): BytePath => source.slice(0, -path.length - 1);
const isProgram = (file: BytePath): boolean =>
  Boolean((lstatIfPresent(raw(file))?.mode ?? 0) & 0o100) && PROGRAM.test(headOf(file));

/** The programs and shared libraries in configured build folders. They load libraries by the checkout's path. */
function linkedInPlace(mirrors: readonly Mirror[]): BytePath[] {
  return mirrors.flatMap((mirror) => {
    const top = topOf(mirror);
    const files = mirror.kind === "ignored" ? filesIn(top, mirror.path) : [];
    const folders = [...new Set(files.flatMap(ancestorsOf))];
    const configured = new Set(folders.filter((folder) => isConfiguredFolder(`${top}/${folder}`)));
    return files.filter((file) => isUnderAny(configured, file) && isProgram(`${top}/${file}`));
  });
}

function findStale(mirrors: readonly Mirror[], changes: SourceChanges): BytePath[] {
  if (changes.changed.length === 0) return [];
  const outputs = mirrors.filter(({ kind }) => kind === "ignored");
  return [...new Set(outputs.map(topOf))].flatMap((top) => {
    const here = outputs.filter((mirror) => topOf(mirror) === top);
    return staleOutputs(
      here.map(({ path }) => ({ path, files: filesIn(top, path) })),
      changes,
      {
        isConfigured: (folder) => isConfiguredFolder(`${top}/${folder}`),
        isProgram: (file) => isProgram(`${top}/${file}`),
        headOf: (file) => headOf(`${top}/${file}`),
      },
    );
  });
}

/** What a worktree of the commit `tracked` gets from the environment. */
export function ignoredFilesFor(
  environment: FixedEnvironment,
  { tracked, changes, isRelocated }: { tracked: Listing; changes: SourceChanges; isRelocated: boolean },
): IgnoredFiles {
  const copies = environment.mirrors.map((mirror) => ({
    ...mirror,
    source: copyOf(environment.folder, mirror),
    skip: [],
  }));
  const all = [...copies, ...environment.large];
  // What was built or installed in a folder goes with that folder.
  const gone = new Set(changes.deleted.flatMap(ancestorsOf).filter((folder) => !tracked.folders.has(folder)));
  const orphans = all.filter(({ kind, path }) => kind === "ignored" && isUnderAny(gone, path)).map(({ path }) => path);
  const outdated = new Set([...findStale(all, changes), ...(isRelocated ? linkedInPlace(copies) : [])]);
  const stale = [...outdated].filter((path) => !tracked.files.has(path));
  const secrets = environment.large.flatMap(({ source, path, skip }) =>
    skip.map((file) => path + file.slice(source.length)),
  );
  const emptied = [...gone].filter(
    (folder) =>
      orphans.some((path) => isWithin(folder, path)) &&
      all.every(({ path }) => !isWithin(folder, path) || orphans.includes(path)),
  );
  const hidden = new Set([...emptied, ...orphans, ...stale, ...secrets]);

  /** Where the commit holds a part of a copied folder, each other part is copied by itself. */
  const partsOf = (mirror: Mirror): Mirror[] => {
    const { path, source, kind } = mirror;
    if (kind === "repository" && tracked.submodules.includes(path)) return [mirror];
    if ([...ancestorsOf(path), path].some((at) => tracked.files.has(at))) return [];
    if (!tracked.folders.has(path)) return isUnderAny(hidden, path) ? [] : [mirror];
    if (kind === "repository" || !lstatIfPresent(raw(source))?.isDirectory()) return [];
    const names = readdirSync(raw(source), "latin1");
    return names.flatMap((name) => partsOf({ ...mirror, path: `${path}/${name}`, source: `${source}/${name}` }));
  };
  const isReachable = (path: BytePath): boolean =>
    !ancestorsOf(path).some((folder) => hidden.has(folder) || tracked.files.has(folder));
  const filesOf = (path: BytePath): BytePath[] => {
    if (tracked.files.has(path)) return [];
    if (!tracked.folders.has(path)) return [path];
    const holder = all.find((mirror) => isWithin(mirror.path, path));
    const names = holder ? readdirSync(raw(holder.source + path.slice(holder.path.length)), "latin1") : [];
    return names.flatMap((name) => filesOf(`${path}/${name}`));
  };
  return {
    mirrors: copies.flatMap(partsOf),
    large: environment.large.flatMap(partsOf),
    stale: stale.filter((path) => !isLitter(path) && !path.endsWith(".tsbuildinfo")),
    hidden: [...hidden].filter(isReachable).flatMap(filesOf),
  };
}

/** Removes copies from a worktree. */
export async function removeCopies(slot: Slot, paths: readonly BytePath[]): Promise<void> {
  for (const path of paths) await removeTree(onDisk(slot.root, path));
}

/** An overlay hides what lies below a character device with the number 0. Any user may make one, and links will do. */
export function coverInOverlay(slot: Slot, paths: readonly BytePath[]): void {
  const whiteout = join(slot.folder, "whiteout");
  if (paths.length > 0 && !lstatIfPresent(whiteout)) execFileSync("mknod", [whiteout, "c", "0", "0"]);
  for (const path of paths) {
    makeFolders(slot.root, parentOf(path));
    linkSync(whiteout, onDisk(slot.root, path));
  }
}
