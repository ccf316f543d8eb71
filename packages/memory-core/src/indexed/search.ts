import { type Depth, planSearch, type QueryTerm, type WeighedTerm, weigh } from "../ranking/query.js";
import type { Scope } from "./rows.js";
import type { Reader } from "./storage.js";

export interface IndexedTerm extends WeighedTerm {
  /** One for each visible scope that has the term. */
  numbers: number[];
}

const [blockSize, blocksBetweenPauses] = [32, 300];

/** Weighs a query's terms by the visible scopes alone. A database's own ranking would count every bank and tag. */
export async function lookUpTerms(
  reader: Reader,
  { terms, scopes }: { terms: Iterable<QueryTerm>; scopes: readonly Scope[] },
): Promise<IndexedTerm[]> {
  const asked: QueryTerm[] = [];
  for (const term of terms) {
    asked.push(term);
    await reader.pause();
  }
  const names = asked.map(({ term }) => term);
  const total = scopes.reduce((sum, { memories }) => sum + memories, 0);
  const found: IndexedTerm[] = [];
  for (const rows of await reader.terms(names, scopes)) {
    const memories = rows.reduce((sum, row) => sum + row.memories, 0);
    const weighed = weigh(asked[found.length] as QueryTerm, { memories, total });
    found.push({ ...weighed, numbers: rows.map(({ number }) => number) });
    await reader.pause();
  }
  return found;
}

/** The keys of the memories that have any of the searched terms, by the weight that they have and then newest first. */
export async function searchIndex(
  reader: Reader,
  { terms, depth }: { terms: readonly IndexedTerm[]; depth: Depth },
): Promise<Iterable<number>> {
  const searches = planSearch(terms, depth).map(([{ numbers, weight }, limit]) => ({ numbers, weight, limit }));
  // Keys come in order and lie close together, so blocks of sums are far cheaper than a map with an entry for each.
  const blocks = new Map<number, number[]>();
  for await (const [{ weight }, keys] of reader.postings(searches)) {
    let [start, sums] = [-1, [] as number[]];
    for (const key of keys) {
      const offset = key % blockSize;
      if (key - offset !== start) {
        start = key - offset;
        sums = blocks.get(start) ?? new Array(blockSize).fill(0);
        blocks.set(start, sums);
      }
      sums[offset] = (sums[offset] as number) + weight;
    }
    await reader.pause();
  }
  const byWeight = new Map<number, number[]>();
  let sorted = 0;
  for (const [start, sums] of blocks) {
    sums.forEach((weight, offset) => {
      if (weight > 0 && !byWeight.get(weight)?.push(start + offset)) byWeight.set(weight, [start + offset]);
    });
    if (++sorted % blocksBetweenPauses === 0) await reader.pause();
  }
  return inOrder(byWeight);
}

/** Sorts no more keys than are taken. */
function* inOrder(byWeight: ReadonlyMap<number, number[]>): Generator<number> {
  for (const weight of Float64Array.from(byWeight.keys()).sort().reverse()) {
    yield* new Float64Array(byWeight.get(weight) ?? []).sort().reverse();
  }
}
