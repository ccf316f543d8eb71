import { Git } from "../git/command.js";

/** Where a checkout stands, seen from the commit that a run began from. */
export interface HeadPosition {
  /** `ahead`: HEAD has that commit in its history. `apart`: it does not. */
  relation: "same" | "ahead" | "apart";
  /** The branch, or the commit of a detached HEAD. */
  name: string;
  /** The id of HEAD's files, or "" before the first commit. */
  tree: string;
}

export async function compareHead(root: string, base: string): Promise<HeadPosition> {
  const git = new Git(root);
  const resolve = (name: string): Promise<string> =>
    git.text(["rev-parse", "--verify", "--quiet", name], { accept: [1] });
  const [head, tree, branch, ancestry] = await Promise.all([
    resolve("HEAD^{commit}"),
    resolve("HEAD^{tree}"),
    git.text(["symbolic-ref", "--quiet", "--short", "HEAD"], { accept: [1] }),
    git.run(["merge-base", "--is-ancestor", base, "HEAD"], { accept: [1, 128] }),
  ]);
  const relation = head === base ? "same" : ancestry.code === 0 ? "ahead" : "apart";
  return { relation, name: branch || head.slice(0, 12), tree };
}
