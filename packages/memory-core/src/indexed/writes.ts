import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { timestampTerms } from "../ranking/dates.js";
import { type Word, wordsOf } from "../ranking/words.js";
import type { StoredMemory } from "../store/contract.js";
import type { CheckedRecord } from "../store/records.js";
import { correctionTerms } from "./corrections.js";
import { pagesOf } from "./pacing.js";
import { type Address, type IndexedRow, type MemoryRow, memoryOf, primerRowOf, tokenOf } from "./rows.js";
import type { Tally, Writer } from "./storage.js";

/** What a record costs besides its text, in characters. */
const recordLength = 100;
const maxCachedWords = 50_000;

export function repeats(record: CheckedRecord, row: MemoryRow): boolean {
  const stored = memoryOf(row);
  return isDeepStrictEqual({ ...record, timestamp: record.timestamp ?? stored.timestamp }, stored);
}

function rowOf(memory: StoredMemory): Omit<IndexedRow, "key" | "scope" | "terms"> {
  const { metadata, timestamp } = memory;
  const row = primerRowOf(memory);
  return {
    ...row,
    run: metadata.run === undefined ? null : JSON.stringify(metadata.run),
    time: Date.parse(timestamp),
    fingerprint: createHash("sha256").update(row.text).digest("base64").slice(0, 16),
    metadata: JSON.stringify(metadata),
  };
}

/** Adds memories to the counts of their scopes and terms, and resolves to what their rows say of those. */
export async function countTerms(
  writer: Writer,
  memories: readonly StoredMemory[],
): Promise<Pick<IndexedRow, "scope" | "terms">[]> {
  const words = new Map<string, Word[]>();
  const tallies = new Map<string, Tally>();
  const entries: { terms: string[]; tally: Tally }[] = [];
  for (const memory of memories) {
    const [bank, tags] = [memory.bank, JSON.stringify(memory.tags)];
    if (words.size > maxCachedWords) words.clear();
    const terms = [
      ...wordsOf(memory.text, words).map(({ term }) => term),
      ...timestampTerms(memory.timestamp),
      ...correctionTerms(memory),
    ];
    const tally = tallies.get(`${bank}\n${tags}`) ?? { bank, tags, memories: 0, length: 0, terms: new Map() };
    tallies.set(`${bank}\n${tags}`, tally);
    tally.memories++;
    tally.length += terms.length;
    for (const term of new Set(terms)) tally.terms.set(term, (tally.terms.get(term) ?? 0) + 1);
    entries.push({ terms, tally });
    await writer.pause();
  }
  const counted = new Map<Tally, Awaited<ReturnType<Writer["count"]>>>();
  for (const tally of tallies.values()) counted.set(tally, await writer.count(tally));
  const rows: Pick<IndexedRow, "scope" | "terms">[] = [];
  for (const { terms, tally } of entries) {
    const { scope, numbers } = counted.get(tally) as Awaited<ReturnType<Writer["count"]>>;
    rows.push({ scope, terms: terms.map((term) => tokenOf(numbers.get(term) as number)).join(" ") });
    await writer.pause();
  }
  return rows;
}

/** Indexes memories whose ids are free, and resolves to their keys. */
export async function addMemories(writer: Writer, memories: readonly StoredMemory[]): Promise<number[]> {
  const rows: Omit<IndexedRow, "key">[] = [];
  for (const counted of await countTerms(writer, memories)) {
    rows.push({ ...rowOf(memories[rows.length] as StoredMemory), ...counted });
    await writer.pause();
  }
  return rows.length > 0 ? writer.insert(rows) : [];
}

/** Resolves to the keys of the memories that are new or changed. Of several records for one id, the last counts. */
export async function writeMemories(writer: Writer, records: readonly CheckedRecord[]): Promise<number[]> {
  const last = new Map<string, CheckedRecord>();
  for (const record of records) {
    last.set(`${record.bank}\n${record.id}`, record);
    await writer.pause();
  }
  await writer.lock([...new Set(records.map(({ bank }) => bank))]);
  const now = new Date().toISOString();
  const keys: number[][] = [];
  for (const page of pagesOf(last.values(), writer.batchLength, ({ text }) => text.length + recordLength)) {
    const changed: StoredMemory[] = [];
    const replaced: IndexedRow[] = [];
    const corrected: IndexedRow[] = [];
    let index = 0;
    for (const old of await writer.find(page)) {
      const record = page[index++] as CheckedRecord;
      await writer.pause();
      if (old && repeats(record, old)) continue;
      changed.push({ ...record, timestamp: record.timestamp ?? now });
      if (old) replaced.push(old);
      if (old && old.text !== JSON.stringify(record.text)) corrected.push(old);
    }
    await writer.remove(replaced);
    await writer.addHistory(corrected);
    keys.push(await addMemories(writer, changed));
  }
  return keys.flat();
}

export async function forgetMemory(writer: Writer, address: Address): Promise<boolean> {
  await writer.lock([address.bank]);
  const [row] = await writer.find([address]);
  if (!row) return false;
  await writer.remove([row]);
  await writer.removeHistory(address);
  return true;
}
