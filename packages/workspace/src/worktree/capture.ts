import { readlinkSync } from "node:fs";
import { isDependencyFolder } from "../checkout/dependencies.js";
import { projectAt } from "../checkout/untracked.js";
import { WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import { asFields, type Git } from "../git/command.js";
import { type Listing, parseDiff, tracks } from "../git/listing.js";
import { removals } from "../git/staging.js";
import { type BytePath, isUnderAny, nameOf, onDisk } from "../paths.js";
import type { Store } from "../store/store.js";
import { withoutUnchanged } from "../store/unchanged.js";
import { findNestedEdits } from "./nested-edits.js";
import { isPlaceholderPath } from "./placeholders.js";
import type { Slot, SlotRecord } from "./slot.js";
import { walk } from "./walk.js";

/**
 * Commits the worktree's files on the leased commit, or returns null if they equal it. It changes no file.
 * In the commit, each of the edited `repositories` is a plain folder that holds only the files written there.
 */
export async function commitWorktree(
  store: Store,
  { slot, record, message }: { slot: Slot; record: SlotRecord; message: string },
): Promise<{ commit: string; repositories: BytePath[] } | null> {
  if (!lstatIfPresent(slot.root)?.isDirectory()) {
    throw new WorkspaceError("lease_failed", `The worktree ${slot.root} was removed while in use. Run the task again.`);
  }
  return store.withScratch(async (gitDir) => {
    const git = store.view({ gitDir, workTree: slot.root, rules: record.rules });
    const tracked = await store.listing(record.commit);
    const added = await findNewFiles(git, { root: slot.root, record, tracked });
    const { modified, deleted } = await findEdits(git, { slot, record, tracked, added });
    const edited = await withoutUnchanged(store, {
      view: git,
      root: slot.root,
      commit: record.commit,
      paths: modified,
    });
    const { repositories, written } = await findNestedEdits({ slot, record, tracked }, (paths) =>
      ignoredAmong(git, paths),
    );
    if (added.length + edited.length + deleted.length + repositories.length === 0) return null;
    const entries = removals([...deleted, ...repositories]);
    const tree = await store.buildTree({ base: record.commit, entries, read: [...edited, ...added, ...written] }, git);
    if (repositories.length === 0 && tree === (await store.treeOf(record.commit))) return null;
    return { commit: await store.commit({ tree, parents: [record.commit], message }), repositories };
  });
}

async function findEdits(
  git: Git,
  { slot, record, tracked, added }: { slot: Slot; record: SlotRecord; tracked: Listing; added: BytePath[] },
): Promise<{ modified: BytePath[]; deleted: BytePath[] }> {
  const args = ["diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all"];
  const dirty = parseDiff(await git.fields(args, { env: { GIT_INDEX_FILE: `${slot.gitDir}/index` } }));
  const relocated = new Map(record.links);
  const modified: BytePath[] = [];
  const deleted: BytePath[] = [];
  for (const { path, after } of dirty) {
    if (tracked.submodules.includes(path)) continue;
    const file = onDisk(slot.root, path);
    const stats = after ? lstatIfPresent(file) : undefined;
    if (stats?.isSymbolicLink() && relocated.get(path) === readlinkSync(file, "latin1")) continue;
    (stats?.isFile() || stats?.isSymbolicLink() ? modified : deleted).push(path);
  }
  if (record.rules.core.ignorecase !== "true") return { modified, deleted };

  // Where case is ignored, a file that was renamed only in case still answers to its old name.
  const names = new Set(added.map((path) => path.toLowerCase()));
  const renamed = new Set([...tracked.files.keys()].filter((path) => names.has(path.toLowerCase())));
  return { modified: modified.filter((path) => !renamed.has(path)), deleted: [...deleted, ...renamed] };
}

/** Goes down one level of new folders at a time, so that it never enters an ignored one. */
async function findNewFiles(
  git: Git,
  { root, record, tracked }: { root: string; record: SlotRecord; tracked: Listing },
): Promise<BytePath[]> {
  const project = projectAt(root, tracked);
  const neverSaved = new Set([
    ...record.mirrors.map(({ path }) => path),
    ...record.include.filter((path) => !tracks(tracked, path)),
    ...tracked.submodules,
  ]);
  const files: BytePath[] = [];
  for (let start = [""]; start.length > 0; ) {
    const found = new Map<BytePath, boolean>();
    await walk(root, start, (path, kind) => {
      if (kind === "folder" ? tracked.folders.has(path) : tracked.files.has(path)) return true;
      if (kind === "other" || nameOf(path).toLowerCase() === ".git" || isUnderAny(neverSaved, path)) return false;
      if (!isDependencyFolder(path, project)) found.set(path, kind === "folder");
      return false;
    });
    for (const path of await ignoredAmong(git, [...found.keys()])) found.delete(path);
    start = [];
    for (const [path, isFolder] of found) (isFolder ? start : files).push(path);
  }
  return files.filter(
    (path) => !isPlaceholderPath(path, record.prefix) || lstatIfPresent(onDisk(root, path))?.size !== 0,
  );
}

async function ignoredAmong(git: Git, paths: readonly BytePath[]): Promise<BytePath[]> {
  if (paths.length === 0) return [];
  // The `./` keeps a leading colon from being read as pathspec magic.
  const input = asFields(paths.map((path) => `./${path}`));
  const ignored = await git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, accept: [1] });
  return ignored.map((path) => path.slice(2));
}
