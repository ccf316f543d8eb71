import { unspacedStopWords } from "./word-lists.js";
import { isTaskTerm, isUnspaced, type Word } from "./words.js";

/** How much a word says about a subject, from near 0 to 1. It does not depend on what any bank holds. */
export type Specificity = (word: Word) => number;

export const leastSpecific = 0.1;
const [commonRank, rareRank] = [500, 50_000];
/** In scripts without spaces the ranks say little: the Chinese for "payment" comes long before that for "sometimes". */
const unspaced = { word: 0.7, guess: 0.5 };

/**
 * A bank of two memories cannot tell a common word from a rare one. The o200k vocabulary can, in many languages: it
 * numbers its tokens roughly by frequency, and a word that needs several tokens is rare.
 */
export async function loadSpecificity(): Promise<Specificity> {
  const { encode } = await import("gpt-tokenizer/encoding/o200k_base");
  const rankOf = (text: string): number => {
    const [first = 0, second] = encode(` ${text}`);
    return second === undefined ? first : rareRank;
  };
  return ({ term, spelling, guessed }) => {
    if (isTaskTerm(term) || /^\d{1,2}$/.test(term)) return leastSpecific;
    if (isUnspaced(term)) {
      // One character is seldom a whole word, and hiragana is mostly grammar.
      if (guessed === "unlikely" || /^.$|^\p{sc=Hiragana}+$/u.test(term)) return leastSpecific;
      if ([...term].every((char) => unspacedStopWords.has(char))) return leastSpecific;
      // Characters that the vocabulary has as one token are a word, though the dictionary lacks it.
      return guessed && encode(term).length > 1 ? unspaced.guess : unspaced.word;
    }
    const rank = Math.min(rankOf(term), rankOf(spelling.slice(0, 64)), rareRank);
    return Math.max(leastSpecific, Math.log(rank / commonRank) / Math.log(rareRank / commonRank));
  };
}
