import { setTimeout as sleep } from "node:timers/promises";
import { EspalierError } from "../errors.js";
import type { DriveOptions, RunResult, StoreOptions } from "./options.js";
import { asOwner } from "./run.js";
import { withStore } from "./store.js";

const cancelPatienceMs = 60_000;

/**
 * Cancels a run, whichever process owns it, and resolves when none of its agents is left. What was merged stays on
 * its branch, and it can be resumed. A run that has already ended keeps its status.
 */
export async function cancelRun(
  runId: string,
  options: StoreOptions & Pick<DriveOptions, "openWorkspace"> = {},
): Promise<RunResult["status"]> {
  return withStore(options, async (store) => {
    for (const deadline = Date.now() + cancelPatienceMs; Date.now() < deadline; await sleep(100)) {
      if ((await store.journal.get(runId))?.status === "running") {
        await store.journal.requestCancel(runId);
        continue;
      }
      const writer = await store.journal.claim(runId).catch((error: unknown) => {
        if (!(error instanceof EspalierError && error.code === "run_owned")) throw error;
      });
      if (!writer) continue;
      return asOwner(store, { ...options, runId, writer }, async (owner) => {
        const { status } = owner.found;
        const over = status === "succeeded" || status === "failed" || status === "cancelled";
        return over ? status : (await owner.end({ status: "cancelled" })).status;
      });
    }
    throw new EspalierError(
      "run_owned",
      `The process that owns run ${runId} does not answer. If it is suspended, continue it or kill it, then cancel again.`,
    );
  });
}
