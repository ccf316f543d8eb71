import { type RunReport, readRun } from "@espalier/trellis-runtime";
import { checkoutOf, projectRoot, startOf, stateDirsFor, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { count } from "@espalier/trellis-runtime/projection";
import { findOrigin, openWorkspace, pruneStore, WorkspaceError } from "@espalier/workspace";
import { print, printNote } from "../display/terminal.js";
import { withJournal } from "../project/journals.js";

/**
 * A run is spent when all that it saved is in the user's files, or on the remote. Any other run may be resumed, or holds
 * work that is not.
 */
async function fateOf({ run, tasks }: RunReport, stateDir: string): Promise<"spent" | "kept" | "gone"> {
  const { status, detached, snapshot, head = snapshot?.commit } = run;
  // The edits of an attempt that never ended may be on this machine alone.
  const wasCutOff = tasks.some((task) => task.status !== "succeeded" && task.attempts.some(({ endedAt }) => !endedAt));
  if (detached) return status === "running" || (wasCutOff && status !== "succeeded") ? "kept" : "spent";
  if (status !== "succeeded" || !snapshot || !head || !checkoutOf(run, { stateDir })) return "kept";
  // The attempt that succeeded has taken the place of those that failed before it.
  const saved = tasks.flatMap((task) =>
    task.attempts.flatMap(({ change, error }) => (error && task.status === "succeeded" ? [] : (change?.commit ?? []))),
  );
  try {
    const workspace = await openWorkspace(workspaceOptionsOf(run, { stateDir }));
    try {
      const allMerged = (await workspace.notIn(head, saved)).length === 0;
      return allMerged && (await workspace.isApplied({ from: snapshot.commit, to: head })) ? "spent" : "kept";
    } finally {
      await workspace.close();
    }
  } catch (error) {
    // Its commits were pruned before, or nobody can tell.
    if (error instanceof WorkspaceError) return error.code === "unknown_commit" ? "gone" : "kept";
    throw error;
  }
}

/** `kept` counts the runs whose work stays. */
async function pruneFolder(
  stateDir: string,
  dryRun: boolean,
): Promise<{ worktrees: number; bytes: number; kept: number }> {
  /** By the origin of their private repository. */
  const spentRuns = new Map<string, string[]>();
  let kept = 0;
  // On a full disk the journal cannot even be opened, so this checkout's worktrees go first.
  let { worktrees, bytes } = dryRun ? { worktrees: 0, bytes: 0 } : await pruneStore({ stateDir, cwd: process.cwd() });
  await withJournal(stateDir, async (journal) => {
    // A fork's commits may be alive only by its original's refs. Newer runs come first, so forks before originals.
    const needed = new Set<string>();
    for (const { runId } of await journal.list()) {
      const report = await readRun(journal, runId).catch((error: Error) => printNote(error.message));
      if (!report) {
        kept++;
        continue;
      }
      const { snapshot, forkedFrom } = report.run;
      if (!snapshot || report.run.discarded) continue;
      const root = report.run.detached ? projectRoot(process.cwd()) : startOf(report.run, stateDir).origin;
      // A journal in Postgres also has the runs of other state folders.
      if (!findOrigin(stateDir, { runId, cwd: root })) continue;
      const fate = needed.has(runId) ? "kept" : await fateOf(report, stateDir);
      if (forkedFrom && fate === "kept") needed.add(forkedFrom.runId);
      spentRuns.set(root, [...(spentRuns.get(root) ?? []), ...(fate === "spent" ? [runId] : [])]);
      if (fate === "kept") kept++;
    }
  });
  for (const [cwd, dropRuns] of spentRuns) {
    const freed = await pruneStore({ stateDir, cwd, dropRuns, dryRun });
    worktrees += freed.worktrees;
    bytes += freed.bytes;
    if (freed.busy) printNote("A run is saving its work, so unused commits stay until the next prune.");
  }
  return { worktrees, bytes, kept };
}

export async function prune({ dryRun = false }: { dryRun?: boolean }): Promise<number> {
  let [worktrees, bytes, kept] = [0, 0, 0];
  for (const stateDir of stateDirsFor(process.cwd())) {
    const freed = await pruneFolder(stateDir, dryRun);
    worktrees += freed.worktrees;
    bytes += freed.bytes;
    kept += freed.kept;
  }
  print(
    `${dryRun ? "Would free" : "Freed"} ${(bytes / 1e6).toFixed(1)} MB: ${count(worktrees, "idle worktree")}, and the commits of applied runs.`,
  );
  if (kept > 0) print(`The work of ${count(kept, "run")} stays, since it is unfinished or not all in your files.`);
  return 0;
}
