// Compares what a worktree has installed with what its commit declares. The reference is the run's snapshot, since the
// user installed for that.

import { relative } from "node:path";
import { type Checked, type Comparison, declaresDependencies, whyInstall, whyNotOnDependencies } from "@espalier/proof";
import { type Range, runConfined, type Workspace, withAwakeTimeout } from "@espalier/workspace";
import type { CommandOptions } from "./commands.js";
import type { Setup } from "./context.js";
import { filesOf } from "./files.js";

/** A worktree of the commit `range.to`, in a run that started from `range.from`. */
export interface WorktreeOptions extends CommandOptions {
  workspace: Workspace;
  range: Range;
}

export const commandOfSetup = (setup: Setup): string => (typeof setup === "string" ? setup : setup.install);

async function changedIn({ workspace, range }: WorktreeOptions): Promise<string[]> {
  return range.from === range.to ? [] : (await workspace.measure(range)).map(({ path }) => path);
}

async function comparisonOf(options: WorktreeOptions, changed: string[]): Promise<Comparison> {
  const { workspace, range, lease, sandbox, signal, timeoutMs, processTag } = options;
  const run: Comparison["run"] = async (script, stdin) => {
    const { value } = await withAwakeTimeout(timeoutMs, (deadline) =>
      runConfined({
        ...{ command: "/bin/sh", args: ["-c", script], cwd: lease.dir, stdin, tag: processTag, keepBytes: 2 ** 24 },
        confinement: sandbox && { writable: [lease.root], network: false },
        signal: AbortSignal.any([signal, deadline].filter((one) => one !== undefined)),
      }),
    );
    signal?.throwIfAborted();
    return value.exitCode === 0 ? value.stdout : undefined;
  };
  const [base, result] = await Promise.all([filesOf(workspace, range.from), filesOf(workspace, range.to)]);
  return { base, result, changed, folder: relative(lease.root, lease.dir), run };
}

/** For each workspace, why the snapshot's own dependencies need an install. That holds for most commits of a run. */
const forSnapshot = new WeakMap<Workspace, { why: string | undefined }>();

/** What to say of a `setup` that must run in the worktree. Undefined if it need not. */
export async function whySetUp(setup: Setup, options: WorktreeOptions): Promise<string | undefined> {
  if (typeof setup === "string") return setup;
  const changed = await changedIn(options);
  const isAsSnapshot = !changed.some(declaresDependencies);
  const { why } = (isAsSnapshot && forSnapshot.get(options.workspace)) || {
    why: await whyInstall(setup.install, await comparisonOf(options, changed)),
  };
  if (isAsSnapshot) forSnapshot.set(options.workspace, { why });
  return why && `${setup.install}, since ${why}`;
}

/** Why the checks that ran in the worktree did not run on the dependencies of its commit. Undefined if they did. */
export async function whyOtherDependencies(checked: Checked, options: WorktreeOptions): Promise<string | undefined> {
  const changed = await changedIn(options);
  if (!changed.some(declaresDependencies)) return undefined;
  return options.secrets.remove(await whyNotOnDependencies(checked, await comparisonOf(options, changed)));
}
