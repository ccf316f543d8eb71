import { asLines, type Git } from "./command.js";

/** Those of the commits that the repository has. Unlike `cat-file`, this does not make a partial clone fetch the rest. */
export async function presentCommits(git: Git, ids: readonly string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const args = ["rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin"];
  return new Set(await git.lines(args, { input: asLines(ids) }));
}

/** Whether `commit` is `tip` or an ancestor of it. False too if there is no tip, or the repository lacks either. */
export async function isAncestor(git: Git, commit: string, tip: string | undefined): Promise<boolean> {
  if (!tip) return false;
  return (await git.run(["merge-base", "--is-ancestor", commit, tip], { accept: [1, 128] })).code === 0;
}
