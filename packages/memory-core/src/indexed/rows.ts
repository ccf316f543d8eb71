import type { Primer, StoredMemory } from "../store/contract.js";
import { MemoryError, visibleTagSets } from "../store/records.js";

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

function decode<Value>({ bank, id }: Address, json: string): Value {
  try {
    return JSON.parse(json);
  } catch (cause) {
    const what = `${JSON.stringify(id)} in the bank ${JSON.stringify(bank)}`;
    throw new MemoryError("store_refused", `${what} is damaged. Restore the store, or forget that id.`, { cause });
  }
}

export function primerOf(row: PrimerRow): Primer {
  return { bank: row.bank, id: row.id, text: decode(row, row.text), tags: decode(row, row.tags) };
}

export function memoryOf(row: MemoryRow): StoredMemory {
  const { bank, id, text, tags } = primerOf(row);
  return { bank, id, text, tags, metadata: decode(row, row.metadata), timestamp: new Date(row.time).toISOString() };
}

export function primerRowOf({ bank, id, text, tags }: Primer): PrimerRow {
  return { bank, id, text: JSON.stringify(text), tags: JSON.stringify(tags) };
}

/** How a row spells a term's number. */
export const tokenOf = (termNumber: number): string => termNumber.toString(36);

/** The numbers of a row's terms, in order. A recall reads very many, so this makes no strings. */
export function numbersOf(terms: string): number[] {
  const numbers: number[] = [];
  let number = 0;
  for (let at = 0; at < terms.length; at++) {
    const code = terms.charCodeAt(at);
    if (code === 32) numbers.push(number);
    number = code === 32 ? 0 : number * 36 + code - (code < 97 ? 48 : 87);
  }
  numbers.push(number);
  return numbers;
}

export const termNumbersOf = ({ terms }: Pick<IndexedRow, "terms">): number[] => [...new Set(numbersOf(terms))];

/** The `tags` of the scopes that a reader can see, if its own are sorted. Other scopes cost nothing. */
export const scopeTagsOf = (tags: readonly string[]): string[] =>
  visibleTagSets(tags).map((set) => JSON.stringify(set));
