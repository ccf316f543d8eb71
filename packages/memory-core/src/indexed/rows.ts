import type { Primer, StoredMemory } from "../store/contract.js";

export interface Address {
  bank: string;
  id: string;
}

/** Texts, tags, runs and metadata are stored as JSON, which keeps lone surrogates and NUL. */
export interface PrimerRow extends Address {
  text: string;
  tags: string;
}

export interface MemoryRow extends PrimerRow {
  metadata: string;
  time: number;
}

export interface IndexedRow extends MemoryRow {
  key: number;
  scope: number;
  run: string | null;
  /** Equal for equal texts. */
  fingerprint: string;
  /** The tokens of the text's terms, in order, with spaces between. */
  terms: string;
}

/**
 * A bank and one exact set of tags. Counts and term numbers belong to a scope, so a reader's search meets nothing that
 * it may not see.
 */
export interface Scope {
  scope: number;
  memories: number;
  /** Of all its memories, in terms. */
  length: number;
}

export function primerOf({ bank, id, text, tags }: PrimerRow): Primer {
  return { bank, id, text: JSON.parse(text), tags: JSON.parse(tags) };
}

export function memoryOf(row: MemoryRow): StoredMemory {
  return { ...primerOf(row), metadata: JSON.parse(row.metadata), timestamp: new Date(row.time).toISOString() };
}

export function primerRowOf({ bank, id, text, tags }: Primer): PrimerRow {
  return { bank, id, text: JSON.stringify(text), tags: JSON.stringify(tags) };
}

/** How a row spells a term's number. */
export const tokenOf = (termNumber: number): string => termNumber.toString(36);

export const termNumbersOf = ({ terms }: Pick<IndexedRow, "terms">): number[] =>
  Array.from(new Set(terms.split(" ")), (token) => Number.parseInt(token, 36));

/** The sets of tags that a reader can see: the subsets of its own, which must be sorted. Other sets cost nothing. */
export function visibleTagSets(tags: readonly string[]): string[] {
  return Array.from({ length: 2 ** tags.length }, (_, bits) =>
    JSON.stringify(tags.filter((_, at) => bits & (1 << at))),
  );
}
