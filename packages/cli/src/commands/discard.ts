import { type Journal, Projection, type RunView, readRun } from "@espalier/trellis-runtime";
import { checkoutOf, projectRoot, remoteName, startOf } from "@espalier/trellis-runtime/internal";
import { experimentOf } from "@espalier/trellis-runtime/projection";
import {
  endTaggedProcesses,
  type RunWork,
  removeBranch,
  removeFromRemote,
  removeSavedWork,
  WorkspaceError,
} from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { print, printNote } from "../display/terminal.js";
import { withRun } from "../project/journals.js";

function refusalOf(run: RunView): string | undefined {
  const { runId, status } = run;
  const experiment = experimentOf(run);
  if (status === "running") return `is still running. Wait for it, or: espalier cancel ${runId}`;
  if (experiment) return `belongs to the experiment ${experiment}, whose scores rest on its saved files.`;
  return undefined;
}

/** A run that builds on another, as a fork does, began later and names the commits that it needs in its events. */
async function* laterRuns(journal: Journal, earlier: string): AsyncGenerator<{ runId: string; ids: string[] }> {
  for (const { runId } of await journal.list()) {
    if (runId === earlier) return;
    const events = await journal.read(runId);
    if (new Projection(events).report().run.discarded) continue;
    yield { runId, ids: JSON.stringify(events).match(/\b[\da-f]{40,64}\b/g) ?? [] };
  }
}

async function deleteFromRemote(run: RunView, { origin, stateDir }: RunWork): Promise<string | undefined> {
  const [remote, branch] = [remoteName({}), `espalier/${run.runId}`];
  const fate = await removeFromRemote(
    { runId: run.runId, base: run.detached?.code ?? "", head: run.head },
    { cwd: origin, stateDir, remote },
  );
  if (fate === "proposed")
    printNote(`A pull request names ${branch}, so it stays. To delete it: git push ${remote} --delete ${branch}`);
  return fate === "deleted" ? `${branch} on "${remote}"` : undefined;
}

/** The name of the branch, if there was one. */
async function deleteBranch(run: RunView, work: RunWork): Promise<string | undefined> {
  const root = checkoutOf(run, work);
  if (!root && run.branch) printNote(`The run's repository was not found, so any branch ${run.branch} there stays.`);
  try {
    if (run.detached) return await deleteFromRemote(run, work);
    return root && (await removeBranch(work, root));
  } catch (error) {
    const inUse = error instanceof WorkspaceError && error.code === "branch_in_use";
    throw inUse ? new CommandError(`Nothing was discarded. ${error.message}`, 1) : error;
  }
}

/** Each step can be repeated, so a discard that was cut short is finished by the next. */
export function discard(runId: string): Promise<number> {
  return withRun(runId, async ({ journal, stateDir }) => {
    const refusal = refusalOf((await readRun(journal, runId)).run);
    if (refusal) throw new CommandError(`Nothing was discarded: run ${runId} ${refusal}`, 1);
    // As its owner, this process keeps a resume from starting meanwhile.
    const writer = await journal.claim(runId);
    try {
      const { run } = await readRun(journal, runId);
      // Someone may have given it back to the workers since the first look.
      if (run.queued) throw new CommandError(`Nothing was discarded: run ${runId} ${refusalOf(run)}`, 1);
      const origin = run.detached ? projectRoot(process.cwd()) : startOf(run, stateDir).origin;
      const work = { stateDir, runId, origin };
      const branch = !run.discarded && run.snapshot && (await deleteBranch(run, work));
      await endTaggedProcesses(run.processTag);
      if (!run.discarded) await writer.append(Object.assign({ idle: true }, { type: "run.discarded" as const }));
      const { busy } = await removeSavedWork(work, laterRuns(journal, runId));
      if (busy) printNote('A run is saving its work, so the disk space is freed by the next "espalier prune".');
      print(
        run.discarded
          ? `Run ${runId} was already discarded.`
          : `Discarded run ${runId}: its saved files${branch ? ` and the branch ${branch}` : ""} are gone. Its journal stays.`,
      );
      return 0;
    } finally {
      await writer.release();
    }
  });
}
