import { join, relative } from "node:path";
import { repositoryAt, runProcess, type Workspace } from "@espalier/workspace";
import { refusal } from "./common.js";

/** The folder that the command runs in, from the top of the repository. It is empty at the top. */
export const folderOf = ({ root, dir }: Workspace): string => relative(root, dir);

/** Reads the user's repository, which has more history than the private one. It fetches nothing that a clone lacks. */
export async function readGit(workspace: Workspace, args: readonly string[]): Promise<string> {
  const gitDir = repositoryAt(workspace.root)?.commonDir ?? workspace.gitDir;
  const env = {
    PATH: process.env.PATH,
    GIT_DIR: gitDir,
    // A snapshot of uncommitted work is only in the private repository.
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(workspace.gitDir, "objects")),
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
    GIT_NO_LAZY_FETCH: "1",
    GIT_LITERAL_PATHSPECS: "1",
  };
  const result = await runProcess({ command: "git", args, cwd: gitDir, env, keepBytes: 2 ** 28 });
  if (result.exitCode !== 0) throw refusal(`Cannot read the repository's history: ${result.stderr.trim()}`);
  return result.stdout;
}
