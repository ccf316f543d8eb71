// Which state folders are a project's. A folder is named after the path where it was first needed, and never moves, so
// no crash and no live run can be caught by a move. The first run claims it for the repository's id. Until then, and
// where there can be no id, what the folder holds must fit the repository.

import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import {
  checkoutsOf,
  createdAt,
  fitsRepository,
  identify,
  type Repository,
  repositoryAt,
  stateRoot,
  wasPublishedIn,
} from "@espalier/workspace";
import { peekRunFolder } from "../journal/sqlite/peek.js";
import { locksOf } from "../journal/sqlite/private.js";
import {
  allStateDirs,
  type Claim,
  claimedBy,
  claimOn,
  claimPath,
  journalPath,
  memoryPath,
  projectRoot,
  readNote,
  writeNote,
} from "../state-dir.js";

function nameFor(root: string): string {
  const name = basename(root)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40);
  return `${name}-${createHash("sha256").update(root).digest("hex").slice(0, 10)}`;
}

/** Projects that come to the same path later get a number after the name. */
const isNamedAfter = (stateDir: string, root: string): boolean => basename(stateDir).startsWith(nameFor(root));

function unusedFolder(root: string): string {
  for (let number = 1; ; number++) {
    const dir = join(stateRoot(), number === 1 ? nameFor(root) : `${nameFor(root)}-${number}`);
    if (!existsSync(dir)) return dir;
  }
}

/** The folder at or above `cwd` that a state folder is named after. Neither has to exist. */
export function namesakeOf(stateDir: string, cwd: string): string | undefined {
  for (let dir = cwd; ; dir = dirname(dir)) {
    if (isNamedAfter(stateDir, dir)) return dir;
    if (dir === dirname(dir)) return undefined;
  }
}

/** Whether an unclaimed state folder that is named after `root` was made for what is there now. */
function fits(stateDir: string, root: string): boolean {
  const repository = repositoryAt(root);
  if (!repository) return existsSync(root) && !existsSync(join(stateDir, "checkouts"));
  const byCommits = fitsRepository(repository, { stateDir });
  if (byCommits !== undefined) return byCommits;
  // The runs may be older than the project's "git init", but not than its folder.
  const times = [locksOf(journalPath(stateDir)), memoryPath(stateDir)].flatMap(
    (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? [],
  );
  return times.length === 0 || Math.min(createdAt(repository), statSync(root).birthtimeMs) <= Math.max(...times);
}

/** Whether an unclaimed state folder is from a path that the repository has left. A copy has left none. */
function wasLeftBehind(stateDir: string, repository: Repository): boolean {
  if (!wasPublishedIn(repository, { stateDir })) return false;
  const cwd = peekRunFolder(journalPath(stateDir));
  const root = cwd && namesakeOf(stateDir, cwd);
  return Boolean(root && !fits(stateDir, root));
}

/** In the order of their claims, present or to come. */
function foldersOf(root: string): string[] {
  const repository = repositoryAt(root);
  const checkouts = repository ? checkoutsOf(repository) : [root];
  const unclaimed = allStateDirs().filter((dir) => !claimOn(dir));
  const found = new Set([
    ...(repository?.id ? claimedBy(repository.id) : []),
    ...(repository ? unclaimed.filter((dir) => wasLeftBehind(dir, repository)) : []),
    ...checkouts.flatMap((top) => unclaimed.filter((dir) => isNamedAfter(dir, top) && fits(dir, top))),
  ]);
  if (found.size > 0) return [...found];
  const first = checkouts[0] ?? root;
  const unused = unusedFolder(first);
  // Another process may have made or claimed the project's folder since the listing.
  const isMine = (dir: string): boolean => {
    const claim = claimOn(dir);
    return claim ? claim.repository === repositoryAt(root)?.id : !unclaimed.includes(dir) && fits(dir, first);
  };
  return [allStateDirs().find((dir) => isNamedAfter(dir, first) && isMine(dir)) ?? unused];
}

/**
 * The state folders of the project at `cwd`. New runs go to the first, which may not exist yet. There are others only
 * where linked worktrees had folders of their own in version 0.1. It writes nothing.
 */
export function stateDirsFor(cwd: string): [string, ...string[]] {
  if (process.env.ESPALIER_HOME) return [resolve(process.env.ESPALIER_HOME)];
  const root = projectRoot(cwd);
  const folders = foldersOf(root);
  const own = folders.find((dir) => isNamedAfter(dir, root)) ?? (folders[0] as string);
  return [own, ...folders.filter((dir) => dir !== own)];
}

/** Where the journal, the private repository and the worktrees of the project at `cwd` live. */
export function stateDirFor(cwd: string): string {
  return stateDirsFor(cwd)[0];
}

/**
 * Gives the repository at `cwd` an id, and claims its state folders for that id. Each step is safe to repeat. It does
 * nothing for a `stateDir` that a program has chosen for itself.
 */
export async function claimState(cwd: string, stateDir: string): Promise<void> {
  const root = projectRoot(cwd);
  const repository = repositoryAt(root);
  const folders = stateDirsFor(root);
  const id = repository && folders.includes(stateDir) && (await identify(repository));
  if (!id) return;
  const now = Date.now();
  for (const [index, dir] of (process.env.ESPALIER_HOME ? [] : foldersOf(root)).entries()) {
    if (!claimOn(dir)) writeNote(claimPath(dir), { repository: id, since: now + index } satisfies Claim);
  }
  noteLocation(root, stateDir);
}

const locationPath = (stateDir: string, id: string): string => join(stateDir, "locations", `${id}.json`);

/** The top of the checkout in which the repository with this id was last seen. */
export const lastLocation = (stateDir: string, id: string): string | undefined => readNote(locationPath(stateDir, id));

/** Records where the repository at `cwd` is now, so that its runs can be resumed from other folders after a rename. */
export function noteLocation(cwd: string, stateDir: string): void {
  const repository = repositoryAt(projectRoot(cwd));
  if (!repository?.id || !existsSync(stateDir)) return;
  const [root] = checkoutsOf(repository);
  const noted = lastLocation(stateDir, repository.id);
  // While the noted checkout is still there, any other is a copy.
  if (noted && repositoryAt(noted)?.id === repository.id) return;
  try {
    writeNote(locationPath(stateDir, repository.id), root);
  } catch {
    // A full or read-only disk must not stop a command that only reads.
  }
}
