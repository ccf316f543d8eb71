import { isExcluded, isVisible, type StoredMemory, type Tokenizer, visibleTagSets } from "@espalier/memory-core";
import { memoryOfFact, stampIn } from "./documents.js";
import { hashOf } from "./names.js";
import type { Fact } from "./replies.js";
import { subjectWordsOf } from "./words.js";

export interface Reader {
  bank: string;
  tags: readonly string[];
  exclude?: Readonly<Record<string, string>>;
}

/** A memory that was found. Unless it is `whole`, its text is only a part, and `tokens` is the size of all of it. */
export interface Candidate {
  memory: StoredMemory;
  tokens: number;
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

/** The tag rule in the server's terms: a memory's tags are exactly one of the subsets of the reader's. */
export function tagGroupsOf(tags: readonly string[]): object[] {
  return [{ or: visibleTagSets(tags).map((subset) => ({ tags: subset, match: "exact" })) }];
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
 * What the reader may have of the server's results, best first. A memory of ours comes once, in the place of its best
 * fact. Another client's document may be of any size, so its facts come one by one.
 */
export function candidatesOf(facts: readonly Fact[], search: Reader & { query: string } & Pick<Tokenizer, "count">) {
  const { bank, query, count } = search;
  const allowed = facts.filter((fact) => fact.type !== "observation" && admits(search, memoryOfFact(bank, fact)));
  const candidates = new Map<string, Candidate>();
  for (const fact of relevant(allowed, query)) {
    const stamp = stampIn(fact.metadata, fact.document_id);
    const key = JSON.stringify([fact.document_id, stamp ? null : fact.text]);
    if (candidates.has(key)) continue;
    const memory = memoryOfFact(bank, fact);
    const whole = !stamp || stamp.hash === hashOf(memory.text);
    candidates.set(key, { memory, whole, tokens: stamp?.tokens ?? count(memory.text) });
  }
  return [...candidates.values()];
}

/** Takes items in order, and passes over each that no longer fits. */
export function pack<Item>(items: readonly Item[], maxTokens: number, tokensOf: (item: Item) => number): Item[] {
  let room = maxTokens;
  return items.filter((item) => {
    const tokens = tokensOf(item);
    if (tokens > room) return false;
    room -= tokens;
    return true;
  });
}

/** One memory for each id, within `maxTokens`. The facts of one document become its lines. */
export function assemble(parts: readonly StoredMemory[], maxTokens: number, count: Tokenizer["count"]): StoredMemory[] {
  const memories = new Map<string, StoredMemory>();
  let room = maxTokens;
  for (const part of parts) {
    const before = memories.get(part.id)?.text;
    const text = before === undefined ? part.text : `${before}\n${part.text}`;
    const tokens = count(text) - count(before ?? "");
    if (tokens > room) continue;
    room -= tokens;
    memories.set(part.id, { ...part, text });
  }
  return [...memories.values()];
}
