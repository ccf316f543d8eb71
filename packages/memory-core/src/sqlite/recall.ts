import { type Depth, queryTerms } from "../ranking/query.js";
import { rank } from "../ranking/score.js";
import { loadSpecificity } from "../ranking/specificity.js";
import type { StoredMemory } from "../store/contract.js";
import { loadTokenizer } from "../tokens.js";
import { Candidates, type LoadedCandidate } from "./candidates.js";
import type { Session } from "./connections.js";
import { type MemoryRow, memoryOf, selectMemories, visibleScopes } from "./rows.js";
import { lookUpTerms, searchIndex } from "./search.js";
import { compareVectors, type Meaning } from "./vectors.js";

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

/** Takes each text that still fits, once. */
async function pack({ sql, pause }: Session, ranked: readonly LoadedCandidate[], maxTokens: number) {
  const { count } = await loadTokenizer();
  const packed: StoredMemory[] = [];
  const seen = new Set<string>();
  let [left, wasted] = [maxTokens, 0];
  for (const { key, fingerprint } of ranked) {
    if (left < 1 || wasted > maxWastedLength) break;
    if (seen.has(fingerprint)) continue;
    seen.add(fingerprint);
    await pause();
    const memory = memoryOf(sql(`${selectMemories} WHERE m.key = ?`).get(key) as MemoryRow);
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

export async function recallMemories(session: Session, recall: Recall): Promise<StoredMemory[]> {
  const { query, depth, exclude, meaning, maxTokens } = recall;
  const scopes = visibleScopes(session, recall);
  if (scopes.length === 0) return [];
  const terms = await lookUpTerms(session, { terms: queryTerms(query, await loadSpecificity()), scopes });
  const similarities = meaning ? await compareVectors(session, { meaning, scopes, limit: depth.vectors }) : new Map();

  const candidates = new Candidates(session, { terms, exclude, similarities });
  await candidates.take(await searchIndex(session, { terms, depth }), depth.candidates);
  await candidates.take(similarities.keys(), depth.candidates);

  const memories = scopes.reduce((sum, scope) => sum + scope.memories, 0);
  const meanLength = scopes.reduce((sum, scope) => sum + scope.length, 0) / memories;
  const ranked = rank([...candidates.loaded.values()], { terms, memories, meanLength });
  return pack(session, ranked, maxTokens);
}
