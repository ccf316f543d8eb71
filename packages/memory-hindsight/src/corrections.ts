import { isVisible, replacedId, type StoredMemory } from "@espalier/memory-core";
import pMap from "p-map";
import { correctionTag, memoryOfDocument } from "./documents.js";
import { type Call, concurrency, findAll } from "./http.js";
import { readMemory } from "./memories.js";
import { bankPath, documentIdsFor } from "./names.js";
import { documentSchema, pageOf } from "./replies.js";
import type { Reader } from "./selection.js";

/** This many of the newest corrections apply to every result, even if what they replace was not found. */
const mostRecent = 8;

/** The corrections that a reader can see, of these memories and of each other, and the memories that they replace. */
export async function relatedByCorrection(
  call: Call,
  { bank, tags }: Reader,
  memories: readonly StoredMemory[],
): Promise<StoredMemory[]> {
  const rows = await findAll(call, {
    path: bankPath(bank, "documents"),
    query: { tags: correctionTag, tags_match: "all_strict" },
    schema: pageOf(documentSchema),
    keyOf: ({ id }) => id,
  });
  // A row has a document's metadata, and not its text.
  const links = rows
    .map((row) => memoryOfDocument(bank, row))
    .filter((memory) => replacedId(memory) && isVisible(memory.tags, tags))
    .sort((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp));
  const found = new Set(memories.map(({ id }) => id));
  const reached = new Set([...found, ...links.slice(0, mostRecent).map(({ id }) => id)]);
  for (const id of reached) {
    for (const link of links) if (replacedId(link) === id) reached.add(link.id);
  }
  const replaced = links.flatMap((link) => (reached.has(link.id) && replacedId(link)) || []);
  const wanted = [...new Set([...reached, ...replaced])].filter((id) => !found.has(id));
  const read = await pMap(wanted.flatMap(documentIdsFor), (id) => readMemory(call, bank, id), { concurrency });
  return read.filter((memory): memory is StoredMemory => memory !== undefined && isVisible(memory.tags, tags));
}
