import type { BytePath } from "../paths.js";
import { asFields, type Git } from "./command.js";
import type { Entry } from "./listing.js";

export interface TreeRecipe {
  /** The commit to start from. Default: nothing. */
  base?: string;
  /** Entries to set, or with null to remove. */
  entries?: Iterable<readonly [BytePath, Entry | null]>;
  /** Files to read from the work tree afterwards. No ignore rule applies. */
  read?: readonly BytePath[];
}

/** Writes a tree and returns its id. `git` must have an index of its own that does not exist yet. */
export async function buildTree(git: Git, idLength: number, recipe: TreeRecipe): Promise<string> {
  const { base, entries = [], read = [] } = recipe;
  if (base) await git.run(["read-tree", base]);
  const records = [...entries].map(
    ([path, entry]) => `${entry?.mode ?? "0"} ${entry?.id ?? "0".repeat(idLength)}\t${path}`,
  );
  if (records.length > 0) await git.run(["update-index", "-z", "--index-info"], { input: asFields(records) });
  if (read.length > 0) {
    await git.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { input: asFields(read) });
  }
  return git.text(["write-tree"]);
}

export const removals = (paths: readonly BytePath[]): [BytePath, null][] => paths.map((path) => [path, null]);
