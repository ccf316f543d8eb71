import type { RunEvent, StoredEvent } from "./events.js";

export interface GroupCommit {
  append(event: RunEvent): Promise<StoredEvent>;
  /** Resolves when every append so far has been committed or has failed. */
  flush(): Promise<void>;
}

interface Waiting {
  stored: StoredEvent;
  row: Row;
  resolve(stored: StoredEvent): void;
  reject(error: unknown): void;
}

export interface Row {
  event: RunEvent;
  seq: number;
  at: number;
}

/**
 * Gathers the appends of one turn of the event loop into one call of `commit`, and so into one sync of the disk.
 * Those that come while a commit is under way share the next.
 */
export function groupCommit(
  run: { runId: string; lastSeq: number },
  commit: (rows: Row[]) => void | Promise<void>,
): GroupCommit {
  let seq = run.lastSeq;
  let waiting: Waiting[] = [];
  let failure: { error: unknown } | undefined;
  let committed = Promise.resolve();

  async function commitWaiting(): Promise<void> {
    await new Promise(setImmediate);
    const batch = waiting;
    waiting = [];
    try {
      if (failure) throw failure.error;
      await commit(batch.map(({ row }) => row));
      for (const { stored, resolve } of batch) resolve(stored);
    } catch (error) {
      failure = { error };
      for (const { reject } of batch) reject(error);
    }
  }

  const append = (event: RunEvent): Promise<StoredEvent> =>
    new Promise((resolve, reject) => {
      const row = { event, seq: ++seq, at: Date.now() };
      // On Node 20, adding keys after a leading spread is ten times slower than this.
      const stored = Object.assign({}, event, { runId: run.runId, seq: row.seq, at: row.at });
      if (waiting.push({ row, stored, resolve, reject }) === 1) committed = committed.then(commitWaiting);
    });
  return { append, flush: () => committed };
}
