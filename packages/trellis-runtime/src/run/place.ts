// Where a run's files are now. A run stores the folder in which it began, but its repository may have moved since, and
// another may have taken that path. A run that was started for workers belongs to no machine: each finds it in its own
// clone, through a git remote.

import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import {
  type ChangeReader,
  findOrigin,
  findPublished,
  fitsRepository,
  openWorkspace,
  type Repository,
  readChanges,
  repositoryAt,
  type WorkspaceOptions,
  wasPublishedIn,
} from "@espalier/workspace";
import { EspalierError } from "../errors.js";
import type { RunCheckout } from "../journal/events.js";
import { claimOn, projectRoot, remoteName } from "../state-dir.js";
import type { RunView } from "../view/projection.js";
import type { StoreOptions } from "./options.js";
import { claimState, lastLocation, namesakeOf, stateDirsFor } from "./project-state.js";

type Run = Pick<RunView, "runId" | "cwd" | "checkout" | "detached" | "snapshot" | "discarded">;

/** `cwd` is the folder that the caller is in, and `stateDir` is the run's. */
type Caller = Pick<StoreOptions, "cwd"> & { stateDir: string };

/** Claims the project's state for a run that begins in `cwd`, and gives what the run records of its checkout. */
export async function enterCheckout(cwd: string, stateDir: string, origin?: string): Promise<RunCheckout> {
  await claimState(cwd, stateDir);
  const root = projectRoot(cwd);
  return { root, repository: repositoryAt(root)?.id, ...(origin !== undefined && origin !== root && { origin }) };
}

/** Where a run began. `folder` is its folder below `root`, and `origin` names the private repository with its commits. */
export function startOf(run: Run, stateDir: string): { root: string; folder: string; origin: string } {
  const cwd = resolve(run.cwd);
  const root =
    run.checkout?.root ??
    (run.snapshot && findOrigin(stateDir, run)) ??
    namesakeOf(stateDir, cwd) ??
    (existsSync(cwd) ? projectRoot(cwd) : cwd);
  return { root, folder: relative(root, cwd), origin: run.checkout?.origin ?? root };
}

/** A journal that many projects share can give a run whose state folder is not this one. */
const isProjectFolderOf = (run: Run, stateDir: string): boolean => namesakeOf(stateDir, resolve(run.cwd)) !== undefined;

function repositoryIdOf(run: Run, stateDir: string): string | undefined {
  return run.checkout?.repository ?? (isProjectFolderOf(run, stateDir) ? claimOn(stateDir)?.repository : undefined);
}

/** Whether a repository is the run's. Without an id, as for a run of version 0.1, the run's commits must show it. */
export function isRepositoryOf(run: Run, repository: Repository, stateDir: string): boolean {
  const id = repositoryIdOf(run, stateDir);
  if (id && id === repository.id) return true;
  const { root, origin } = startOf(run, stateDir);
  const work = { stateDir, run: { runId: run.runId, origin, userHead: run.snapshot?.userHead ?? null } };
  // The repository's git config may have been replaced.
  if (id) return wasPublishedIn(repository, work);
  const isProjects = isProjectFolderOf(run, stateDir) && !process.env.ESPALIER_HOME;
  if (isProjects && stateDirsFor(repository.root).includes(stateDir)) return true;
  const atStart = repositoryAt(root);
  const isStillThere = atStart !== undefined && fitsRepository(atStart, work) !== false;
  if (atStart?.commonDir === repository.commonDir) return isStillThere;
  return isStillThere ? wasPublishedIn(repository, work) : fitsRepository(repository, work) === true;
}

/** The top of the checkout in which the run goes on, or undefined if its repository cannot be found. */
export function checkoutOf(run: Run, { cwd = process.cwd(), stateDir }: Caller): string | undefined {
  if (run.detached) return projectRoot(cwd);
  const { root } = startOf(run, stateDir);
  const id = repositoryIdOf(run, stateDir);
  // A run that has touched no repository needs only its folder.
  if (!id && !run.snapshot && existsSync(run.cwd)) return root;
  const matching = (top: string | undefined): Repository | undefined => {
    const repository = top === undefined ? undefined : repositoryAt(top);
    return repository && isRepositoryOf(run, repository, stateDir) ? repository : undefined;
  };
  const own = matching(root);
  const callers = existsSync(cwd) ? projectRoot(cwd) : undefined;
  const here = callers === root ? own : matching(callers);
  // A copy of the repository has branches of its own, so what is asked for in the copy happens in the copy.
  if (own && (!here || here.commonDir === own.commonDir)) return root;
  return (here ?? matching(id && lastLocation(stateDir, id)))?.root;
}

/** The run's folder on this machine, or undefined if its repository cannot be found. */
function findFolder(run: Run, caller: Caller): string | undefined {
  const root = checkoutOf(run, caller);
  return root && join(root, run.detached?.folder ?? startOf(run, caller.stateDir).folder);
}

/** The same, or else the folder where the run began. It is only for reading, since another project may be there now. */
export const lastFolderOf = (run: Run, caller: Caller): string => findFolder(run, caller) ?? run.cwd;

/** Refuses a run whose files are gone, for work that needs them. */
export function requireKept({ runId, discarded }: Run): void {
  if (!discarded) return;
  throw new EspalierError(
    "run_discarded",
    `Run ${runId} was discarded, so its branch and saved files are gone. "espalier inspect ${runId}" still shows its request and its report.`,
  );
}

/** The run's folder, for work that cannot do without it. */
export function folderOf(run: Run, caller: Caller): string {
  requireKept(run);
  const folder = findFolder(run, caller);
  if (folder) return folder;
  throw new EspalierError(
    "invalid_options",
    `Run ${run.runId} began in ${run.cwd}, and its project is no longer there. Go to the project's new folder, and try again.`,
  );
}

/** What opens the workspace that has a run's commits. Only the run's owner gives an `epoch`. */
export function workspaceOptionsOf(
  run: Run,
  options: Caller & Pick<StoreOptions, "remote"> & { epoch?: number },
): WorkspaceOptions {
  const { stateDir, epoch } = options;
  const cwd = folderOf(run, options);
  return run.detached
    ? { cwd, stateDir, shared: { remote: remoteName(options), runId: run.runId, epoch } }
    : { cwd, stateDir, origin: startOf(run, stateDir).origin };
}

/** Lends a reader of the run's changes. Only a detached run needs a checkout for that, to fetch them. */
export async function withChangesOf<Result>(
  run: Run,
  caller: Caller,
  use: (changes: ChangeReader) => Promise<Result>,
): Promise<Result> {
  requireKept(run);
  if (!run.detached) return use(readChanges(caller.stateDir, startOf(run, caller.stateDir)));
  const workspace = await openWorkspace(workspaceOptionsOf(run, caller));
  return use(workspace).finally(() => workspace.close());
}

/** The result as the user's own repository has it, for a run whose saved files were pruned. */
export async function publishedResultOf(
  run: RunView,
  caller: Caller,
): Promise<Awaited<ReturnType<typeof findPublished>>> {
  const { runId, snapshot, head, files } = run;
  const root = checkoutOf(run, caller);
  if (!root || !snapshot || !head || !files) return undefined;
  const folder = run.detached?.folder ?? startOf(run, caller.stateDir).folder;
  return findPublished(root, { runId, folder, snapshot, head, files });
}
