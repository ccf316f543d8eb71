import type { Tokenizer } from "@espalier/memory-core";
import { storable } from "./documents.js";
import { subjectWordsOf } from "./words.js";

/** The server allows 500 by default, and some releases count with a vocabulary that is less compact than o200k. */
export const maxQueryTokens = 450;

const sentenceEnd = /(?<=[.!?;]\s|[。！？；।؟\n])/u;
/** Up to a space where there is one, so that even text without punctuation comes in pieces. */
const piece = /.{1,240}(?:\s|$)|.{1,120}/gsu;
/** Of a query with more characters or sentences than these, only the two ends are weighed. */
const [maxLength, maxSentences] = [200_000, 4000];
const number = /^\d+$/;

interface Sentence {
  text: string;
  position: number;
  words: Set<string>;
}

function sentencesOf(query: string): Sentence[] {
  const ends = query.length > maxLength ? `${query.slice(0, maxLength / 2)}\n${query.slice(-maxLength / 2)}` : query;
  const pieces = storable(ends)
    .split(sentenceEnd)
    .flatMap((text) => text.replace(/\s+/g, " ").match(piece) ?? []);
  const texts = [...new Set(pieces.map((text) => text.trim()))].filter(hasWord);
  texts.splice(maxSentences / 2, texts.length - maxSentences);
  return texts.map((text, position) => ({ text, position, words: subjectWordsOf(text) }));
}

/** A word counts for more when it is long or looks like a name in code, and for less when many sentences have it. */
function weightsOf(sentences: readonly Sentence[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { words } of sentences) for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  const shapeOf = (word: string) => {
    if (number.test(word)) return 0.2;
    return /[\d_]/.test(word) ? 1.5 : Math.min(Math.max(word.length, 4), 9) / 6;
  };
  return new Map([...counts].map(([word, count]) => [word, shapeOf(word) / Math.sqrt(count)]));
}

/** The server refuses a query without one. */
export const hasWord = (text: string): boolean => /[\p{L}\p{N}]/u.test(text);

/**
 * The query, or those of its sentences that add most new words for their length, in their own order. The first and
 * the last are favoured, since a prompt tends to state its task at one end. Room is left empty rather than filled with
 * sentences that add only numbers, which would blur the query's meaning.
 */
export function fitQuery(query: string, maxTokens: number, { count, truncate }: Tokenizer): string {
  if (query.length <= maxTokens * 10 && count(storable(query)) <= maxTokens) return storable(query).trim();
  const sentences = sentencesOf(query);
  const weights = weightsOf(sentences);
  const worthOf = ({ text, position, words }: Sentence) => {
    const news = [...words].reduce((sum, word) => sum + (weights.get(word) ?? 0), 0);
    const isEnd = position === 0 || position === sentences.length - 1;
    return ((isEnd ? 3 : 1) * news) / Math.sqrt(Buffer.byteLength(text));
  };
  const addsWord = ({ words }: Sentence) => [...words].some((word) => weights.has(word) && !number.test(word));
  const chosen: Sentence[] = [];
  for (let room = maxTokens, left = sentences; room > 0 && left.length > 0; left = left.filter(addsWord)) {
    const [best] = left.map((each) => [each, worthOf(each)] as const).reduce((a, b) => (b[1] > a[1] ? b : a));
    const text = truncate(best.text, room - 1);
    chosen.push({ ...best, text });
    room = text === best.text ? room - count(text) - 1 : 0;
    for (const word of best.words) weights.delete(word);
  }
  const inOrder = chosen.sort((a, b) => a.position - b.position);
  return truncate(inOrder.map(({ text }) => text).join("\n"), maxTokens).trim();
}

/** The o200k size at which to try again, if `detail` says that a query of `tokens` was too long by the server's count. */
export function smallerLimit(detail: string | undefined, tokens: number): number | undefined {
  if (!detail?.startsWith("Query too long")) return undefined;
  const [counted = 2, allowed = 1] = detail.match(/\d+/g)?.map(Number) ?? [];
  const limit = Math.floor(tokens * Math.min(allowed / counted, 1) * 0.9);
  return limit > 1 ? limit : undefined;
}
