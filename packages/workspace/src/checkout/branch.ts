// A run works on a snapshot that holds the user's untracked files. Its branch gets the same commits without them.

import { asLines } from "../git/command.js";
import { type Entry, listingOf } from "../git/listing.js";
import { removals } from "../git/staging.js";
import { type BytePath, inBrief } from "../paths.js";
import type { Store } from "../store/store.js";
import type { Snapshot } from "../types.js";

/**
 * The commit that the branch of `head` builds on, and the untracked files that the snapshot adds to it. A snapshot of
 * version 0.1 does not say which files were untracked, so every file that its parent lacks counts as one.
 */
async function splitSnapshot(store: Store, snapshot: Snapshot): Promise<{ base: string; untracked: BytePath[] }> {
  const { commit, userHead, tracked } = snapshot;
  const parent = tracked ?? userHead ?? commit;
  if (parent === commit) return { base: commit, untracked: [] };
  const differences = await store.diff({ from: parent, to: commit });
  const untracked = differences.filter(({ before }) => !before).map(({ path }) => path);
  if (tracked || untracked.length === differences.length) return { base: parent, untracked };
  const tree = await store.buildTree({ base: commit, entries: removals(untracked) });
  return { base: await copyCommit(store, commit, { tree, parents: [parent] }), untracked };
}

/** Those of the untracked files that `head` has no new version of. */
async function notChanged(store: Store, untracked: BytePath[], from: string, head: string): Promise<Set<BytePath>> {
  const paths = new Set(untracked);
  for (const { path, after } of await store.diff({ from, to: head })) if (after) paths.delete(path);
  return paths;
}

/**
 * The commit for the branch of a run that went from `snapshot` to `head`. Its history holds no untracked file that the
 * run left as it was. It is `head` itself if there were no untracked files, and asking again gives the same commit.
 */
export async function branchCommit(store: Store, snapshot: Snapshot, head: string): Promise<string> {
  const { base, untracked } = await splitSnapshot(store, snapshot);
  if (untracked.length === 0) return head;
  const dropped = await notChanged(store, untracked, snapshot.commit, head);
  const copies = new Map([[snapshot.commit, base]]);
  const history = await store.git.lines(["rev-list", "--topo-order", "--reverse", "--parents", "--stdin"], {
    input: asLines([head, `^${snapshot.commit}`]),
  });
  for (const [commit = "", ...parents] of history.map((line) => line.split(" "))) {
    if (!parents.some((parent) => copies.has(parent))) continue;
    const entries = (await store.diff({ from: snapshot.commit, to: commit }))
      .filter(({ path }) => !dropped.has(path))
      .map(({ path, after }): [BytePath, Entry | null] => [path, after]);
    const tree = await store.buildTree({ base, entries });
    copies.set(commit, await copyCommit(store, commit, { tree, parents: parents.map((id) => copies.get(id) ?? id) }));
  }
  return copies.get(head) ?? head;
}

/** A commit with the message, the author and the dates of `original`. */
async function copyCommit(
  { git }: Store,
  original: string,
  { tree, parents }: { tree: string; parents: string[] },
): Promise<string> {
  const text = (await git.run(["cat-file", "commit", original])).bytes.toString("latin1");
  const header = asLines([`tree ${tree}`, ...parents.map((id) => `parent ${id}`)]);
  const input = header + text.slice(text.indexOf("\nauthor ") + 1);
  return git.text(["hash-object", "-t", "commit", "-w", "--stdin"], { input });
}

/** The tracked files whose uncommitted edits begin the branch, and the untracked files that `head` has and it lacks. */
export async function findUncommitted(
  store: Store,
  snapshot: Snapshot,
  head: string,
): Promise<{ edited: BytePath[]; untracked: BytePath[] }> {
  const { commit, userHead } = snapshot;
  if (commit === userHead) return { edited: [], untracked: [] };
  const { base, untracked } = await splitSnapshot(store, snapshot);
  const edited = userHead
    ? (await store.diff({ from: userHead, to: base })).map(({ path }) => path)
    : [...(await store.listing(base)).files.keys()];
  const dropped = await notChanged(store, untracked, commit, head);
  const files = [...(await store.listing(head)).files];
  const { folders } = listingOf(new Map(files.filter(([path]) => !dropped.has(path))));
  const lacking = files.map(([path]) => path).filter((path) => dropped.has(path));
  return { edited, untracked: inBrief(lacking, folders) };
}
