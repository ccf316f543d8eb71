import { setTimeout as sleep } from "node:timers/promises";
import { hasUnspaced } from "../ranking/words.js";
import { replacedId } from "../store/corrections.js";
import { type IndexedRow, memoryOf } from "./rows.js";
import type { Storage } from "./storage.js";
import { countTerms } from "./writes.js";

const batchSize = 500;
/** Longer than another writer waits between its tries for the lock. */
const restMs = 25;

/** A migration's SQL can only guess at this. */
function hasOtherTerms(row: IndexedRow): boolean {
  try {
    const memory = memoryOf(row);
    return hasUnspaced(memory.text.normalize("NFKC")) || replacedId(memory) !== undefined;
  } catch {
    // A damaged memory is reported when it is read, and the store must open for it to be forgotten.
    return false;
  }
}

/**
 * Indexes again the memories that a migration marked. They keep their keys, and so their order and their embeddings.
 * Each batch is a transaction that is safe to repeat, so any process finishes what another began or is still doing.
 */
export async function reindexStale(storage: Storage): Promise<void> {
  for (;;) {
    const addresses = await storage.read((reader) => reader.stale(batchSize));
    if (addresses.length === 0) return;
    await storage.write(async (writer) => {
      await writer.lock([...new Set(addresses.map(({ bank }) => bank))]);
      const rows = [...(await writer.find(addresses))].filter((row) => row !== undefined);
      const changed = rows.filter(hasOtherTerms);
      const counted = await countTerms(writer, changed.map(memoryOf));
      await writer.reindex(changed.map((row, index) => ({ row, terms: counted[index]?.terms as string })));
      await writer.unmark(addresses.map(({ key }) => key));
    });
    if (addresses.length === batchSize) await sleep(restMs);
  }
}
