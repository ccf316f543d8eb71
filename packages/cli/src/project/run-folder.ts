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

/** Refuses a run whose files are gone, for a command that needs them. */
export function requireKept({ runId, discarded }: RunView): void {
  if (!discarded) return;
  throw new CommandError(
    `Run ${runId} was discarded, so its branch and saved files are gone. "espalier inspect ${runId}" still shows its request and its report.`,
    1,
  );
}

/** Makes the run's folder, wherever that is now, the current one. */
export function enterRunFolder(run: RunView, stateDir: string): RunFolder {
  requireKept(run);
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
