// Deletes what runs have left on the remote: the ref with each one's commits, and its branch. Every deletion names the
// commit that was looked at, so the remote refuses it if anyone has pushed since.

import { isApplied } from "../checkout/apply.js";
import { openCheckout, readRules } from "../checkout/checkout.js";
import { WorkspaceError } from "../errors.js";
import type { Git } from "../git/command.js";
import { isAncestor, presentCommits } from "../git/commits.js";
import { mergeTrees } from "../store/commits.js";
import { Store } from "../store/store.js";
import { borrowing } from "../store/transfer.js";
import type { Range } from "../types.js";
import { type Download, type Place, withDownload } from "./download.js";
import { Remote } from "./remote.js";
import { RUN_REFS } from "./run-ref.js";
import { type RunOnRemote, spentRefs } from "./spent-refs.js";

export interface RemoteOptions {
  cwd: string;
  stateDir: string;
  remote: string;
}

export interface SucceededRun {
  runId: string;
  change: Range;
  /** The saved commits that the result must descend from. Otherwise the run has work that would be lost. */
  saved: readonly string[];
  /** Keeps its refs until the change is merged, even if the user's files have it. */
  inReview?: boolean;
}

const BRANCHES = "refs/heads/espalier/";
/** Where GitHub, Gitea, GitLab and Bitbucket keep the head of each pull request, be it open or closed. */
const PULL_REFS = ["refs/pull/*/head", "refs/merge-requests/*/head", "refs/pull-requests/*/from"];
const RUNS_PER_PUSH = 100;

type Tips = ReadonlyMap<string, string>;

interface Listed extends Place {
  /** As the remote listed them at the start. */
  tips: Tips;
}

const refsOfRun = (runId: string): [string, string] => [RUN_REFS + runId, BRANCHES + runId];

async function open(options: RemoteOptions): Promise<Listed> {
  const checkout = await openCheckout(options);
  const remote = await Remote.open(checkout, options.remote);
  const tips = await remote.list(["HEAD", `${RUN_REFS}*`, `${BRANCHES}*`, ...PULL_REFS]);
  return { checkout, remote, tips, store: await Store.open(checkout.stateDir, checkout) };
}

/** Whose commit the run's branch is at. Once the run's ref is gone, only its `head` is known to be its own. */
async function branchOf(git: Git, tips: Tips, run: { runId: string; head?: string }): Promise<RunOnRemote["branch"]> {
  const [link, tip] = refsOfRun(run.runId).map((ref) => tips.get(ref));
  if (!tip) return "none";
  if (tip !== run.head && !(await isAncestor(git, tip, link))) return "foreign";
  const isProposed = [...tips].some(([ref, commit]) => commit === tip && /^refs\/(pull|merge)/.test(ref));
  return isProposed ? "proposed" : tip === run.head ? "head" : "own";
}

/** Whether a commit has the change: by a merge, or because making the change there would alter nothing. */
async function holds(store: Store, { source, copy }: Download, commit: string, change: Range): Promise<boolean> {
  if (await isAncestor(borrowing(store, source), change.to, commit)) return true;
  await copy(commit);
  const tree = await store.treeOf(commit);
  const ours = await store.commit({ tree, parents: [change.from], message: "The default branch" });
  const merged = await mergeTrees(store.git, { ours, theirs: change.to });
  return "tree" in merged && merged.tree === tree;
}

async function examine(place: Listed, download: Download, run: SucceededRun): Promise<string[]> {
  const { store, checkout, tips } = place;
  const { runId, change, saved, inReview } = run;
  const git = borrowing(store, download.source);
  const [ref, branch] = refsOfRun(runId);
  // Refs that do not lead to its result are those of another run with that id.
  if (!(await presentCommits(git, [change.to])).has(change.to)) return [];
  if (tips.has(ref) && !(await isAncestor(git, change.to, tips.get(ref)))) return [];
  if (tips.has(ref)) for (const commit of saved) if (!(await isAncestor(git, commit, change.to))) return [];

  for (const commit of [change.from, change.to]) await download.copy(commit);
  const main = tips.get("HEAD");
  const isMerged = main !== undefined && (await holds(store, download, main, change));
  const spent = spentRefs({
    branch: await branchOf(git, tips, { runId, head: change.to }),
    isMerged,
    isApplied:
      !isMerged && !inReview && (await isApplied(store, { checkout, rules: await readRules(checkout), range: change })),
  });
  return [...(spent.ref && tips.has(ref) ? [ref] : []), ...(spent.branch ? [branch] : [])];
}

