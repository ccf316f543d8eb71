import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { WorkspaceError } from "../errors.js";
import { readOptional } from "../files.js";
import { Git } from "../git/command.js";
import { toBytes, toText } from "../paths.js";
import { withLock } from "../store/ownership.js";
import { refsOf, type Store } from "../store/store.js";
import { exportCommit } from "../store/transfer.js";
import type { Checkout } from "./checkout.js";
import { exportLfsObjects } from "./filtered.js";
import { publishedCommits, type Repository } from "./repository.js";

/** Moves the run's branch only from a commit that this run put there, and only while nobody has it checked out. */
export function publish(
  store: Store,
  { checkout, runId, commit }: { checkout: Checkout; runId: string; commit: string },
): Promise<string> {
  const published = `${refsOf(runId)}/published`;
  const branch = `espalier/${runId}`;
  const ref = `refs/heads/${branch}`;
  const refuse = (problem: string): WorkspaceError =>
    new WorkspaceError("branch_in_use", `The branch ${branch} was not updated: ${problem}`);

  return withLock(join(store.folder, "publish-lock"), async () => {
    const list = await checkout.git.text(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/espalier"]);
    const branches = list.split("\n").map((line) => line.split(" "));
    const tip = branches.find(([, name]) => name === ref)?.[0] ?? "";
    if (tip === commit) return branch;
    if (branches.some(([, name]) => name === "refs/heads/espalier")) {
      throw refuse('git cannot have it beside your branch "espalier". Rename that: git branch -m espalier <name>');
    }
    if (tip && !existsSync(join(store.gitDir, published, tip))) {
      throw refuse(`it has commits that this run did not put there. Rename it: git branch -m ${branch} <name>`);
    }
    const user = await checkedOutIn(checkout, ref);
    if (user) throw refuse(`it is checked out in ${user}. Switch to another branch there.`);

    await exportLfsObjects(store, checkout, commit);
    await exportCommit(store, checkout, commit);
    await store.keep(published, commit);
    await checkout.git.run(["update-ref", "--no-deref", "-m", "espalier: publish", ref, commit, tip]);
    return branch;
  });
}

/** Deletes the branch on the terms on which `publish` moves it, and gives its name. Undefined if there is none. */
export async function unpublish(
  store: Store | undefined,
  { repository, runId }: { repository: Repository; runId: string },
): Promise<string | undefined> {
  const git = new Git(repository.root);
  const branch = `espalier/${runId}`;
  const ref = `refs/heads/${branch}`;
  const refuse = (problem: string): WorkspaceError =>
    new WorkspaceError("branch_in_use", `The branch ${branch} ${problem}`);
  const tip = await git.text(["rev-parse", "--verify", "--quiet", ref], { accept: [1] });
  if (!tip) return undefined;
  // After a prune, only the branch's log tells which commits the run put there.
  const isOwn =
    (store && existsSync(join(store.gitDir, refsOf(runId), "published", tip))) ||
    publishedCommits(repository, runId).includes(tip);
  if (!isOwn) {
    throw refuse(
      `has commits that this run did not put there. Keep them under another name, or delete them:\n  git branch -m ${branch} <name>\n  git branch -D ${branch}`,
    );
  }
  const user = await checkedOutIn({ git, commonDir: repository.commonDir }, ref);
  if (user) throw refuse(`is checked out in ${user}. Switch to another branch there.`);
  await git.run(["update-ref", "--no-deref", "-d", ref, tip]);
  return branch;
}

/** Where the branch is checked out or being rebased, if anywhere. */
async function checkedOutIn(
  { git, commonDir }: Pick<Checkout, "git" | "commonDir">,
  ref: string,
): Promise<string | undefined> {
  let worktree = "";
  for (const field of (await git.fields(["worktree", "list", "--porcelain", "-z"])).map(toText)) {
    if (field.startsWith("worktree ")) worktree = field.slice("worktree ".length);
    if (field === `branch ${ref}`) return worktree;
  }
  const linked = await readdir(join(commonDir, "worktrees")).catch(() => []);
  for (const gitDir of [commonDir, ...linked.map((name) => join(commonDir, "worktrees", name))]) {
    for (const kind of ["rebase-merge", "rebase-apply"]) {
      if ((await readOptional(join(gitDir, kind, "head-name"))) === `${toBytes(ref)}\n`) return `a rebase (${gitDir})`;
    }
  }
  return undefined;
}
