import { readlinkSync } from "node:fs";
import { encrypts, withProgram } from "../checkout/filter-programs.js";
import { storeFiltered } from "../checkout/filtered.js";
import { WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import { type Entry, parseDiff } from "../git/listing.js";
import { removals } from "../git/staging.js";
import { ancestorsOf, type BytePath, inBrief, onDisk, toCaller } from "../paths.js";
import type { Store } from "../store/store.js";
import { withoutUnchanged } from "../store/unchanged.js";
import type { CaptureOptions, Change, Identity } from "../types.js";
import { markTime } from "./changes.js";
import { type CopiedSecret, findCopiedSecrets } from "./copied-secrets.js";
import { findNestedEdits, saveNestedEdits } from "./nested-edits.js";
import { findCommandFiles, findTaskFiles, ignoredAmong, setupStampOf, type Worktree } from "./new-files.js";
import type { Slot, SlotRecord } from "./slot.js";
import { writtenAtOnce } from "./times.js";

type Job = { slot: Slot; record: SlotRecord; identity?: Identity | null } & Omit<CaptureOptions, "runId">;

export interface Saved {
  commit: string;
  repositories: BytePath[];
  secrets: CopiedSecret[];
}

/** What keeps a change from being merged, with paths as a caller in the folder `prefix` names them. */
export function refusalsOf(saved: Saved | null, prefix: BytePath): Pick<Change, "nestedRepositories" | "secrets"> {
  const shown = (path: BytePath): string => toCaller(prefix, path);
  const { repositories = [], secrets = [] } = saved ?? {};
  return {
    ...(repositories.length > 0 && { nestedRepositories: repositories.map(shown) }),
    ...(secrets.length > 0 && {
      secrets: secrets.map(({ path, source }) => ({ path: shown(path), source: shown(source) })),
    }),
  };
}

/**
 * Commits the worktree's files on the leased commit, or returns null if they equal it. It changes no file there.
 * In the commit, the edited `repositories` and each file with one of the `secrets` are as they were in the leased commit.
 * The edits in those repositories are its second parent.
 */
export async function commitWorktree(
  store: Store,
  { slot, record, message, identity, local, onLeftOut }: Job,
): Promise<Saved | null> {
  if (!lstatIfPresent(slot.root)?.isDirectory()) {
    throw new WorkspaceError("lease_failed", `The worktree ${slot.root} was removed while in use. Run the task again.`);
  }
  return store.withScratch(async (scratch) => {
    const git = store.view({ gitDir: scratch, workTree: slot.root, rules: record.rules });
    const tracked = await store.listing(record.commit);
    const worktree: Worktree = { slot, record, tracked, git, scratch };
    if (local) await markTime(setupStampOf(slot));
    const { added, leftOut } = await (local ? findCommandFiles : findTaskFiles)(worktree);
    if (leftOut.length > 0) {
      const folders = new Set([...tracked.folders, ...added.flatMap(ancestorsOf)]);
      onLeftOut?.(inBrief(leftOut, folders).map((path) => toCaller(record.prefix, path)));
    }
    const { modified, deleted } = await findEdits(worktree, added);
    const edited = await withoutUnchanged(store, {
      view: git,
      root: slot.root,
      commit: record.commit,
      paths: modified,
    });
    const { repositories, written, removed } = await findNestedEdits(worktree, (paths) => ignoredAmong(git, paths));
    if (added.length + edited.length + deleted.length + repositories.length === 0) return null;

    const paths = [...edited, ...added];
    const { entries, read } = await storeFiltered(store, {
      ...record,
      git,
      root: slot.root,
      paths,
      before: tracked.files,
    });
    const exposed = [...read, ...(await newlyReadable(worktree, entries)), ...written];
    const secrets = local ? [] : await findCopiedSecrets(store, worktree, exposed);
    const withheld = new Set(secrets.map(({ path }) => path));
    const saved = (paths: readonly BytePath[]): BytePath[] => paths.filter((path) => !withheld.has(path));
    const stored = [...removals(deleted), ...entries.filter(([path]) => !withheld.has(path))];
    const tree = await store.buildTree({ base: record.commit, entries: stored, read: saved(read) }, git);
    if (repositories.length + secrets.length === 0 && tree === (await store.treeOf(record.commit))) return null;
    const parents = [record.commit];
    if (repositories.length > 0)
      parents.push(await saveNestedEdits(store, worktree, { written: saved(written), removed }));
    return { commit: await store.commit({ tree, parents, message, identity }), repositories, secrets };
  });
}

/** Those of the filtered files whose contents are new, and are not stored encrypted. */
async function newlyReadable({ record, tracked }: Worktree, entries: [BytePath, Entry][]): Promise<BytePath[]> {
  const paths = entries.filter(([path, { id }]) => id !== tracked.files.get(path)?.id).map(([path]) => path);
  const filters = await withProgram(record, "clean", paths);
  return paths.filter((path) => !encrypts(filters.get(path) ?? ""));
}

async function findEdits(
  { slot, record, tracked, git }: Worktree,
  added: readonly BytePath[],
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
  const seen = new Set(dirty.map(({ path }) => path));
  const mayBeEdited = writtenAtOnce(slot);
  for (const path of tracked.files.keys()) if (!seen.has(path) && mayBeEdited(path)) modified.push(path);
  if (record.rules.core.ignorecase !== "true") return { modified, deleted };

  // Where case is ignored, a file that was renamed only in case still answers to its old name.
  const names = new Set(added.map((path) => path.toLowerCase()));
  const renamed = new Set([...tracked.files.keys()].filter((path) => names.has(path.toLowerCase())));
  return { modified: modified.filter((path) => !renamed.has(path)), deleted: [...deleted, ...renamed] };
}
