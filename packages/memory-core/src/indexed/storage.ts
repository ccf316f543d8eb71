// What the SQLite and Postgres stores each supply. They keep and fetch rows, and every decision is made in this folder.

import type { Address, IndexedRow, MemoryRow, PrimerRow, Scope } from "./rows.js";

type Soon<Value> = Value | Promise<Value>;
/** A database in this process gives rows as they are taken, so that the caller can pause between them. */
type Rows<Row> = Soon<Iterable<Row>>;

/** Call it between bounded steps. Every few milliseconds it lets the event loop run, and it rejects on abort. */
export type Pause = () => Promise<void>;

export interface TermRow {
  number: number;
  /** How many memories of the scope have the term. */
  memories: number;
}

export interface CandidateRow extends Pick<IndexedRow, "key" | "run" | "time" | "fingerprint" | "metadata" | "terms"> {
  /** The keys of the memories just before it in its scope and run, and just after it, nearest first. */
  before: number[];
  after: number[];
}

export interface TermSearch {
  /** The term's number in each scope that has it. */
  numbers: readonly number[];
  /** How many of the newest memories that have it to give. */
  limit: number;
}

/** The newest memories of some scopes, and the model whose vectors count. */
export interface Reach {
  scopes: readonly Scope[];
  limit: number;
  model: string;
}

export interface VectorRow {
  key: number;
  model: string;
  vector: Float32Array;
}

/** One moment of the database. */
export interface Reader {
  pause: Pause;
  /** Those of the sets of tags that the bank has memories under. */
  scopes(bank: string, tagSets: readonly string[]): Soon<Scope[]>;
  /** For each term in turn, its rows in the scopes. */
  terms(terms: readonly string[], scopes: readonly Scope[]): Rows<TermRow[]>;
  /** For each search in turn, the keys that it finds, in one piece or several. */
  postings<Search extends TermSearch>(searches: readonly Search[]): AsyncIterable<[Search, number[]]>;
  /** Those that exist, in the order asked. */
  candidates(keys: readonly number[]): Rows<CandidateRow>;
  /** Those that exist, in the order asked. */
  memories(keys: readonly number[]): Rows<IndexedRow>;
  /** For each address in turn, its memory. */
  find(addresses: readonly Address[]): Rows<IndexedRow | undefined>;
  /** The cosine of each stored vector with a unit vector. */
  cosines(vector: Float32Array, reach: Reach): Soon<[key: number, cosine: number][]>;
  /** Newest first. */
  keysWithoutVector(reach: Reach): Soon<number[]>;
  /** Some of the memories that a migration marked to be indexed again. */
  stale(limit: number): Soon<(Address & { key: number })[]>;

  banks(): Soon<string[]>;
  list(bank: string): Iterable<IndexedRow> | AsyncIterable<IndexedRow>;
  /** Of the memories whose stored columns have every piece, in any case of ASCII, and whose metadata lacks `without`. */
  keysNewestFirst(bank: string, filter: { pieces: readonly string[]; without: string }): Soon<number[]>;
  /** Oldest first. */
  history(address: Address): Soon<MemoryRow[]>;
  /** Those of `ids` that exist, in the order asked. Without `ids`, all of the bank's, by id. */
  primers(bank: string, ids?: readonly string[]): Soon<PrimerRow[]>;
}

/** What new memories add to one scope. */
export interface Tally {
  bank: string;
  tags: string;
  memories: number;
  length: number;
  /** How many of them have each term. */
  terms: Map<string, number>;
}

export interface Reindexing {
  row: IndexedRow;
  terms: string;
}

/** One transaction, which is all or nothing. */
export interface Writer {
  pause: Pause;
  /** About how many characters of records to write in one step. */
  batchLength: number;
  /** Keeps other writers out of the banks until the end. It comes before any other use of their memories. */
  lock(banks: readonly string[]): Soon<void>;
  find: Reader["find"];
  /** Gives the scope's number and those of the terms, creating what is new. */
  count(tally: Tally): Soon<{ scope: number; numbers: ReadonlyMap<string, number> }>;
  /** Gives their keys, which rise in the order given and are never used twice. */
  insert(rows: readonly Omit<IndexedRow, "key">[]): Soon<number[]>;
  /** Takes memories out of everything but their history. */
  remove(rows: readonly IndexedRow[]): Soon<void>;
  /** Gives memories other terms, which have been counted, and takes their old ones out of the counts. */
  reindex(changes: readonly Reindexing[]): Soon<void>;
  /** Takes a migration's mark off memories. */
  unmark(keys: readonly number[]): Soon<void>;
  addHistory(rows: readonly MemoryRow[]): Soon<void>;
  removeHistory(address: Address): Soon<void>;
  /** A memory that was corrected or forgotten meanwhile gets none. */
  saveVectors(rows: readonly VectorRow[]): Soon<void>;
  putPrimer(row: PrimerRow): Soon<void>;
  /** False if there was none. */
  removePrimer(address: Address): Soon<boolean>;
}

export interface Storage {
  readonly id: string;
  read<Result>(work: (reader: Reader) => Soon<Result>, signal?: AbortSignal): Promise<Result>;
  write<Result>(work: (writer: Writer) => Soon<Result>, signal?: AbortSignal): Promise<Result>;
  /** A write that says whether it deleted anything, so that a storage can wipe the traces. */
  erase(work: (writer: Writer) => Soon<boolean>): Promise<boolean>;
  /** Waits for the calls under way. */
  close(): Promise<void>;
}
