import { WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import type { FileRules } from "../git/folder.js";
import { type Entry, MODE, parseDiff } from "../git/listing.js";
import { type BytePath, isWithin, onDisk, toCaller } from "../paths.js";
import { refsOf, type Store } from "../store/store.js";
import { importHistory, importObjects } from "../store/transfer.js";
import type { LeftOutFile, Snapshot } from "../types.js";
import { type Checkout, readIndex, type UserIndex } from "./checkout.js";
import { refuseConflicts } from "./conflicts.js";
import { sortUntracked, type Untracked } from "./dependencies.js";
import { storeFiltered } from "./filtered.js";
import { recordRefs } from "./run-refs.js";
import { listUntracked, projectAt } from "./untracked.js";

/**
 * Git only lists files in the user's repository. All hashing and writing happens in the store. The edits to tracked
 * files are one commit and the untracked files another, so that a branch can have the first without the second.
 */
export async function takeSnapshot(
  store: Store,
  { checkout, rules, runId }: { checkout: Checkout; rules: FileRules; runId: string },
): Promise<Snapshot> {
  const refs = refsOf(runId);
  const { root, git } = checkout;
  const [head, index, untracked] = await Promise.all([
    git.text(["rev-parse", "--verify", "--quiet", "HEAD^{commit}"], { accept: [1] }),
    readIndex(checkout),
    listUntracked(checkout),
  ]);
  await refuseConflicts(checkout, index);
  const { added, leftOut, nested } = chooseUntracked(checkout, index, untracked);
  const userHead = head || null;
  if (userHead) await importHistory(store, checkout, userHead);

  const edits = await readEdits(store, checkout, index);
  const stored = (paths: BytePath[]): ReturnType<typeof storeFiltered> =>
    storeFiltered(store, { checkout: root, rules, git, root, paths, before: index.files });
  const [edited, news] = [await stored(edits.read), await stored(added)];
  const [trackedTree, tree] = await store.withScratch(async (gitDir) => {
    const view = store.view({ gitDir, workTree: root, rules });
    const base = await store.buildTree({ entries: [...edits.entries, ...edited.entries], read: edited.read }, view);
    return [base, added.length > 0 ? await store.buildTree({ base, ...news }, view) : base] as const;
  });
  const headTree = userHead && (await store.treeOf(userHead));
  const snapshot = {
    userHead,
    refs: await recordRefs(store, { checkout, head: userHead, runId }),
    ...(leftOut.length > 0 && { leftOut }),
    ...repositoriesOf(checkout, [...index.submodules, ...nested]),
  };
  if (userHead && tree === headTree) {
    await store.keep(refs, userHead);
    return { commit: userHead, ...snapshot };
  }
  const parents = userHead ? [userHead] : [];
  const tracked =
    userHead && trackedTree === headTree
      ? userHead
      : await store.commit({ tree: trackedTree, parents, message: "Snapshot of uncommitted work" });
  const commit =
    tree === trackedTree
      ? tracked
      : await store.commit({ tree, parents: [tracked], message: "Snapshot of untracked files" });
  await store.keep(refs, commit);
  return { commit, tracked, ...snapshot };
}

function repositoriesOf({ prefix }: Checkout, paths: readonly BytePath[]): Pick<Snapshot, "repositories"> {
  return paths.length > 0 ? { repositories: paths.map((path) => toCaller(prefix, path)) } : {};
}

function chooseUntracked(
  { root, include, prefix }: Checkout,
  index: UserIndex,
  untracked: Untracked,
): { added: BytePath[]; leftOut: LeftOutFile[]; nested: BytePath[] } {
  const project = projectAt(root, index);
  const added: BytePath[] = [];
  const leftOut: LeftOutFile[] = [];
  const { files, repositories } = sortUntracked(untracked, { ...project, include });
  for (const path of files) {
    const reason = project.reasonToLeaveOut(path);
    if (reason) leftOut.push({ path: toCaller(prefix, path), reason });
    else added.push(path);
  }
  return { added, leftOut, nested: repositories };
}

/** The tracked files as they are on disk. The store gets the contents of those that equal the index. */
async function readEdits(
  store: Store,
  checkout: Checkout,
  index: UserIndex,
): Promise<{ entries: Map<BytePath, Entry>; read: BytePath[] }> {
  const { root, git, statePath } = checkout;
  const entries = new Map(index.files);
  const read: BytePath[] = [];
  const dirty = parseDiff(await git.fields(["diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all"]));
  for (const { path, after } of dirty) {
    if (statePath !== null && isWithin(statePath, path)) continue;
    const stats = after ? lstatIfPresent(onDisk(root, path)) : undefined;
    if (stats?.isFile() || stats?.isSymbolicLink()) read.push(path);
    else if (entries.get(path)?.mode !== MODE.submodule) entries.delete(path);
  }
  const blobs = [...entries.values()].filter((entry) => entry.mode !== MODE.submodule).map((entry) => entry.id);
  await importObjects(store, checkout, blobs);
  return { entries, read };
}

/** A commit of the user's repository as a run's start. The files of the checkout play no part. */
export async function takeRevision(
  store: Store,
  { checkout, revision, runId }: { checkout: Checkout; revision: string; runId: string },
): Promise<Snapshot> {
  const args = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`];
  const commit = await checkout.git.text(args, { accept: [1, 128] });
  if (commit.length !== store.idLength) {
    throw new WorkspaceError(
      "unknown_commit",
      `${checkout.root} has no commit "${revision}". Name a branch, a tag or a commit of it, or fetch that first.`,
    );
  }
  await importHistory(store, checkout, commit);
  await store.keep(refsOf(runId), commit);
  return { commit, userHead: commit, ...repositoriesOf(checkout, (await store.listing(commit)).submodules) };
}
