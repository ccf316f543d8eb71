import { constants } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { lstatIfPresent } from "../files.js";
import type { Git } from "../git/command.js";
import type { BytePath } from "../paths.js";

const LARGEST_INDEX_BYTES = 256e6;

/**
 * The paths that the agent's own repository tracks, which is where `git add -f` leaves its mark. The agent controls
 * that repository, so git never runs in it: `git`, which has our own settings, lists a copy of its index in `scratch`.
 * The paths are the agent's words, and an index that cannot be read has none.
 */
export async function stagedByAgent(
  git: Git,
  { root, scratch }: { root: string; scratch: string },
): Promise<BytePath[]> {
  if (!lstatIfPresent(join(root, ".git"))?.isDirectory()) return [];
  const copy = join(scratch, "agent-index");
  try {
    const index = await open(join(root, ".git/index"), constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = await index.stat();
      if (!stats.isFile() || stats.size > LARGEST_INDEX_BYTES) return [];
      await writeFile(copy, await index.readFile());
    } finally {
      await index.close();
    }
    const paths = await git.fields(["ls-files", "-z"], { env: { GIT_INDEX_FILE: copy } });
    return [...new Set(paths)].filter((path) => !path.split("/").some((name) => /^(\.{0,2}|\.git)$/i.test(name)));
  } catch {
    return [];
  }
}
