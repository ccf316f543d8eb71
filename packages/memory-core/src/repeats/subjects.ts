import { isTaskTerm, type Word, wordsOf } from "../ranking/words.js";
import type { StoredMemory } from "../store/contract.js";
import { isClaim, passagesOf } from "./passages.js";

/** The share of their words that two statements on one subject have in common. */
const leastOverlap = 0.5;

/** The share of two sets that they have in common, from 0 to 1. */
export function overlapOf(one: ReadonlySet<string>, other: ReadonlySet<string>): number {
  let shared = 0;
  for (const term of one) if (other.has(term)) shared++;
  return (2 * shared) / (one.size + other.size || 1);
}

/** Numbers, and words such as "not", are what two statements on one subject differ in, so they are left out. */
export function subjectOf(text: string, cache?: Map<string, Word[]>): Set<string> {
  return new Set(wordsOf(text, cache).flatMap(({ term }) => (/^(?:\d+|never|alway)$/.test(term) ? [] : term)));
}

/** For each memory, the newer ones that speak of its subject, newest first. */
export function newerOnSubject(memories: readonly StoredMemory[]): Map<StoredMemory, StoredMemory[]> {
  const cache = new Map<string, Word[]>();
  const newestFirst = memories
    .toSorted((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp))
    .map((memory) => ({
      memory,
      claims: passagesOf(memory)
        .filter(isClaim)
        .slice(0, 20)
        .map(({ text, line }) => {
          const subject = subjectOf(text.slice(0, 2000), cache);
          // Any two outcomes say that something was fixed and that tests pass.
          return line.part === "outcome" ? new Set([...subject].filter((term) => !isTaskTerm(term))) : subject;
        }),
    }));
  return new Map(
    newestFirst.map(({ memory, claims }, index) => {
      const newer = newestFirst
        .slice(0, index)
        .filter((other) => other.memory.timestamp !== memory.timestamp)
        .filter((other) => other.claims.some((said) => claims.some((own) => overlapOf(own, said) >= leastOverlap)));
      return [memory, newer.map((other) => other.memory)];
    }),
  );
}
