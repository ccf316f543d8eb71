import type { StoredMemory } from "@espalier/memory-core";
import pMap, { pMapSkip } from "p-map";
import { memoryOfDocument } from "./documents.js";
import { type Call, concurrency, find, findAll } from "./http.js";
import { bankPath, documentIdsFor, isAddressable } from "./names.js";
import { type Document, deletedSchema, documentSchema, factSchema, pageOf, rowSchema } from "./replies.js";

export function readDocument(call: Call, bank: string, documentId: string): Promise<Document | undefined> {
  return find(call, { path: bankPath(bank, "documents", documentId), schema: documentSchema });
}

/** On a server that keeps no documents' text, the facts stand in for it. Undefined if the memory is gone. */
export async function readMemory(call: Call, bank: string, documentId: string): Promise<StoredMemory | undefined> {
  const document = await readDocument(call, bank, documentId);
  const memory = document && memoryOfDocument(bank, document);
  if (!memory || memory.text) return memory;
  const facts = await findAll(call, {
    path: bankPath(bank, "memories", "list"),
    query: { document_id: documentId },
    schema: pageOf(factSchema.pick({ id: true, text: true })),
    keyOf: ({ id }) => id,
  });
  return facts.length > 0 ? { ...memory, text: facts.map(({ text }) => text).join("\n") } : undefined;
}

export async function listMemories(call: Call, bank: string): Promise<StoredMemory[]> {
  const rows = await findAll(call, {
    path: bankPath(bank, "documents"),
    schema: pageOf(rowSchema),
    keyOf: ({ id }) => id,
  });
  const ids = rows.map(({ id }) => id).filter(isAddressable);
  const memories = await pMap(ids, async (id) => (await readMemory(call, bank, id)) ?? pMapSkip, { concurrency });
  // Timestamps are all of one length.
  return memories.sort((a, b) => (a.timestamp + a.id < b.timestamp + b.id ? -1 : 1));
}

export async function forgetMemory(call: Call, { bank, id }: { bank: string; id: string }): Promise<boolean> {
  let found = false;
  for (const documentId of documentIdsFor(id)) {
    const path = bankPath(bank, "documents", documentId);
    if (await find(call, { method: "DELETE", path, schema: deletedSchema })) found = true;
  }
  return found;
}
