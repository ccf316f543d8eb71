import { stopWords } from "@espalier/memory-core";

/** Scripts that put no spaces between words. */
const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const runs = new RegExp(String.raw`((?:(?!\p{P})[${unspaced}])+)|(?:(?![${unspaced}])[\p{L}\p{N}\p{M}_])+`, "gu");

/**
 * The words of a text that say something about its subject, in lower case. Where a script has no spaces, each pair of
 * characters counts as a word. They are neither stemmed nor split, since a query is weighed by how they are written.
 */
export function subjectWordsOf(text: string): Set<string> {
  const words = new Set<string>();
  for (const [run, isUnspaced] of text.normalize("NFKC").toLowerCase().matchAll(runs)) {
    if (isUnspaced) {
      const chars = [...run];
      for (let at = 0; at < Math.max(1, chars.length - 1); at++) words.add(chars.slice(at, at + 2).join(""));
    } else if (!stopWords.has(run) && !/^[a-z]{1,2}$/.test(run)) {
      words.add(run);
    }
  }
  return words;
}
