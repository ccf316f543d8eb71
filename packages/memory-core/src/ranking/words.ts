import { stem } from "porter2";
import { koreanWords, unspacedWords } from "./unspaced.js";
import { irregularForms, stopWords, taskWords } from "./word-lists.js";

export interface Word {
  /** What is indexed. Stores keep these, so a change in how they are made needs a migration that indexes again. */
  term: string;
  /** As it was written, in lower case. */
  spelling: string;
  /** Characters that were put together without a dictionary, and may be no word. */
  guessed?: "likely" | "unlikely";
}

/** Scripts whose words are not set apart by spaces, and Korean, whose words take their particles with them. */
const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const startsUnspaced = new RegExp(`^[${unspaced}]`, "u");
const anyUnspaced = new RegExp(`[${unspaced}]`, "u");
const korean = /(\p{sc=Hangul}+)/u;
const runs = new RegExp(String.raw`[${unspaced}]+|[\p{L}\p{N}][[\p{L}\p{N}\p{M}_]--[${unspaced}]]*`, "gv");
const contractions = /\b[a-z]{1,6}n['’]t\b|(?<=\p{L})['’](?:s|d|m|re|ve|ll)\b/giu;
const identifierJoints = /_+|(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
const accents = /(?<=[\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu;
const maxTermLength = 64;

export const isUnspaced = (text: string): boolean => startsUnspaced.test(text);
export const hasUnspaced = (text: string): boolean => anyUnspaced.test(text);

function termOf(spelling: string): string {
  const plain = /^[a-z]+$/.test(spelling) ? spelling : spelling.normalize("NFD").replace(accents, "").normalize();
  if (plain.length > maxTermLength) return [...plain].slice(0, maxTermLength).join("");
  return /^[a-z]+$/.test(plain) ? stem(irregularForms.get(plain) ?? plain) : plain;
}

function wordsOfRun(run: string): Word[] {
  if (isUnspaced(run))
    return run.split(korean).flatMap((part, index) => (index % 2 ? koreanWords : unspacedWords)(part));
  const parts = run.split(identifierJoints).filter(Boolean);
  if (parts.length > 1) parts.push(parts.join(""));
  return parts
    .map((part) => part.toLowerCase())
    .filter((spelling) => !stopWords.has(spelling))
    .map((spelling) => ({ term: termOf(spelling), spelling }));
}

/**
 * The words of a text, in order. An identifier such as `maxTokens` or `max_tokens` gives its parts and its whole.
 * One `cache` for many texts saves analysing a word twice.
 */
export function wordsOf(text: string, cache = new Map<string, Word[]>()): Word[] {
  const plain = text.normalize("NFKC");
  const words: Word[] = [];
  for (const run of (/['’]/.test(plain) ? plain.replace(contractions, "") : plain).match(runs) ?? []) {
    const known = cache.get(run);
    const found = known ?? wordsOfRun(run);
    if (!known) cache.set(run, found);
    for (const word of found) words.push(word);
  }
  return words;
}

let taskTerms: ReadonlySet<string> | undefined;

/** Whether any task or digest could have the term, whatever its subject. */
export function isTaskTerm(term: string): boolean {
  taskTerms ??= new Set(wordsOf(taskWords.join(" ")).map((word) => word.term));
  return taskTerms.has(term);
}
