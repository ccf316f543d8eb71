// Sorts what is in a worktree and not in its commit: which files are saved, and which are left out on purpose.

import { readFileSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { isDependencyFolder, isInPackageFolder } from "../checkout/dependencies.js";
import { projectAt } from "../checkout/untracked.js";
import { lstatIfPresent } from "../files.js";
import { asFields, type Git } from "../git/command.js";
import { type Listing, tracks } from "../git/listing.js";
import {
  ancestorsOf,
  type BytePath,
  isUnderAny,
  MOST_NAMED,
  nameOf,
  onDisk,
  parentOf,
  raw,
  toBytes,
} from "../paths.js";
import { changedSince } from "./changes.js";
import { installsIn, isInstallRecord, isToolPath } from "./installs.js";
import { isLitter, isPlaceholderPath } from "./placeholders.js";
import type { Slot, SlotRecord } from "./slot.js";
import { stagedByAgent } from "./staged.js";
import { walk } from "./walk.js";

export interface Worktree {
  slot: Slot;
  record: SlotRecord;
  tracked: Listing;
  /** Ours, on the worktree's files. */
  git: Git;
  /** A folder of our own, which lasts as long as `git` does. */
  scratch: string;
}

export interface NewFiles {
  added: BytePath[];
  /** Of a folder that is left out whole, only as many files as it takes to name it. */
  leftOut: BytePath[];
}

/** Its time is that of the last local capture. What was in the worktree by then is not the task's work. */
export const setupStampOf = (slot: Slot): string => join(slot.folder, "setup-stamp");

/** The new files that a command left, apart from ignored files and dependencies. */
export async function findCommandFiles(worktree: Worktree): Promise<NewFiles> {
  const project = projectAt(worktree.slot.root, worktree.tracked);
  const { files } = await explore(worktree, [], (path) => isDependencyFolder(path, project));
  return { added: files, leftOut: [] };
}

/** The new files of a task: those that git does not ignore, and those that the task added to git in spite of a rule. */
export async function findTaskFiles(worktree: Worktree): Promise<NewFiles> {
  const { slot, tracked } = worktree;
  const leasedAt = statSync(slot.copyStamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const setUpAt = statSync(setupStampOf(slot), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const isFresh = (path: BytePath): boolean => (statsOf(slot, path)?.ctimeMs ?? 0) > Math.max(leasedAt, setUpAt);
  // A file that was moved with its folder keeps its time, so time decides only where a setup command has run.
  const isOwn = (path: BytePath): boolean => setUpAt <= leasedAt || isFresh(path);
  const isInstalled = installsIn(slot.root, isFresh);
  const project = projectAt(slot.root, tracked);
  const isDependency = (path: BytePath): boolean => {
    const parts = [...ancestorsOf(path), path];
    if (!isInPackageFolder(path)) return parts.some((part) => isDependencyFolder(part, project));
    const isFolder = statsOf(slot, path)?.isDirectory();
    const isByHand = /(^|\/)node_modules\//.test(isFolder ? `${path}/` : path) && (isFolder || isOwn(path));
    return !isByHand || isToolPath(path) || isInstalled(path);
  };

  const copies = await changesInCopies(worktree);
  const { files, passed } = await explore(worktree, copies.created, isDependency);
  const forced = await findForced(worktree, new Set([...passed, ...copies.edited]));
  const saved = new Set(forced);
  const isWork = (path: BytePath): boolean =>
    !saved.has(path) && !isToolPath(path) && !isLitter(path) && !isPlaceholder(worktree, path) && isOwn(path);
  const leftOut: BytePath[] = [];
  for (const path of [...passed, ...copies.edited]) leftOut.push(...(await someFilesIn(slot, path, isWork)));
  return { added: [...files, ...forced], leftOut };
}

/**
 * Goes down one level of new folders at a time, so that it never enters an ignored one. `passed` holds the files and
 * folders that are ignored, included or dependencies. Of the copies from the checkout it sees only `created`.
 */
async function explore(
  worktree: Worktree,
  created: readonly BytePath[],
  isDependency: (path: BytePath) => boolean,
): Promise<{ files: BytePath[]; passed: BytePath[] }> {
  const { slot, record, tracked, git } = worktree;
  const copies = new Set([...record.mirrors.map(({ path }) => path), ...tracked.submodules]);
  const aboveCopies = new Set([...copies].flatMap(ancestorsOf));
  const included = includedPaths(worktree);
  const files: BytePath[] = [];
  const passed: BytePath[] = [];
  const found = new Map(created.map((path) => [path, statsOf(slot, path)?.isDirectory() ?? false]));
  for (let start = [""]; start.length > 0; found.clear()) {
    await walk(slot.root, start, (path, kind) => {
      if (kind === "folder" ? tracked.folders.has(path) || aboveCopies.has(path) : tracked.files.has(path)) return true;
      if (kind !== "other" && !isGitFolder(path) && !copies.has(path)) found.set(path, kind === "folder");
      return false;
    });
    const ignored = new Set(await ignoredAmong(git, [...found.keys()]));
    start = [];
    for (const [path, isFolder] of found) {
      if (ignored.has(path) || isUnderAny(included, path) || isDependency(path)) passed.push(path);
      else (isFolder ? start : files).push(path);
    }
  }
  return { files: files.filter((path) => !isPlaceholder(worktree, path)), passed };
}

/** In the copies of dependency folders and included paths: the outermost new paths, and the files that now differ. */
async function changesInCopies({ slot, record }: Worktree): Promise<{ created: BytePath[]; edited: BytePath[] }> {
  const top = `${toBytes(slot.root)}/`;
  const copies = record.mirrors.filter(({ kind, path }) => kind !== "repository" && isReachable(slot, path));
  const sources = new Map(copies.map(({ path, source }) => [path, source]));
  const touched = await changedSince(slot.copyStamp, { roots: copies.map(({ path }) => top + path) });
  const created = new Set<BytePath>();
  const edited: BytePath[] = [];
  for (const path of (touched ?? []).map((absolute) => absolute.slice(top.length)).sort()) {
    const copy = ancestorsOf(path).find((folder) => sources.has(folder)) ?? path;
    if (path.split("/").some(isGitFolder) || isUnderAny(created, path)) continue;
    const source = raw(`${sources.get(copy)}${path.slice(copy.length)}`);
    const [now, before] = [statsOf(slot, path), lstatIfPresent(source)];
    if (!before && (now?.isDirectory() || isFile(now))) created.add(path);
    if (!before?.isFile() || !now?.isFile()) continue;
    if (now.size !== before.size || !readFileSync(onDisk(slot.root, path)).equals(readFileSync(source)))
      edited.push(path);
  }
  return { created: [...created], edited };
}

/** The files at or below `passed` that the task added to its own repository. */
async function findForced(worktree: Worktree, passed: ReadonlySet<BytePath>): Promise<BytePath[]> {
  const { slot, tracked, git, scratch } = worktree;
  if (passed.size === 0) return [];
  const staged = (await stagedByAgent(git, { root: slot.root, scratch })).filter((path) => !tracked.files.has(path));
  // Whoever adds a package manager's own record has added a whole folder, and chosen none of the files in it.
  const installs = staged.filter(isInstallRecord).map(parentOf);
  const neverSaved = new Set([...includedPaths(worktree), ...installs]);
  return staged.filter(
    (path) =>
      isUnderAny(passed, path) &&
      !isUnderAny(neverSaved, path) &&
      isReachable(slot, path) &&
      isFile(statsOf(slot, path)) &&
      !isPlaceholder(worktree, path),
  );
}

/** The files at or below `path` that pass the test, up to one more than a list names. */
async function someFilesIn(slot: Slot, path: BytePath, test: (path: BytePath) => boolean): Promise<BytePath[]> {
  if (!statsOf(slot, path)?.isDirectory()) return [path].filter(test);
  const files: BytePath[] = [];
  await walk(slot.root, [path], (inner, kind) => {
    if (files.length > MOST_NAMED || isGitFolder(inner)) return false;
    if (kind === "file" && test(inner)) files.push(inner);
    return true;
  });
  return files;
}

export async function ignoredAmong(git: Git, paths: readonly BytePath[]): Promise<BytePath[]> {
  if (paths.length === 0) return [];
  // The `./` keeps a leading colon from being read as pathspec magic.
  const input = asFields(paths.map((path) => `./${path}`));
  const ignored = await git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, accept: [1] });
  return ignored.map((path) => path.slice(2));
}

function includedPaths({ record, tracked }: Worktree): Set<BytePath> {
  const copies = record.mirrors.map(({ path }) => path);
  const named = new Set(record.include);
  return new Set([
    ...record.include.filter((path) => !tracks(tracked, path)),
    ...copies.filter((path) => isUnderAny(named, path)),
  ]);
}

function isPlaceholder({ slot, record }: Worktree, path: BytePath): boolean {
  return isPlaceholderPath(path, record.prefix) && statsOf(slot, path)?.size === 0;
}

/** Whether something is at `path`, and the way to it leads through no link. */
function isReachable(slot: Slot, path: BytePath): boolean {
  return ancestorsOf(path).every((folder) => statsOf(slot, folder)?.isDirectory()) && statsOf(slot, path) !== undefined;
}

/** Undefined also for a path in a folder that the task has locked. */
function statsOf(slot: Slot, path: BytePath): Stats | undefined {
  try {
    return lstatIfPresent(onDisk(slot.root, path));
  } catch {
    return undefined;
  }
}

const isFile = (stats: Stats | undefined): boolean => stats !== undefined && (stats.isFile() || stats.isSymbolicLink());
const isGitFolder = (path: BytePath): boolean => nameOf(path).toLowerCase() === ".git";
