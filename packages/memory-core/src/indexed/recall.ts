import { type Depth, queryTerms } from "../ranking/query.js";
import { rank } from "../ranking/score.js";
import { loadSpecificity } from "../ranking/specificity.js";
import type { StoredMemory } from "../store/contract.js";
import { loadTokenizer } from "../tokens.js";
import { Candidates, type LoadedCandidate } from "./candidates.js";
import { pagesOf } from "./pacing.js";
import { memoryOf, type Scope, scopeTagsOf } from "./rows.js";
import { lookUpTerms, searchIndex } from "./search.js";
import type { Meaning } from "./semantics.js";
import type { Reader } from "./storage.js";

export interface Recall {
  bank: string;
  query: string;
  tags: readonly string[];
  maxTokens: number;
  depth: Depth;
  exclude: Readonly<Record<string, string>>;
  /** Absent without a working embedding model. */
  meaning?: Meaning;
}

/** Packing ends when this many characters have been counted in texts that did not fit. */
const maxWastedLength = 500_000;
/** Texts are fetched in pages of about this many terms. */
const pageLength = 20_000;

/** Each text once, fetched as it is needed. */
async function* distinctMemories(reader: Reader, ranked: readonly LoadedCandidate[]): AsyncGenerator<StoredMemory> {
  const seen = new Set<string>();
  const distinct = ranked.filter(({ fingerprint }) => !seen.has(fingerprint) && seen.add(fingerprint));
  for (const page of pagesOf(distinct, pageLength, ({ length }) => length + 50)) {
    for (const row of await reader.memories(page.map(({ key }) => key))) {
      yield memoryOf(row);
      await reader.pause();
    }
  }
}

/** Takes each text that still fits. */
async function textsWithin(memories: AsyncIterable<StoredMemory>, maxTokens: number): Promise<StoredMemory[]> {
  const { count } = await loadTokenizer();
  const packed: StoredMemory[] = [];
  let [left, wasted] = [maxTokens, 0];
  for await (const memory of memories) {
    if (left < 1 || wasted > maxWastedLength) break;
    // No token holds two words, and words are far cheaper to count.
    if ((memory.text.match(/\s[a-z]/gi)?.length ?? 0) > left) continue;
    // A long text is counted whole only if its start does not settle the matter.
    const start = memory.text.slice(0, left * 8);
    const startTokens = count(start);
    const tokens = start === memory.text || startTokens > left + 8 ? startTokens : count(memory.text);
    if (tokens <= left) {
      packed.push(memory);
      left -= tokens;
    } else wasted += start.length;
  }
  return packed;
}

/** The similarity of each memory that has a vector from the model, most similar first, and then newest first. */
async function similaritiesOf(reader: Reader, { meaning, depth }: Recall, scopes: readonly Scope[]) {
  if (!meaning) return new Map<number, number>();
  const cosines = await reader.cosines(meaning.vector, { scopes, model: meaning.model, limit: depth.vectors });
  const similar = cosines
    .map(([key, cosine]) => [key, meaning.similarity(cosine)] as const)
    .filter(([, similarity]) => similarity > 0);
  return new Map(similar.sort((a, b) => b[1] - a[1] || b[0] - a[0]));
}

export async function recallMemories(reader: Reader, recall: Recall): Promise<StoredMemory[]> {
  const { bank, tags, query, depth, exclude, maxTokens } = recall;
  const scopes = await reader.scopes(bank, scopeTagsOf(tags));
  if (scopes.length === 0) return [];
  const terms = await lookUpTerms(reader, { terms: queryTerms(query, await loadSpecificity()), scopes });
  const similarities = await similaritiesOf(reader, recall, scopes);

  const candidates = new Candidates(reader, { terms, exclude, similarities });
  await candidates.take(await searchIndex(reader, { terms, depth }), depth.candidates);
  await candidates.take(similarities.keys(), depth.candidates);

  const memories = scopes.reduce((sum, scope) => sum + scope.memories, 0);
  const meanLength = scopes.reduce((sum, scope) => sum + scope.length, 0) / memories;
  const ranked = rank([...candidates.loaded.values()], { terms, memories, meanLength });
  return textsWithin(distinctMemories(reader, ranked), maxTokens);
}
