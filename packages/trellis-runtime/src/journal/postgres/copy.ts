import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../errors.js";
import type { Journal } from "../journal.js";
import { defaultAddresses } from "../journal.js";
import type { PostgresJournal } from "./journal.js";

/** Run ids, by what became of them. */
export interface Copied {
  copied: string[];
  /** The target already holds all their events. */
  present: string[];
  /** Left out, since they have a live owner. */
  running: string[];
  /** Left out, since the target has another run of that id, or one that has gone another way since an earlier copy. */
  different: string[];
}

/** Copies every run and the output cache. Each run arrives whole or not at all, and it is safe to repeat. */
export async function copyJournal({ from, to }: { from: Journal; to: PostgresJournal }): Promise<Copied> {
  const result: Copied = { copied: [], present: [], running: [], different: [] };

  const { sqlite, postgres } = defaultAddresses;

  async function copy(runId: string): Promise<keyof Copied> {
    // As its owner, so that nobody resumes it halfway.
    const writer = await from.claim(runId).catch((error: unknown) => {
      if (!hasCode(error, "run_owned")) throw error;
    });
    if (!writer) return "running";
    try {
      const events = await from.read(runId);
      if (await to.get(runId)) {
        return isDeepStrictEqual((await to.read(runId)).slice(0, events.length), events) ? "present" : "different";
      }
      const entries = (await from.undelivered())
        .filter((entry) => entry.runId === runId)
        .map(({ store, record }) => ({ store: store === sqlite ? postgres : store, record }));
      await to.adopt({ events, entries, messages: (await writer.poll()).messages });
      return "copied";
    } finally {
      await writer.release();
    }
  }

  for (const { runId } of (await from.list()).toReversed()) result[await copy(runId)].push(runId);
  const cached = new Set(await to.cacheKeys());
  for (const key of await from.cacheKeys()) if (!cached.has(key)) await to.writeCache(key, await from.readCache(key));
  return result;
}
