// Which checkout `apply` changes, and whether the run's proof says anything about that checkout.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { RunView } from "@espalier/trellis-runtime";
import { isRepositoryOf, projectRoot, startOf, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { compareHead, type Range, repositoryAt, type Workspace, type WorkspaceOptions } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { oneLine, printNote } from "../display/terminal.js";

/** The checkout that the command is typed in. Outside any repository it is the run's own, if that has not moved. */
export function targetOf(run: RunView, stateDir: string): WorkspaceOptions {
  if (run.detached) return workspaceOptionsOf(run, { stateDir });
  const start = startOf(run, stateDir);
  const typedIn = projectRoot(process.cwd());
  const isInCheckout = existsSync(join(typedIn, ".git"));
  const root = isInCheckout ? typedIn : start.root;
  const repository = repositoryAt(root);
  if (!repository || !isRepositoryOf(run, repository, stateDir)) {
    const where = start.root === root ? "that was at this path before" : `at ${start.root}`;
    const problem = isInCheckout
      ? `belongs to the repository ${where}, and ${root} is another one. A clone counts as another`
      : `began in ${root}, and its repository is no longer there`;
    throw new CommandError(`Nothing was applied: run ${run.runId} ${problem}. Type this in the run's repository.`, 1);
  }
  const folder = join(root, start.folder);
  const cwd = existsSync(folder) && projectRoot(folder) === root ? folder : root;
  return { cwd, stateDir, origin: start.origin };
}

/** Whether the files of HEAD, or those on disk, are the files that the run began from. */
async function hasFilesOfBase(workspace: Workspace, run: RunView, headTree: string): Promise<boolean> {
  const bases = [run.snapshot?.commit, run.snapshot?.userHead].flatMap((commit) => commit ?? []);
  const trees = await Promise.all(bases.map((commit) => workspace.treeOf(commit)));
  if (trees.includes(headTree)) return true;
  const now = await workspace.snapshot({ runId: run.runId }).catch(() => undefined);
  return now !== undefined && trees.includes(await workspace.treeOf(now.commit));
}

/** Notes a HEAD that has moved on from the run's base, and refuses one that lacks the base. */
export async function checkBase(
  workspace: Workspace,
  { run, range, force }: { run: RunView; range: Range; force?: boolean },
): Promise<void> {
  const base = run.snapshot?.userHead;
  if (!base) return;
  const head = await compareHead(workspace.root, base);
  if (head.relation === "same") return;
  const [name, commit] = [oneLine(head.name, 250), base.slice(0, 12)];
  const recheck = `espalier recheck ${run.runId} --onto ${name}`;
  if (head.relation === "ahead")
    return printNote(`${name} has moved on since the run began at ${commit}. To prove the change there: ${recheck}`);
  const problem = `The proof of run ${run.runId} was made on another base: ${name} does not contain the commit ${commit}.`;
  if (await hasFilesOfBase(workspace, run, head.tree)) return printNote(`${problem} Its files are the same, though.`);
  if (force || (await workspace.isApplied(range))) return printNote(`${problem} To prove the change there: ${recheck}`);
  throw new CommandError(
    `Nothing was applied. ${problem}\nProve the change there, and apply the new run: ${recheck}\nTo take it unproven: espalier apply ${run.runId} --force`,
    1,
  );
}
