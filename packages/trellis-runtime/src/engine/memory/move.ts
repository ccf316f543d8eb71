import { contentId, type MemoryStore } from "@espalier/memory-core";

/** Of two versions of a memory the newer stands. Of two different primers with one id, the moved one gets another id. */
async function moveBank(bank: string, { from, to }: { from: MemoryStore; to: MemoryStore }): Promise<void> {
  const memories = await from.list({ bank });
  const times = new Map((await to.list({ bank })).map(({ id, timestamp }) => [id, timestamp]));
  const newer = memories.filter(({ id, timestamp }) => timestamp > (times.get(id) ?? ""));
  for (const { id } of newer.filter(({ id }) => !times.has(id))) {
    for (const earlier of (await from.history?.({ bank, id })) ?? []) await to.retain([earlier]);
  }
  await to.retain(newer);
  for (const { id } of memories) await from.forget({ bank, id });

  const texts = new Map((await to.listPrimers({ bank })).map(({ id, text }) => [id, text]));
  for (const primer of await from.listPrimers({ bank })) {
    const { id, text } = primer;
    if (texts.get(id) !== text)
      await to.putPrimer({ ...primer, id: texts.has(id) ? `${id.slice(0, 400)}-${contentId("note", primer)}` : id });
    await from.forgetPrimer({ bank, id });
  }
}

/**
 * Empties one store into another. Nothing leaves `from` before `to` has it, so a move that is cut short can be repeated.
 * A move, unlike a copy, never brings back what was forgotten in `to`.
 */
export async function moveMemories(stores: { from: MemoryStore; to: MemoryStore }): Promise<void> {
  for (const bank of await stores.from.banks()) await moveBank(bank, stores);
}
