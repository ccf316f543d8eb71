import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { type Check, type DetectedCheck, type Files, findChecks } from "@espalier/proof";
import { projectRoot } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { inFolder } from "./config.js";

/** The files that git tracks or would track, as seen from a folder. Outside a repository, those at the folder's top. */
export function filesAt(cwd: string): Files {
  const args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", ":/"];
  const { status, stdout } = spawnSync("git", args, { cwd, encoding: "utf8", maxBuffer: 2 ** 30 });
  return {
    paths: status === 0 ? stdout.split("\0").filter(Boolean) : readdirSync(cwd),
    read: (path) => readFile(join(cwd, path), "utf8").catch(() => null),
  };
}

export const checksAt = (folder: string): Promise<DetectedCheck[]> =>
  findChecks(filesAt(folder), { exists: (path) => existsSync(join(folder, path)) });

/** The checks of the nearest folder, at or above `cwd`, that says how its tests are run. */
export async function detectChecks(cwd: string): Promise<DetectedCheck[]> {
  const [here, root] = [realpathSync(cwd), projectRoot(cwd)];
  for (let folder = here; ; folder = dirname(folder)) {
    const found = await checksAt(folder);
    if (found.some(({ kind }) => kind === "test"))
      return folder === here
        ? found
        : found.map((check) => ({ ...check, run: inFolder(relative(here, folder), check.run) }));
    if (folder === root) return [];
  }
}

/** The same, for a command that cannot do without checks. */
export async function requireChecks(cwd: string): Promise<Check[]> {
  const found = await detectChecks(cwd);
  if (found.length > 0) return found.map(({ run, kind }) => ({ run, detected: kind }));
  throw new CommandError(
    'The files here do not say how to run the tests, and a result is only accepted with a proof. Name the command, as in: --check "make test"',
  );
}
