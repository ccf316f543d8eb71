export type RecallBudget = "low" | "mid" | "high";

export interface MemoryRecord {
  bank: string;
  /** Stable. Writing it again with the same content changes nothing; with other content it corrects the memory. */
  id: string;
  text: string;
  /** A reader sees the memory only when it holds all of these. */
  tags?: readonly string[];
  /**
   * Its origin, such as `run`, `session`, `task` and `role`. It never decides who sees it. `replaces` is the id of a
   * memory of the same bank that this one corrects: a reader who can see this one no longer recalls that.
   */
  metadata?: Readonly<Record<string, string>>;
  /** When it was learned. Default: now. */
  timestamp?: string | number | Date;
}

export interface StoredMemory {
  bank: string;
  id: string;
  text: string;
  /** Sorted. */
  tags: string[];
  metadata: Record<string, string>;
  /** ISO 8601, in UTC. */
  timestamp: string;
}

/** A text that is injected verbatim when a policy names its id. The tag rule holds for it too. */
export interface Primer {
  bank: string;
  id: string;
  text: string;
  tags: string[];
}

export interface Abortable {
  /** The call then rejects promptly. A write may or may not have happened, and is safe to repeat. */
  signal?: AbortSignal;
}

export interface RecallRequest extends Abortable {
  bank: string;
  /** Any text, of any length and language. Nothing in it is syntax. */
  query: string;
  /** The tags that the reader holds. Default: none. */
  tags?: readonly string[];
  /** The o200k tokens of the returned texts add up to no more than this. */
  maxTokens: number;
  /** How deep to search. Default: `mid`. */
  budget?: RecallBudget;
  /** Leaves out the memories whose metadata has all of these values. */
  exclude?: Readonly<Record<string, string>>;
  /** The memories that fail this are as if absent: they correct none, and stand in for none that they repeat. */
  only?(memory: StoredMemory): boolean;
  /** Lets the store cut from a memory the sentences that other returned memories say, so that they use no tokens. */
  shorten?: boolean;
}

export interface LatestRequest {
  bank: string;
  limit: number;
  /** Which memories count. */
  only(memory: StoredMemory): boolean;
  /** Words that `only` wants, in any case, in the id, text, tags or metadata. The store may skip what lacks one. */
  mentioning?: string;
}

export interface Latest {
  /** Newest first. */
  memories: StoredMemory[];
  /** How many older memories were left unread once the limit was reached, and might count too. */
  unread: number;
}

/**
 * No operation reaches beyond the bank that it names. Any number of processes may read and write at once.
 * `list`, `latest`, `history`, `forget`, `listPrimers` and `forgetPrimer` are for the bank's owner, and ignore the tag
 * rule.
 */
export interface MemoryStore {
  /** Names the storage behind it, so that a digest that is waiting for one store never goes to another. */
  readonly id?: string;
  /** How long a task waits for its recall from this store. Default: 5 seconds. */
  readonly recallTimeoutMs?: number;
  /** Checks all records before it writes any. When it resolves they are durable and can be recalled. */
  retain(records: readonly MemoryRecord[], options?: Abortable): Promise<void>;
  /** Best first. Empty when nothing is relevant. */
  recall(request: RecallRequest): Promise<StoredMemory[]>;
  /** Those of `ids` that exist, have text and are visible to `tags`, in the order asked. */
  primers(request: { bank: string; ids: readonly string[]; tags?: readonly string[] } & Abortable): Promise<Primer[]>;

  /** The banks that hold anything, by name. */
  banks(): Promise<string[]>;
  /** Every memory of the bank, oldest first. */
  list(request: { bank: string }): Promise<StoredMemory[]>;
  /** The end of `list`, without tallies, in a store that can give it without reading the whole bank. */
  latest?(request: LatestRequest): Promise<Latest>;
  /** The texts that a memory had before it was corrected, oldest first, in a store that keeps them. */
  history?(request: { bank: string; id: string }): Promise<StoredMemory[]>;
  /** Removes a memory and its history. False if there was none. */
  forget(request: { bank: string; id: string }): Promise<boolean>;

  putPrimer(primer: Omit<Primer, "tags"> & { tags?: readonly string[] }): Promise<void>;
  listPrimers(request: { bank: string }): Promise<Primer[]>;
  forgetPrimer(request: { bank: string; id: string }): Promise<boolean>;

  close(): Promise<void>;
}

/** The stores on SQLite and Postgres, which both have an id and keep each memory's history. */
export type BuiltInMemoryStore = MemoryStore & Required<Pick<MemoryStore, "id" | "history">>;
