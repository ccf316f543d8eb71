// Corrections are found through the index of terms, so a reader meets only those of the scopes that it can see.

import { createHash } from "node:crypto";
import type { StoredMemory } from "../store/contract.js";
import { replacedId } from "../store/corrections.js";
import { memoryOf, type Scope } from "./rows.js";
import type { Reader } from "./storage.js";

/** No word of a text starts with ">". Every correction has this term. */
const anyCorrection = ">";
/** This many of the newest corrections apply to every result, even if what they replace was not found. */
const mostRecent = 100;
/** Of one memory's corrections, this many of the newest are read. */
const mostOfOne = 20;

const termFor = (id: string): string => `>${createHash("sha256").update(id).digest("base64url").slice(0, 22)}`;

/** The terms under which a correction is found from the memory that it replaces. */
export function correctionTerms(memory: StoredMemory): string[] {
  const replaces = replacedId(memory);
  return replaces ? [anyCorrection, termFor(replaces)] : [];
}

/** The corrections that a reader can see, of these memories and of each other, and the memories that they replace. */
export async function relatedByCorrection(
  reader: Reader,
  { bank, scopes, memories }: { bank: string; scopes: readonly Scope[]; memories: readonly StoredMemory[] },
): Promise<StoredMemory[]> {
  const having = async (terms: readonly string[], limit: number): Promise<StoredMemory[]> => {
    const searches = [...(await reader.terms(terms, scopes))]
      .filter((rows) => rows.length > 0)
      .map((rows) => ({ numbers: rows.map(({ number }) => number), limit }));
    const keys: number[] = [];
    for await (const [, found] of reader.postings(searches)) keys.push(...found);
    await reader.pause();
    return keys.length > 0 ? Array.from(await reader.memories(keys), memoryOf) : [];
  };
  const recent = await having([anyCorrection], mostRecent);
  if (recent.length === 0) return [];
  const known = new Map(recent.map((memory) => [memory.id, memory]));
  // Unless those were all, the rest are followed from each memory in turn.
  for (let ids = [...memories, ...recent].map(({ id }) => id); recent.length === mostRecent && ids.length > 0; ) {
    const found = (await having([...new Set(ids)].map(termFor), mostOfOne)).filter(({ id }) => !known.has(id));
    for (const memory of found) known.set(memory.id, memory);
    ids = found.map(({ id }) => id);
  }
  const replaced = new Set([...known.values()].flatMap((memory) => replacedId(memory) ?? []));
  const visible = new Set(scopes.map(({ scope }) => scope));
  for (const row of await reader.find([...replaced].filter((id) => !known.has(id)).map((id) => ({ bank, id })))) {
    if (row && visible.has(row.scope)) known.set(row.id, memoryOf(row));
  }
  return [...known.values()];
}
