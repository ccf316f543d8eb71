import { z } from "zod";
import { depths } from "../ranking/query.js";
import type {
  Abortable,
  Latest,
  LatestRequest,
  MemoryRecord,
  MemoryStore,
  Primer,
  RecallRequest,
  StoredMemory,
} from "../store/contract.js";
import {
  bankSchema,
  type CheckedRecord,
  checked,
  isVisible,
  memoryIdSchema,
  primerSchema,
  recordSchema,
  tagsSchema,
} from "../store/records.js";
import { latestMemories } from "./latest.js";
import { type EmbeddingOptions, warnOnce } from "./options.js";
import { recallMemories } from "./recall.js";
import { reindexStale } from "./reindex.js";
import { type Address, memoryOf, primerOf, primerRowOf } from "./rows.js";
import { Semantics } from "./semantics.js";
import type { Storage } from "./storage.js";
import { forgetMemory, writeMemories } from "./writes.js";

const inBank = z.object({ bank: bankSchema });
const addressSchema = inBank.extend({ id: memoryIdSchema });
const latestSchema = inBank.extend({ limit: z.int().min(0), mentioning: z.string().optional() });
const readerSchema = inBank.extend({ tags: tagsSchema.prefault([]) });
const primersSchema = readerSchema.extend({ ids: z.array(memoryIdSchema) });
const recallSchema = readerSchema.extend({
  query: z.string(),
  maxTokens: z.number().min(0),
  budget: z.enum(["low", "mid", "high"]).default("mid"),
  exclude: z.record(z.string(), z.string()).default({}),
  shorten: z.boolean().default(false),
});

/** The store that keeps its own index of words, on either database. */
export class IndexedMemoryStore implements MemoryStore {
  readonly id: string;
  private readonly semantics: Semantics | undefined;

  /** Finishes any migration of the index first. If that fails, the storage is closed. */
  static async open(storage: Storage, options: EmbeddingOptions): Promise<IndexedMemoryStore> {
    try {
      await reindexStale(storage);
    } catch (error) {
      await storage.close();
      throw error;
    }
    return new IndexedMemoryStore(storage, options);
  }

  private constructor(
    private readonly storage: Storage,
    { embeddingModel, onEmbeddingError = warnOnce() }: EmbeddingOptions,
  ) {
    this.id = storage.id;
    this.semantics = embeddingModel && new Semantics(storage, embeddingModel, onEmbeddingError);
  }

  async retain(records: readonly MemoryRecord[], { signal }: Abortable = {}): Promise<void> {
    const keys = await this.storage.write(async (writer) => {
      const valid: CheckedRecord[] = [];
      for (const record of records) {
        valid.push(checked(recordSchema, record, `Record ${valid.length + 1}`));
        await writer.pause();
      }
      return writeMemories(writer, valid);
    }, signal);
    await this.semantics?.index(keys, signal);
  }

  async recall(request: RecallRequest): Promise<StoredMemory[]> {
    const { budget, ...fields } = checked(recallSchema, request, "The request");
    const recall = { ...fields, only: request.only, depth: depths[budget] };
    const meaning = this.semantics && (await this.semantics.understand(recall, request.signal));
    return this.storage.read((reader) => recallMemories(reader, { ...recall, meaning }), request.signal);
  }

  async primers(request: Parameters<MemoryStore["primers"]>[0]): Promise<Primer[]> {
    const { bank, ids, tags } = checked(primersSchema, request, "The request");
    const rows = await this.storage.read((reader) => reader.primers(bank, [...new Set(ids)]), request.signal);
    return rows.map(primerOf).filter((primer) => isVisible(primer.tags, tags));
  }

  async banks(): Promise<string[]> {
    return (await this.storage.read((reader) => reader.banks())).sort();
  }

  async list(request: { bank: string }): Promise<StoredMemory[]> {
    const { bank } = checked(inBank, request, "The request");
    const found: { key: number; time: number; memory: StoredMemory }[] = [];
    await this.storage.read(async (reader) => {
      for await (const row of reader.list(bank)) {
        found.push({ key: row.key, time: row.time, memory: memoryOf(row) });
        await reader.pause();
      }
    });
    return found.sort((a, b) => a.time - b.time || a.key - b.key).map(({ memory }) => memory);
  }

  async latest(request: LatestRequest): Promise<Latest> {
    const fields = checked(latestSchema, request, "The request");
    return this.storage.read((reader) => latestMemories(reader, { ...fields, only: request.only }));
  }

  async history(request: Address): Promise<StoredMemory[]> {
    const address = checked(addressSchema, request, "The request");
    return (await this.storage.read((reader) => reader.history(address))).map(memoryOf);
  }

  async forget(request: Address): Promise<boolean> {
    const address = checked(addressSchema, request, "The request");
    return this.storage.erase((writer) => forgetMemory(writer, address));
  }

  async putPrimer(primer: Parameters<MemoryStore["putPrimer"]>[0]): Promise<void> {
    const row = primerRowOf(checked(primerSchema, primer, "The primer"));
    await this.storage.write((writer) => writer.putPrimer(row));
  }

  async listPrimers(request: { bank: string }): Promise<Primer[]> {
    const { bank } = checked(inBank, request, "The request");
    return (await this.storage.read((reader) => reader.primers(bank))).map(primerOf);
  }

  async forgetPrimer(request: Address): Promise<boolean> {
    const address = checked(addressSchema, request, "The request");
    return this.storage.erase((writer) => writer.removePrimer(address));
  }

  close(): Promise<void> {
    return this.storage.close();
  }
}
