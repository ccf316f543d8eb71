import { remoteName } from "@espalier/trellis-runtime/internal";
import { count } from "@espalier/trellis-runtime/projection";
import { pruneRemote, type SucceededRun, WorkspaceError } from "@espalier/workspace";
import { oneLine, print, printWarning } from "../../display/terminal.js";

/** Deletes the refs that these detached runs no longer need, and says so. False if something stood in the way. */
export async function pruneDetached(
  runs: readonly SucceededRun[],
  place: { cwd: string; stateDir: string; dryRun: boolean },
): Promise<boolean> {
  if (runs.length === 0) return true;
  const remote = remoteName({});
  try {
    const { deleted, refused, kept } = await pruneRemote(runs, { ...place, remote });
    const heading = `${place.dryRun ? "Would delete" : "Deleted"} ${count(deleted.length, "ref")} on "${remote}":`;
    if (deleted.length > 0) print([heading, ...deleted].join("\n  "));
    if (kept > 0) print(`"${remote}" keeps the work of ${count(kept, "succeeded run")}, as unmerged or in use.`);
    for (const [ref, reason] of refused) printWarning(`"${remote}" did not delete ${ref}: ${oneLine(reason, 200)}`);
    return refused.size === 0;
  } catch (error) {
    if (!(error instanceof WorkspaceError)) throw error;
    printWarning(`The refs of detached runs were not all pruned. ${error.message}`);
    return false;
  }
}
