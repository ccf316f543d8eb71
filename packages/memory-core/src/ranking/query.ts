import type { RecallBudget } from "../store/contract.js";
import { isDateTerm, mentionedDateTerms } from "./dates.js";
import { leastSpecific, type Specificity } from "./specificity.js";
import { wordsOf } from "./words.js";

/** The limits on the work of one query. */
export interface Depth {
  /** The terms that are searched for, however common they are. All terms of the query score what the search finds. */
  terms: number;
  /** The index entries that are read. */
  postings: number;
  /** The memories that are scored in full. */
  candidates: number;
  /** The newest embeddings that are compared. */
  vectors: number;
}

export const depths: Readonly<Record<RecallBudget, Depth>> = {
  low: { terms: 16, postings: 20_000, candidates: 100, vectors: 2_000 },
  mid: { terms: 32, postings: 200_000, candidates: 300, vectors: 20_000 },
  high: { terms: 64, postings: 1_000_000, candidates: 1000, vectors: 100_000 },
};

export interface QueryTerm {
  term: string;
  /** How often the query has it. */
  count: number;
  specificity: number;
  /** How many words come before its first use. A date has none. */
  place?: number;
}

export interface WeighedTerm extends QueryTerm {
  /** How many of the memories that the reader can see have it. */
  memories: number;
  /** What a match adds to a score. */
  weight: number;
}

const maxQueryLength = 100_000;
/** The first word of a query counts double, and half of that gain is gone after this many. */
const openingWords = 30;

/** A longer text is cut to its start and its end. */
export function clip(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength / 2)}\n${text.slice(-maxLength / 2)}`;
}

/** The distinct terms of a query, one at a time, so that a caller can pause between them. */
export function* queryTerms(query: string, specificityOf: Specificity): Generator<QueryTerm> {
  const text = clip(query, maxQueryLength);
  const words = wordsOf(text);
  const counts = new Map<string, number>();
  for (const { term } of words) counts.set(term, (counts.get(term) ?? 0) + 1);
  for (const [place, word] of words.entries()) {
    const count = counts.get(word.term);
    if (count) yield { term: word.term, count, specificity: specificityOf(word), place };
    counts.delete(word.term);
  }
  // A date ranks the memories that are relevant, and does not make one so.
  for (const term of new Set(mentionedDateTerms(text))) yield { term, count: 1, specificity: leastSpecific };
}

/** BM25's inverse document frequency, in the form that stays positive. */
const rarity = (having: number, total: number): number => Math.log(1 + (total - having + 0.5) / (having + 0.5));

export function weigh(term: QueryTerm, { memories, total }: { memories: number; total: number }): WeighedTerm {
  const emphasis = isDateTerm(term.term) ? 1 : Math.sqrt(term.specificity);
  // Repeating a word can at most double it, so boilerplate does not drown a word that is said once.
  const repetition = (2 * term.count) / (term.count + 1);
  // A request names its subject first, and then gives details.
  const earliness = term.place === undefined ? 2 : 1 + openingWords / (openingWords + term.place);
  return { ...term, memories, weight: rarity(memories, total) * emphasis * repetition * earliness };
}

/** The heaviest terms, each with how many of its newest index entries to read. What rare terms leave goes to the rest. */
export function planSearch<Term extends WeighedTerm>(terms: readonly Term[], depth: Depth): [Term, number][] {
  let [left, entries] = [depth.postings, 0];
  return terms
    .filter(({ memories }) => memories > 0)
    .sort((a, b) => b.weight - a.weight)
    .filter(({ memories }, index) => {
      entries += memories;
      // In a small bank, more terms cost next to nothing.
      return index < depth.terms || (index < depth.terms * 16 && entries <= depth.postings / 20);
    })
    .sort((a, b) => a.memories - b.memories)
    .map((term, index, all) => {
      const postings = Math.min(term.memories, Math.floor(left / (all.length - index)));
      left -= postings;
      return [term, postings];
    });
}
