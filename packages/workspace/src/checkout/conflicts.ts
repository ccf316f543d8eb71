import { existsSync } from "node:fs";
import { join } from "node:path";
import { someOf, WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import { type BytePath, onDisk, toCaller } from "../paths.js";
import type { Checkout, UserIndex } from "./checkout.js";
import { LARGEST_UNTRACKED_BYTES, readIfAllowed } from "./left-out.js";

/** What git keeps in its folder while a command waits for conflicts to be resolved. The first that exists counts. */
const UNFINISHED = [
  ["rebase-merge", "rebase"],
  ["rebase-apply/applying", "am"],
  ["rebase-apply", "rebase"],
  ["MERGE_HEAD", "merge"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["REVERT_HEAD", "revert"],
] as const;

/** Refuses a checkout with conflicts that are not resolved, since their markers would become part of the run's branch. */
export async function refuseConflicts(checkout: Checkout, index: UserIndex): Promise<void> {
  const gitDir = await checkout.git.text(["rev-parse", "--absolute-git-dir"]);
  const [, command] = UNFINISHED.find(([name]) => existsSync(join(gitDir, name))) ?? [];
  const conflicted = index.unmerged.size > 0 || !command ? [...index.unmerged] : await stagedWithMarkers(checkout);
  if (conflicted.length === 0) return;
  const paths = conflicted.map((path) => toCaller(checkout.prefix, path));
  const where = command ? `is in the middle of "git ${command}", with conflicts` : "has conflicts";
  const finish = command ? `, then run "git ${command} --continue". To give up instead: git ${command} --abort` : ".";
  throw new WorkspaceError(
    "unresolved_conflict",
    `Your checkout ${where} in ${someOf(paths)}. Resolve them and "git add" each file${finish}`,
    { paths },
  );
}

/** `git add` tells git that a conflict is resolved, whether or not its markers are gone. */
async function stagedWithMarkers({ git, root }: Checkout): Promise<BytePath[]> {
  const staged = await git.fields(["diff-index", "--cached", "-z", "--name-only", "HEAD", "--"], { accept: [128] });
  return staged.filter((path) => {
    const stats = lstatIfPresent(onDisk(root, path));
    if (!stats?.isFile() || stats.size > LARGEST_UNTRACKED_BYTES) return false;
    const text = readIfAllowed(root, path).toString();
    return [/^\uFEFF?<{7} /m, /^={7}$/m, /^>{7} /m].every((marker) => marker.test(text));
  });
}
