import type { OutboxEntry, RunEvent, RunStarted, RunStatus, Spend, StoredEvent } from "./events.js";
import type { Message } from "./steering.js";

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
  /** It counts as `running`, but waits in the queue or for a worker. */
  queued?: true;
  /** The worker that has it. */
  worker?: string;
}

/** The right to write one run. At most one exists per run, across all processes. */
export interface RunWriter {
  /** Higher than that of every earlier owner of the run. */
  readonly epoch: number;
  /**
   * Resolves once the event is durable. Events are stored in the order of the calls. After one append has failed,
   * all later ones do, so the journal never has a hole.
   */
  append(event: RunEvent): Promise<StoredEvent>;
  /** What others have left for the owner. `messages` are all that were ever posted to the run, in order. */
  poll(): Promise<{ cancelRequested: boolean; messages: Message[] }>;
  release(): Promise<void>;
}

/** Of the stores that a run opens when it is given none. The first is the SQLite file in its state folder. */
export const defaultAddresses = { sqlite: "default", postgres: "postgres" } as const;

export interface Undelivered extends OutboxEntry {
  number: number;
  runId: string;
}

/** The outbox entry that an event sends on its way, if any. */
export function outboxEntryOf(event: RunEvent): OutboxEntry | undefined {
  const entry =
    event.type === "memory.queued" ? event : event.type === "task.finished" && !event.digest?.held && event.digest;
  return entry ? { store: entry.store, record: entry.record } : undefined;
}

export interface Journal {
  /** The number of the project that it shows, if it is in the Postgres database at `url`. */
  projectIn?(url: string): number | undefined;
  /** Stores the first event, and those that a fork inherits, at once, and takes ownership. Rejects with `run_exists`. */
  create(runId: string, started: RunStarted, inherited?: readonly RunEvent[]): Promise<RunWriter>;
  /** Takes over at once from an owner that is gone. Rejects with `run_owned` or `run_not_found`. */
  claim(runId: string): Promise<RunWriter>;
  /** In order. Rejects with `run_not_found`. */
  read(runId: string, options?: { after?: number }): Promise<StoredEvent[]>;
  get(runId: string): Promise<RunSummary | undefined>;
  /** Newest first. `inQueue` keeps only the runs that the queue has yet to finish, whether they wait or work. */
  list(options?: { limit?: number; inQueue?: boolean }): Promise<RunSummary[]>;
  /** The `seq` of each run's latest event, by the run's id. With it, a list of many runs reads only those that changed. */
  lastSeqs?(): Promise<Map<string, number>>;
  /**
   * By the run's id: its first event and, if it has ended and has not gone on since, the events from that end on. With
   * it, a list of many runs reads none of their tasks. A run that is unknown or damaged is left out.
   */
  outlines?(runIds: readonly string[]): Promise<Map<string, StoredEvent[]>>;
  /** Asks the current owner to cancel. A later owner does not see the request. */
  requestCancel(runId: string): Promise<void>;
  /** Leaves a message for the run's owners to journal. False if its question or approval already has one. */
  post(runId: string, message: Message): Promise<boolean>;
  /**
   * The memories that no store has taken yet, oldest first. An entry joins them in the same commit as its event: a
   * `memory.queued`, or a `task.finished` whose digest is not held.
   */
  undelivered(): Promise<Undelivered[]>;
  markDelivered(numbers: readonly number[]): Promise<void>;
  /** The output cache, which all runs share. Undefined for a key that was never set. */
  readCache(key: string): Promise<unknown>;
  writeCache(key: string, value: unknown): Promise<void>;
  cacheKeys(): Promise<string[]>;
  close(): Promise<void>;
}
