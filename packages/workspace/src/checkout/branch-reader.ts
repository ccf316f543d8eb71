// Reads a run's result in the user's repository, for when the private repository no longer has it. It writes nothing.

import { Git } from "../git/command.js";
import { parseDiff } from "../git/listing.js";
import { toBytes } from "../paths.js";
import { toFileChange } from "../store/commits.js";
import { type ChangeReader, patchIn } from "../store/reader.js";
import type { FileChange, Range, Snapshot } from "../types.js";
import { publishedCommits, repositoryAt } from "./repository.js";

export interface PublishedResult {
  runId: string;
  /** The run's folder below the top of the checkout. */
  folder: string;
  snapshot: Snapshot;
  head: string;
  /** The change as the run measured it. */
  files: readonly FileChange[];
}

function readerIn(git: Git, folder: string): ChangeReader {
  const prefix = toBytes(folder);
  return {
    async measure({ from, to }) {
      const fields = await git.fields(["diff-tree", "-r", "--no-renames", "-z", "--raw", "--numstat", from, to]);
      return parseDiff(fields).map((difference) => toFileChange(difference, prefix));
    },
    patch: (range, options) => patchIn(git, range, { ...options, prefix }),
  };
}

/**
 * The commits in the checkout at `root` that hold the run's change, and a reader for them. Undefined if there are none.
 * Commits that people added to the branch are never taken for the run's.
 */
export async function findPublished(
  root: string,
  { runId, folder, snapshot, head, files }: PublishedResult,
): Promise<{ changes: ChangeReader; range: Range } | undefined> {
  const repository = repositoryAt(root);
  if (!repository) return undefined;
  const git = new Git(repository.root);
  const changes = readerIn(git, folder);
  const blobs = new Map(files.map(({ path, blob }) => [path, blob]));
  // The branch of a run that had untracked files holds copies of its commits, without those files.
  const base = snapshot.tracked ?? snapshot.userHead ?? snapshot.commit;
  const copies = [...publishedCommits(repository, runId).slice(-1), `refs/heads/espalier/${runId}`];
  for (const range of [{ from: snapshot.commit, to: head }, ...copies.map((to) => ({ from: base, to }))]) {
    const args = ["rev-parse", `${range.from}^{commit}`, `${range.to}^{commit}`];
    if ((await git.run(args, { accept: [128] })).code !== 0) continue;
    const found = await changes.measure(range);
    const has = new Map(found.map(({ path, blob }) => [path, blob]));
    // An untracked file that the run deleted was never on the branch.
    const lacksNone = files.every(({ path, status }) => has.has(path) || status === "deleted");
    if (lacksNone && found.every(({ path, blob }) => blobs.get(path) === blob)) return { changes, range };
  }
  return undefined;
}
