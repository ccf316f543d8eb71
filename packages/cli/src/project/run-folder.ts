import { existsSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import type { RunView } from "@espalier/trellis-runtime";
import { checkoutOf, folderOf, startOf } from "@espalier/trellis-runtime/internal";
import { isWithin } from "@espalier/workspace";
import { CommandError } from "../command-error.js";

export interface RunFolder {
  cwd: string;
  /** Where a file that the run names is now. One inside the project has moved with the project. */
  locate(path: string): string;
}

/** Makes the run's folder, wherever that is now, the current one. */
export function enterRunFolder(run: RunView, stateDir: string): RunFolder {
  const [cwd, root] = [folderOf(run, { stateDir }), checkoutOf(run, { stateDir }) as string];
  if (!existsSync(cwd))
    throw new CommandError(`Run ${run.runId} works in ${cwd}, which is gone. Put that folder back.`);
  process.chdir(cwd);
  const before = startOf(run, stateDir).root;
  return {
    cwd,
    locate: (path) => (isAbsolute(path) && isWithin(before, path) ? join(root, relative(before, path)) : path),
  };
}
