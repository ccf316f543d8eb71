import type { StoredMemory } from "../store/contract.js";
import type { Session } from "./connections.js";

export interface MemoryRow {
  bank: string;
  id: string;
  text: string;
  tags: string;
  metadata: string;
  time: number;
}

/** A bank and one exact set of tags. */
export interface Scope {
  scope: number;
  memories: number;
  /** Of all its memories, in terms. */
  length: number;
}

export const selectMemories = "SELECT m.*, s.tags FROM memories AS m CROSS JOIN scopes AS s ON s.scope = m.scope";

export function memoryOf({ bank, id, text, tags, metadata, time }: MemoryRow): StoredMemory {
  return {
    bank,
    id,
    text: JSON.parse(text),
    tags: JSON.parse(tags),
    metadata: JSON.parse(metadata),
    timestamp: new Date(time).toISOString(),
  };
}

/** How FTS5 and `memories.terms` spell a term's number. */
export const tokenOf = (termNumber: number): string => termNumber.toString(36);

/** The scopes whose tags are a subset of the reader's, which must be sorted. Other scopes cost nothing. */
export function visibleScopes({ sql }: Session, { bank, tags }: { bank: string; tags: readonly string[] }): Scope[] {
  const subsets = Array.from({ length: 2 ** tags.length }, (_, bits) => tags.filter((_, at) => bits & (1 << at)));
  const select = sql<Scope>("SELECT scope, memories, length FROM scopes WHERE bank = ? AND tags = ?");
  return subsets.flatMap((subset) => select.get(bank, JSON.stringify(subset)) ?? []);
}
