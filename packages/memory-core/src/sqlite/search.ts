import { type Depth, planSearch, type QueryTerm, type WeighedTerm, weigh } from "../ranking/query.js";
import type { Session } from "./connections.js";
import { type Scope, tokenOf } from "./rows.js";

export interface IndexedTerm extends WeighedTerm {
  /** One for each visible scope that has the term. */
  tokens: string[];
}

const pageSize = 10_000;

/** Weighs a query's terms by the visible scopes alone. FTS5's own `bm25()` would count every bank and tag. */
export async function lookUpTerms(
  { sql, pause }: Session,
  { terms, scopes }: { terms: Iterable<QueryTerm>; scopes: readonly Scope[] },
): Promise<IndexedTerm[]> {
  const select = sql<{ number: number; memories: number }>(
    "SELECT number, memories FROM terms WHERE scope = ? AND term = ?",
  );
  const total = scopes.reduce((sum, { memories }) => sum + memories, 0);
  const found: IndexedTerm[] = [];
  for (const term of terms) {
    const rows = scopes.flatMap(({ scope }) => select.get(scope, term.term) ?? []);
    const memories = rows.reduce((sum, row) => sum + row.memories, 0);
    found.push({ ...weigh(term, { memories, total }), tokens: rows.map(({ number }) => tokenOf(number)) });
    await pause();
  }
  return found;
}

/** The keys of the memories that have any of the searched terms, by the weight that they have and then newest first. */
export async function searchIndex(
  { sql, pause }: Session,
  { terms, depth }: { terms: readonly IndexedTerm[]; depth: Depth },
): Promise<Iterable<number>> {
  const select = sql<{ keys: string }>(
    `SELECT json_group_array(rowid) AS keys
     FROM (SELECT rowid FROM search WHERE search MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)`,
  );
  const weights = new Map<number, number>();
  for (const [{ tokens, weight }, postings] of planSearch(terms, depth)) {
    let below = Number.MAX_SAFE_INTEGER;
    for (let left = postings; left > 0; left -= pageSize) {
      // FTS5 seeks only to a bound that is an integer, and the driver binds a number as a float.
      const page = select.get(tokens.join(" OR "), BigInt(below), Math.min(left, pageSize));
      for (const key of JSON.parse(page?.keys ?? "[]") as number[]) {
        weights.set(key, (weights.get(key) ?? 0) + weight);
        below = Math.min(below, key);
      }
      await pause();
    }
  }
  const byWeight = new Map<number, number[]>();
  let sorted = 0;
  for (const [key, weight] of weights) {
    if (!byWeight.get(weight)?.push(key)) byWeight.set(weight, [key]);
    if (++sorted % pageSize === 0) await pause();
  }
  return inOrder(byWeight);
}

/** Sorts no more keys than are taken. */
function* inOrder(byWeight: ReadonlyMap<number, number[]>): Generator<number> {
  for (const weight of Float64Array.from(byWeight.keys()).sort().reverse()) {
    yield* new Float64Array(byWeight.get(weight) ?? []).sort().reverse();
  }
}
