import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../errors.js";
import type { StoredEvent } from "./events.js";
import type { Journal, RunSummary } from "./journal.js";

const pollMs = 200;
/** Long enough for a database server to restart. */
const outageMs = 120_000;

export interface FollowOptions {
  /** The `seq` of the last event that the caller has. Default: it has none. */
  after?: number;
  onEvent?(event: StoredEvent): void;
  /** Stops the following, and not the run. */
  signal?: AbortSignal;
}

/** Gives each event once and in order, whoever writes it, until the run has stopped. Resolves to how it then stands. */
export async function followRun(
  journal: Journal,
  runId: string,
  { after = 0, onEvent, signal }: FollowOptions = {},
): Promise<RunSummary> {
  let answeredAt = Number.NEGATIVE_INFINITY;
  for (let last = after; ; await sleep(pollMs)) {
    try {
      // Asked first, so that the read below holds every event of a run that is over.
      const summary = await journal.get(runId);
      for (const event of await journal.read(runId, { after: last })) {
        last = event.seq;
        onEvent?.(event);
      }
      if (summary && (summary.status !== "running" || signal?.aborted)) return summary;
      answeredAt = performance.now();
    } catch (error) {
      if (!hasCode(error, "journal_unusable") || signal?.aborted || performance.now() - answeredAt > outageMs)
        throw error;
    }
  }
}
