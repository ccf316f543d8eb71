import { sayOnce } from "../repeats/once.js";
import { passagesOf } from "../repeats/passages.js";
import { loadTokenizer, type Tokenizer } from "../tokens.js";
import type { RecallRequest, StoredMemory } from "./contract.js";
import { corrected } from "./corrections.js";
import { isExcluded } from "./records.js";

export interface Selection extends Pick<RecallRequest, "query" | "maxTokens" | "exclude" | "only" | "shorten"> {
  /** The corrections of these memories that the reader can see, through any chain, and the memories that they replace. */
  related(memories: readonly StoredMemory[]): Promise<readonly StoredMemory[]>;
}

/** Memories are weighed until they have this many bytes of distinct statements for each token, and at least so many. */
const [bytesPerToken, leastBytes] = [8, 4_000];
/** They are also weighed no further than this many characters, with repeats and texts that are too long. */
const maxReadLength = 1_000_000;

/** The tokens of a text, or undefined if it has more than `room`. */
function tokensWithin(text: string, room: number, { count }: Tokenizer): number | undefined {
  // No token holds two words, and words are far cheaper to count.
  if ((text.match(/\s[a-z]/gi)?.length ?? 0) > room) return undefined;
  // A long text is counted whole only if its start does not settle the matter.
  const start = text.slice(0, room * 8);
  const startTokens = count(start);
  const tokens = start === text || startTokens > room + 8 ? startTokens : count(text);
  return tokens <= room ? tokens : undefined;
}

/** The best memories that could fit, until they say about twice as much as there is room for. */
async function contendersOf(
  ranked: AsyncIterable<StoredMemory> | Iterable<StoredMemory>,
  { maxTokens, only }: Selection,
) {
  const tokenizer = await loadTokenizer();
  const [contenders, said] = [[] as StoredMemory[], new Set<string>()];
  let [left, read] = [Math.max(leastBytes, maxTokens * bytesPerToken), 0];
  for await (const memory of ranked) {
    const { text } = memory;
    read += Math.min(text.length, maxTokens * 8);
    const isWanted = only?.(memory) ?? true;
    if (isWanted && (Buffer.byteLength(text) <= maxTokens || tokensWithin(text, maxTokens, tokenizer) !== undefined)) {
      contenders.push(memory);
      for (const { shape, text } of passagesOf(memory)) {
        if (!said.has(shape)) left -= Buffer.byteLength(text);
        said.add(shape);
      }
    }
    if (left < 0 || read > Math.max(maxReadLength, maxTokens * bytesPerToken)) break;
  }
  return contenders;
}

/**
 * What a store returns of the memories that it found, which come best first and are all visible to the reader.
 * Corrections take the place of what they replace, each statement comes once, and each text that still fits is taken.
 */
export async function selectMemories(
  ranked: AsyncIterable<StoredMemory> | Iterable<StoredMemory>,
  selection: Selection,
): Promise<StoredMemory[]> {
  const contenders = await contendersOf(ranked, selection);
  if (contenders.length === 0) return [];
  const related = (await selection.related(contenders)).filter((memory) => selection.only?.(memory) ?? true);
  const standing = corrected(contenders, related).filter(({ metadata }) => !isExcluded(metadata, selection.exclude));
  const tokenizer = await loadTokenizer();
  let room = selection.maxTokens;
  return sayOnce(standing, selection).filter(({ text }) => {
    const tokens = tokensWithin(text, room, tokenizer);
    room -= tokens ?? 0;
    return tokens !== undefined;
  });
}
