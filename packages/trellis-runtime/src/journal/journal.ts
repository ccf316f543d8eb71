import type { RunEvent, RunStarted, RunStatus, Spend, StoredEvent } from "./events.js";

/** One line about a run, read without its events. */
export interface RunSummary {
  runId: string;
  workflow: string;
  input: unknown;
  /** `interrupted` as soon as the owner of a running run is gone. */
  status: RunStatus;
  startedAt: number;
  /** As of the last time that the run ended. */
  spend?: Spend;
}

/** The right to write one run. At most one exists per run, across all processes. */
export interface RunWriter {
  /**
   * Resolves once the event is durable. Events are stored in the order of the calls. After one append has failed,
   * all later ones do, so the journal never has a hole.
   */
  append(event: RunEvent): Promise<StoredEvent>;
  cancelRequested(): Promise<boolean>;
  release(): Promise<void>;
}

export interface Journal {
  /** Stores the first event and takes ownership. Rejects with `run_exists`. */
  create(runId: string, started: RunStarted): Promise<RunWriter>;
  /** Takes over at once from an owner that is gone. Rejects with `run_owned` or `run_not_found`. */
  claim(runId: string): Promise<RunWriter>;
  /** In order. Rejects with `run_not_found`. */
  read(runId: string, options?: { after?: number }): Promise<StoredEvent[]>;
  get(runId: string): Promise<RunSummary | undefined>;
  /** Newest first. */
  list(options?: { limit?: number }): Promise<RunSummary[]>;
  /** Asks the current owner to cancel. A later owner does not see the request. */
  requestCancel(runId: string): Promise<void>;
  close(): Promise<void>;
}
