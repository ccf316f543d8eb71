// Pages through a bank. The database narrows it down, so that only the memories that may count are decoded.

import type { Latest, LatestRequest, StoredMemory } from "../store/contract.js";
import { pagesOf } from "./pacing.js";
import { memoryOf } from "./rows.js";
import type { Reader } from "./storage.js";

const mostPieces = 8;
const keysPerPage = 500;
/** As the JSON of a tally's metadata has it. Inside a value, the quotes would be escaped. */
const tallyMark = '"kind":"tally"';

/** The parts of the words that JSON never escapes, and that have no case or one that every database folds alike. */
function piecesOf(words: string): string[] {
  const pieces = new Set(words.match(/[A-Za-z\d\p{Lo}]+/gu)?.map((piece) => piece.toLowerCase()));
  return [...pieces].sort((one, other) => other.length - one.length).slice(0, mostPieces);
}

export async function latestMemories(
  reader: Reader,
  { bank, limit, only, mentioning = "" }: LatestRequest,
): Promise<Latest> {
  const keys = await reader.keysNewestFirst(bank, { pieces: piecesOf(mentioning), without: tallyMark });
  const memories: StoredMemory[] = [];
  let unread = keys.length;
  for (const page of pagesOf(keys, keysPerPage)) {
    for (const row of await reader.memories(page)) {
      if (memories.length === limit) return { memories, unread };
      const memory = memoryOf(row);
      unread--;
      if (only(memory)) memories.push(memory);
    }
    await reader.pause();
  }
  return { memories, unread };
}
