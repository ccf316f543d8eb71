import { asLines, type Git } from "./command.js";

/** Those of the commits that the repository has. Unlike `cat-file`, this does not make a partial clone fetch the rest. */
export async function presentCommits(git: Git, ids: readonly string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const args = ["rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin"];
  return new Set(await git.lines(args, { input: asLines(ids) }));
}
