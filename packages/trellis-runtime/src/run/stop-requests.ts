/** The status that a run ends in when it is stopped from outside. It is the `reason` of the stopper's signal. */
type StopStatus = "cancelled" | "interrupted";

export interface StopSources {
  /** Cancels the run. */
  signal?: AbortSignal;
  /** Stops the run so that it can be resumed. */
  interrupt?: AbortSignal;
  /** Reads what other processes have asked of the run, and aborts the stopper if that is a cancel. */
  readInbox(): Promise<void>;
}

const pollMs = 200;

/** Aborts `stopper` when a run's owner is asked to stop, or has lost its journal or its run. The result ends the watch. */
export function watchStopRequests(stopper: AbortController, { signal, interrupt, readInbox }: StopSources): () => void {
  const stop = (status: StopStatus): void => stopper.abort(status);
  const done = new AbortController();
  for (const [source, status] of [
    [signal, "cancelled"],
    [interrupt, "interrupted"],
  ] as const) {
    if (source?.aborted) stop(status);
    source?.addEventListener("abort", () => stop(status), { signal: done.signal });
  }
  const polling = setInterval(() => readInbox().catch(() => stop("interrupted")), pollMs);
  return () => {
    clearInterval(polling);
    done.abort();
  };
}
