import { type Depth, queryTerms } from "../ranking/query.js";
import { type Candidate, rank } from "../ranking/score.js";
import { loadSpecificity } from "../ranking/specificity.js";
import type { StoredMemory } from "../store/contract.js";
import { selectMemories } from "../store/selection.js";
import { Candidates } from "./candidates.js";
import { relatedByCorrection } from "./corrections.js";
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
  only?(memory: StoredMemory): boolean;
  shorten: boolean;
  /** Absent without a working embedding model. */
  meaning?: Meaning;
}

/** Texts are fetched in pages of about this many terms. */
const pageLength = 5_000;

/** Each memory is fetched as it is needed. */
async function* memoriesOf(reader: Reader, ranked: readonly Candidate[]): AsyncGenerator<StoredMemory> {
  for (const page of pagesOf(ranked, pageLength, ({ length }) => length + 50)) {
    for (const row of await reader.memories(page.map(({ key }) => key))) {
      yield memoryOf(row);
      await reader.pause();
    }
  }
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
  const { bank, tags, query, depth, exclude } = recall;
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
  return selectMemories(memoriesOf(reader, ranked), {
    ...recall,
    related: (memories) => relatedByCorrection(reader, { bank, scopes, memories }),
  });
}
