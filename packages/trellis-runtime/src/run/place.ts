// A run that was started for workers belongs to no machine. Each finds it in its own clone, through a git remote.

import { join } from "node:path";
import type { WorkspaceOptions } from "@espalier/workspace";
import type { RunView } from "../journal/projection.js";
import { projectRoot } from "../state-dir.js";
import type { StoreOptions } from "./options.js";

export function remoteName({ remote }: Pick<StoreOptions, "remote">): string {
  return remote ?? (process.env.ESPALIER_REMOTE?.trim() || "origin");
}

/** The run's folder on this machine. `cwd` is any folder of this machine's clone. */
export function folderOf(run: Pick<RunView, "cwd" | "detached">, cwd: string = process.cwd()): string {
  return run.detached ? join(projectRoot(cwd), run.detached.folder) : run.cwd;
}

/** What opens the workspace that has a run's commits. Only the run's owner gives an `epoch`. */
export function workspaceOptionsOf(
  run: Pick<RunView, "runId" | "cwd" | "detached">,
  options: Pick<StoreOptions, "cwd" | "remote"> & { stateDir: string; epoch?: number },
): WorkspaceOptions {
  const { cwd, stateDir, epoch } = options;
  const shared = run.detached && { remote: remoteName(options), runId: run.runId, epoch };
  return { cwd: folderOf(run, cwd), stateDir, ...(shared && { shared }) };
}
