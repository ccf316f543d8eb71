import { type Journal, type RunReport, type RunSummary, readRun } from "@espalier/trellis-runtime";
import { checkoutOf, projectRoot, startOf, stateDirsFor, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { count, experimentOf } from "@espalier/trellis-runtime/projection";
import {
  findOrigin,
  openWorkspace,
  pruneStore,
  type SucceededRun,
  type Workspace,
  WorkspaceError,
  type WorkspaceOptions,
} from "@espalier/workspace";
import pMap from "p-map";
import { print, printNote } from "../display/terminal.js";
import { withJournal } from "../project/journals.js";
import { pruneDetached } from "./cluster/prune-remote.js";

/** The saved commits that the result must descend from, if it is to hold all the run's work. */
function savedBy({ run, tasks }: RunReport): string[] {
  // A Solve's result is one new commit, so only the run's own account shows which finished changes are in it.
  const isInResult = (commit: string): boolean => run.unmerged?.every((other) => other.commit !== commit) ?? false;
  return tasks.flatMap(({ status, attempts }) =>
    attempts.flatMap(({ change, error }, index) => {
      if (!change || status !== "succeeded") return change?.commit ?? [];
      // The attempt that succeeded has taken the place of those that failed before it.
      return error || (index === attempts.length - 1 && isInResult(change.commit)) ? [] : change.commit;
    }),
  );
}

/** A detached run that nobody can resume, and on which no experiment's scores rest. */
function succeededOnWorkers(report: RunReport): SucceededRun | undefined {
  const { runId, status, detached, discarded, snapshot, head, pull } = report.run;
  if (!detached || status !== "succeeded" || discarded || !snapshot || experimentOf(report.run)) return undefined;
  const change = { from: snapshot.commit, to: head ?? snapshot.commit };
  // A review of its pull request may lead to a revision, which starts from its commits.
  return { runId, change, saved: savedBy(report), inReview: pull !== undefined };
}

type Fate = "spent" | "kept" | "gone";
type Opener = (options: WorkspaceOptions) => Promise<Workspace>;

/**
 * A run is spent when all that it saved is in the user's files, or on the remote. Any other run may be resumed, or holds
 * work that is not.
 */
async function fateOf(report: RunReport, stateDir: string, open: Opener): Promise<Fate> {
  const { run, tasks } = report;
  if (run.discarded) return "spent";
  const { status, detached, snapshot, head = snapshot?.commit } = run;
  // The edits of an attempt that never ended may be on this machine alone.
  const wasCutOff = tasks.some((task) => task.status !== "succeeded" && task.attempts.some(({ endedAt }) => !endedAt));
  if (detached) return status === "running" || (wasCutOff && status !== "succeeded") ? "kept" : "spent";
  if (status !== "succeeded" || !snapshot || !head || !checkoutOf(run, { stateDir })) return "kept";
  try {
    const workspace = await open(workspaceOptionsOf(run, { stateDir }));
    const allMerged = (await workspace.notIn(head, savedBy(report))).length === 0;
    return allMerged && (await workspace.isApplied({ from: snapshot.commit, to: head })) ? "spent" : "kept";
  } catch (error) {
    // Its commits were pruned before, or nobody can tell.
    if (error instanceof WorkspaceError) return error.code === "unknown_commit" ? "gone" : "kept";
    throw error;
  }
}

interface Judged {
  runId: string;
  /** Absent if this state folder holds nothing of the run. */
  fate?: Fate;
  /** The origin of its private repository. */
  root?: string;
  /** The run that it was forked from. */
  original?: string;
  succeeded?: SucceededRun;
}

async function judge(report: RunReport, stateDir: string, open: Opener): Promise<Judged> {
  const { runId, snapshot, forkedFrom, discarded, detached } = report.run;
  const judged = { runId, original: forkedFrom?.runId, succeeded: succeededOnWorkers(report) };
  // A detached run may have been discarded on another machine.
  if (!snapshot || (discarded && !detached)) return judged;
  const root = detached ? projectRoot(process.cwd()) : startOf(report.run, stateDir).origin;
  // A journal in Postgres also has the runs of other state folders.
  if (!findOrigin(stateDir, { runId, cwd: root })) return judged;
  return { ...judged, root, fate: await fateOf(report, stateDir, open) };
}

/** Newest first. The runs of one checkout share a workspace, since opening one starts git several times. */
async function judgeAll(journal: Journal, stateDir: string): Promise<Judged[]> {
  const workspaces = new Map<string, Promise<Workspace>>();
  const open: Opener = (options) => {
    const key = JSON.stringify(options);
    const workspace = workspaces.get(key) ?? openWorkspace(options);
    workspaces.set(key, workspace);
    return workspace;
  };
  async function judgeOne({ runId }: RunSummary): Promise<Judged> {
    const report = await readRun(journal, runId).catch((error: Error) => printNote(error.message));
    return report ? judge(report, stateDir, open) : { runId, fate: "kept" };
  }
  try {
    return await pMap(await journal.list(), judgeOne, { concurrency: 8 });
  } finally {
    for (const opened of await Promise.allSettled(workspaces.values()))
      if (opened.status === "fulfilled") await opened.value.close();
  }
}

interface Pruned {
  worktrees: number;
  bytes: number;
  /** How many runs have work that stays. */
  kept: number;
  /** The runs whose refs on the remote may be spent. */
  detached: SucceededRun[];
}

async function pruneFolder(stateDir: string, dryRun: boolean): Promise<Pruned> {
  /** By the origin of their private repository. */
  const spentRuns = new Map<string, string[]>();
  let kept = 0;
  // On a full disk the journal cannot even be opened, so this checkout's worktrees go first.
  let { worktrees, bytes } = dryRun ? { worktrees: 0, bytes: 0 } : await pruneStore({ stateDir, cwd: process.cwd() });
  const judged = (await withJournal(stateDir, (journal) => judgeAll(journal, stateDir))) ?? [];
  // A fork's commits may be alive only by its original's refs. Newer runs come first, so forks before originals.
  const needed = new Set<string>();
  for (const { runId, root, original, fate: own } of judged) {
    const fate = own && needed.has(runId) ? "kept" : own;
    if (fate === "kept") kept++;
    if (fate === "kept" && original) needed.add(original);
    if (root) spentRuns.set(root, [...(spentRuns.get(root) ?? []), ...(fate === "spent" ? [runId] : [])]);
  }
  for (const [cwd, dropRuns] of spentRuns) {
    const freed = await pruneStore({ stateDir, cwd, dropRuns, dryRun });
    worktrees += freed.worktrees;
    bytes += freed.bytes;
    if (freed.busy) printNote("A run is saving its work, so unused commits stay until the next prune.");
  }
  return { worktrees, bytes, kept, detached: judged.flatMap(({ succeeded }) => succeeded ?? []) };
}

export async function prune({ dryRun = false }: { dryRun?: boolean }): Promise<number> {
  let [worktrees, bytes, kept] = [0, 0, 0];
  const stateDirs = stateDirsFor(process.cwd());
  // Detached runs are in Postgres, so each state folder gives the same ones.
  let detached: SucceededRun[] = [];
  for (const stateDir of stateDirs) {
    const freed = await pruneFolder(stateDir, dryRun);
    worktrees += freed.worktrees;
    bytes += freed.bytes;
    kept += freed.kept;
    detached = freed.detached;
  }
  print(
    `${dryRun ? "Would free" : "Freed"} ${(bytes / 1e6).toFixed(1)} MB: ${count(worktrees, "idle worktree")}, and the commits of applied runs.`,
  );
  if (kept > 0) print(`The work of ${count(kept, "run")} stays, since it is unfinished or not all in your files.`);
  const place = { cwd: projectRoot(process.cwd()), stateDir: stateDirs[0], dryRun };
  return (await pruneDetached(detached, place)) ? 0 : 1;
}
