import { readFileSync } from "node:fs";
import { join } from "node:path";
import { lstatIfPresent } from "../files.js";
import { asFields, type Git } from "../git/command.js";
import { MODE } from "../git/listing.js";
import { type BytePath, onDisk } from "../paths.js";
import type { Store } from "./store.js";

const MAX_TEXT_BYTES = 64 * 1024 * 1024;

/**
 * Drops from `paths` the files in `root` that are byte for byte what checking out `commit` gives. Hashing one of
 * them could still give a new blob: that happens when the stored line endings defy the file's attributes.
 */
export async function withoutUnchanged(
  store: Store,
  { view, root, commit, paths }: { view: Git; root: string; commit: string; paths: readonly BytePath[] },
): Promise<BytePath[]> {
  const { files } = await store.listing(commit);
  const suspects = paths.filter((path) => {
    const stats = lstatIfPresent(onDisk(root, path));
    if (!stats) return false;
    const sameMode = files.get(path)?.mode === (stats.mode & 0o100 ? MODE.executable : MODE.file);
    return stats.isFile() && sameMode && stats.size < MAX_TEXT_BYTES && readFileSync(onDisk(root, path)).includes("\r");
  });
  if (suspects.length === 0) return [...paths];
  return store.withScratch(async (scratch) => {
    const git = view.with({ GIT_INDEX_FILE: join(scratch, "index") });
    const fresh = join(scratch, "files");
    await git.run(["read-tree", commit]);
    await git.run(["checkout-index", `--prefix=${fresh}/`, "-z", "--stdin"], { input: asFields(suspects) });
    const same = new Set(
      suspects.filter((path) => readFileSync(onDisk(root, path)).equals(readFileSync(onDisk(fresh, path)))),
    );
    return paths.filter((path) => !same.has(path));
  });
}