/** It compares in a repository that lasts only for this call, so that a dry run leaves nothing behind. */
function findSpent(opened: Listed, runs: readonly SucceededRun[]): Promise<string[]> {
  const wanted = ["HEAD", ...runs.flatMap(({ runId }) => refsOfRun(runId))].filter((ref) => opened.tips.has(ref));
  return opened.store.withScratch(async (folder) => {
    const place = { ...opened, store: await Store.open(folder, opened.checkout) };
    return withDownload(place, wanted, async (download) => {
      const spent: string[] = [];
      for (const run of runs) spent.push(...(await examine(place, download, run)));
      return spent;
    });
  });
}

/** Gives the refs that the remote would not delete, each with its reason. */
async function deleteRefs(
  { remote, tips }: Listed,
  refs: readonly string[],
  flags: readonly string[] = [],
): Promise<Map<string, string>> {
  if (refs.length === 0) return new Map();
  const leases = refs.map((ref) => `--force-with-lease=${ref}:${tips.get(ref)}`);
  const { code, bytes, stderr } = await remote.push([...flags, ...leases], { refs: refs.map((ref) => `:${ref}`) });
  const refused = [...bytes.toString().matchAll(/^!\t[^:\t]*:(\S+)\t(.*)$/gm)];
  if (code !== 0 && refused.length === 0) throw remote.failure("remote_unavailable", stderr);
  return new Map(refused.map(([, ref = "", reason = ""]) => [ref, reason]));
}

export interface RemotePruned {
  /** The refs that were deleted, or would be. */
  deleted: string[];
  /** Those that the remote would not delete, each with its reason. */
  refused: Map<string, string>;
  /** How many of the runs still have a ref or a branch there. */
  kept: number;
}

/** Deletes those refs of succeeded runs whose work is safe elsewhere. */
export async function pruneRemote(
  runs: readonly SucceededRun[],
  { dryRun = false, ...options }: RemoteOptions & { dryRun?: boolean },
): Promise<RemotePruned> {
  const place = await open(options);
  const presentFor = ({ runId }: SucceededRun): string[] => refsOfRun(runId).filter((ref) => place.tips.has(ref));
  const present = runs.filter((run) => presentFor(run).length > 0);
  const [deleted, refused] = [new Set<string>(), new Map<string, string>()];
  for (let at = 0; at < present.length; at += RUNS_PER_PUSH) {
    const batch = present.slice(at, at + RUNS_PER_PUSH);
    const spent = await findSpent(place, batch);
    for (const [ref, reason] of dryRun ? [] : await deleteRefs(place, spent)) refused.set(ref, reason);
    for (const ref of spent) if (!refused.has(ref)) deleted.add(ref);
  }
  const kept = present.filter((run) => presentFor(run).some((ref) => !deleted.has(ref))).length;
  return { deleted: [...deleted], refused, kept };
}

/**
 * Deletes a run's ref and its branch, both or neither, and says what became of the branch. One that a pull request
 * names stays. It throws `branch_in_use` for a branch that has someone else's commits.
 */
export async function removeFromRemote(
  run: { runId: string; base: string; head?: string },
  options: RemoteOptions,
): Promise<"none" | "deleted" | "proposed"> {
  const place = await open(options);
  const { store, remote, tips } = place;
  const [ref, branchRef] = refsOfRun(run.runId);
  const own = tips.has(ref) ? [ref] : [];
  const branch = await withDownload(place, own, async ({ source }) => {
    const git = borrowing(store, source);
    if (!tips.has(ref) || (await isAncestor(git, run.base, tips.get(ref)))) return branchOf(git, tips, run);
    throw new WorkspaceError(
      "remote_missing",
      `The run ${run.runId} on "${remote.name}" is another of that name. Use a clone of the repository that this one was sent from.`,
    );
  });
  if (branch === "foreign") {
    throw new WorkspaceError(
      "branch_in_use",
      `The branch espalier/${run.runId} on "${remote.name}" has commits that this run did not put there. Rename or delete it there.`,
    );
  }
  const stays = branch === "none" || branch === "proposed";
  const refused = await deleteRefs(place, stays ? own : [...own, branchRef], ["--atomic"]);
  if (refused.size > 0) throw remote.failure("remote_refused", [...refused].map((pair) => pair.join(" ")).join("\n"));
  return stays ? branch : "deleted";
}
