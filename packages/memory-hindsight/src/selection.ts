import { isExcluded, isVisible, type StoredMemory, type Tokenizer, visibleTagSets } from "@espalier/memory-core";
import { correctionTag, memoryOfFact, stampIn } from "./documents.js";
import { hashOf } from "./names.js";
import type { Fact } from "./replies.js";
import { subjectWordsOf } from "./words.js";

export interface Reader {
  bank: string;
  tags: readonly string[];
  exclude?: Readonly<Record<string, string>>;
}

/** A memory that was found. Unless it is `whole`, its text is only a part. */
export interface Candidate {
  memory: StoredMemory;
  whole: boolean;
}

/** Hindsight's default reranker gives unrelated texts about 0.00001, and up to 0.0007 across scripts. */
const rerankerScores = { convincing: 0.01, plausible: 0.001, possible: 0.0001 };
const strongSimilarity = 0.7;

function rerankerScoreNeeded(similarity: number | null | undefined): number {
  if (similarity == null) return rerankerScores.convincing;
  return similarity >= strongSimilarity ? rerankerScores.possible : rerankerScores.plausible;
}

/** A long query shares a few words with almost anything, so more are needed, unless they are half of a short fact. */
function sharesEnough(asked: ReadonlySet<string>, words: ReadonlySet<string>): boolean {
  const shared = [...words].filter((word) => asked.has(word)).length;
  return shared > 0 && shared >= Math.min(asked.size / 3, Math.sqrt(asked.size), Math.max(4, words.size / 2));
}

/** The tag rule in the server's terms: a memory's tags are exactly one of the subsets of the reader's, or a correction's. */
export function tagGroupsOf(tags: readonly string[]): object[] {
  return [
    { or: visibleTagSets([...new Set([...tags, correctionTag])]).map((subset) => ({ tags: subset, match: "exact" })) },
  ];
}

export function admits({ tags, exclude }: Reader, memory: StoredMemory): boolean {
  return isVisible(memory.tags, tags) && !isExcluded(memory.metadata, exclude);
}

/**
 * The server ranks whatever any of its searches found, however weak, and its final score says only where. So a query
 * has an answer only if some fact is convincing: a model vouches for it, or it has a fair part of the query's words.
 * Then the facts that merely have a keyword come along.
 *
 * The similarity search has a floor on the server, but some embedding models pass it with any text, so a reranker
 * may overrule it. A reranker gives some clear answers a low score too, so the stronger the similarity, the less it needs.
 */
export function relevant(facts: readonly Fact[], query: string): Fact[] {
  const asked = subjectWordsOf(query);
  const isConvincing = ({ scores, text }: Fact) => {
    const reranked = scores?.reranker ?? rerankerScores.plausible;
    return reranked >= rerankerScoreNeeded(scores?.semantic) || sharesEnough(asked, subjectWordsOf(text));
  };
  if (!facts.some(isConvincing)) return [];
  return facts.filter((fact) => fact.scores?.keyword != null || isConvincing(fact));
}

/**
 * What the reader may have of the server's results, best first. A memory comes once, in the place of its best fact.
 * Another client's document may be of any size, so those of its facts that fit become its lines.
 */
export function candidatesOf(
  facts: readonly Fact[],
  search: Reader & { query: string; maxTokens: number } & Pick<Tokenizer, "count">,
): Candidate[] {
  const { bank, query, count, maxTokens } = search;
  const allowed = facts.filter((fact) => fact.type !== "observation" && admits(search, memoryOfFact(bank, fact)));
  const candidates = new Map<string, Candidate>();
  for (const fact of relevant(allowed, query)) {
    const stamp = stampIn(fact.metadata, fact.document_id);
    const memory = memoryOfFact(bank, fact);
    const before = candidates.get(memory.id)?.memory.text;
    if (before !== undefined && (stamp || before.includes(memory.text))) continue;
    const text = before === undefined ? memory.text : `${before}\n${memory.text}`;
    if ((stamp?.tokens ?? count(text)) > maxTokens) continue;
    candidates.set(memory.id, { memory: { ...memory, text }, whole: !stamp || stamp.hash === hashOf(text) });
  }
  return [...candidates.values()];
}
