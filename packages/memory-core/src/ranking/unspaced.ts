// The words of scripts that put no spaces between them. A dictionary finds most, and it lacks many technical ones.

import { particles, unspacedStopWords } from "./word-lists.js";
import type { Word } from "./words.js";

/** The time that the segmenter takes grows with the square of a text's length. */
const pieces = /.{1,500}/gsu;
const oneHan = /^\p{sc=Han}$/u;
const longHan = /^\p{sc=Han}{3,}$/u;
/** Japanese endings and long vowels, the Chinese "very", and the Thai prefixes that make nouns of verbs. */
const affixes = /(?<=\p{sc=Han})\p{sc=Hiragana}+$|(?<=..)ー$|^很(?=.)|^(?:การ|ความ)(?=...)/gu;
const grammar = /^\p{sc=Hiragana}{1,3}$/u;

let segmenter: Intl.Segmenter | undefined;

function segmentsOf(run: string): string[] {
  segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
  // NFKC takes a Thai and a Lao vowel apart, and the dictionaries know them whole.
  const whole = run.replaceAll("\u0e4d\u0e32", "\u0e33").replaceAll("\u0ecd\u0eb2", "\u0eb3");
  return (whole.match(pieces) ?? [])
    .flatMap((piece) => [...(segmenter as Intl.Segmenter).segment(piece)])
    .flatMap(({ segment, isWordLike }) => (isWordLike ? segment : []));
}

const guess = (term: string): Word => ({ term, spelling: term, guessed: "likely" });
const pairsOf = (chars: readonly string[]): string[] => chars.slice(1).map((char, index) => chars[index] + char);

/** The pair of characters across the cut between two segments, where one of them is a lone Chinese character. */
function wordsAcross(left: string, right: string): Word[] {
  const pair = [[...left].at(-1) ?? "", [...right][0] ?? ""];
  const lone = [left, right].filter((segment) => oneHan.test(segment));
  if (!pair.every((char) => oneHan.test(char)) || lone.some((char) => particles.includes(char))) return [];
  if (lone.every((char) => unspacedStopWords.has(char))) return [];
  return [{ ...guess(pair.join("")), ...(lone.length === 1 && { guessed: "unlikely" }) }];
}

/** Korean has spaces, but its words take their particles with them, so it is read in syllables and their pairs. */
export function koreanWords(run: string): Word[] {
  return [...run, ...pairsOf([...run])].map(guess);
}

/**
 * The dictionary's words, without those of grammar. It cuts a Chinese word that it lacks into characters, and may cut
 * one text unlike another, so lone neighbours are also joined, and a long word also gives its pairs.
 */
export function unspacedWords(run: string): Word[] {
  const segments = segmentsOf(run);
  return segments.flatMap((segment, index) => {
    const [term, next = ""] = [segment.replace(affixes, ""), segments[index + 1]];
    const isStop = unspacedStopWords.has(segment) || grammar.test(segment);
    return [
      ...(isStop ? [] : [{ term, spelling: segment }]),
      ...(!isStop && longHan.test(term) ? pairsOf([...term]).map(guess) : []),
      ...wordsAcross(segment, next),
    ];
  });
}
