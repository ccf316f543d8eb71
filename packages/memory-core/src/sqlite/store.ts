import { z } from "zod";
import { depths } from "../ranking/query.js";
import type { Abortable, MemoryRecord, MemoryStore, Primer, RecallRequest, StoredMemory } from "../store/contract.js";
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
import type { Database } from "./database.js";
import { recallMemories } from "./recall.js";
import { type MemoryRow, memoryOf, selectMemories } from "./rows.js";
import type { Semantics } from "./semantics.js";
import { type Address, forgetMemory, writeMemories } from "./writes.js";

type PrimerRow = Record<keyof Primer, string>;

const inBank = z.object({ bank: bankSchema });
const addressSchema = inBank.extend({ id: memoryIdSchema });
const readerSchema = inBank.extend({ tags: tagsSchema.prefault([]) });
const primersSchema = readerSchema.extend({ ids: z.array(memoryIdSchema) });
const recallSchema = readerSchema.extend({
  query: z.string(),
  maxTokens: z.number().min(0),
  budget: z.enum(["low", "mid", "high"]).default("mid"),
  exclude: z.record(z.string(), z.string()).default({}),
});

const primerOf = (row: PrimerRow): Primer => ({ ...row, text: JSON.parse(row.text), tags: JSON.parse(row.tags) });

export class SqliteMemoryStore implements MemoryStore {
  constructor(
    private readonly database: Database,
    private readonly semantics: Semantics | undefined,
  ) {}

  get id(): string {
    return this.database.id;
  }

  async retain(records: readonly MemoryRecord[], { signal }: Abortable = {}): Promise<void> {
    const keys = await this.database.write(async (session) => {
      const valid: CheckedRecord[] = [];
      for (const record of records) {
        valid.push(checked(recordSchema, record, `Record ${valid.length + 1}`));
        await session.pause();
      }
      return writeMemories(session, valid);
    }, signal);
    await this.semantics?.index(keys, signal);
  }

  async recall(request: RecallRequest): Promise<StoredMemory[]> {
    const { budget, ...fields } = checked(recallSchema, request, "The request");
    const recall = { ...fields, depth: depths[budget] };
    const meaning = this.semantics && (await this.semantics.understand(recall, request.signal));
    return this.database.read((session) => recallMemories(session, { ...recall, meaning }), request.signal);
  }

  async primers(request: Parameters<MemoryStore["primers"]>[0]): Promise<Primer[]> {
    const { bank, ids, tags } = checked(primersSchema, request, "The request");
    const rows = await this.database.read(({ sql }) => {
      const select = sql<PrimerRow>("SELECT * FROM primers WHERE bank = ? AND id = ?");
      return [...new Set(ids)].flatMap((id) => select.all(bank, id));
    }, request.signal);
    return rows.map(primerOf).filter((primer) => isVisible(primer.tags, tags));
  }

  async banks(): Promise<string[]> {
    const select = "SELECT bank FROM scopes UNION SELECT bank FROM primers";
    return this.database.read(({ sql }) => sql<string>(select).pluck().all().sort());
  }

  async list(request: { bank: string }): Promise<StoredMemory[]> {
    const { bank } = checked(inBank, request, "The request");
    return this.database.read(async ({ sql, pause }) => {
      const found: { key: number; time: number; memory: StoredMemory }[] = [];
      for (const row of sql<MemoryRow & { key: number }>(`${selectMemories} WHERE m.bank = ?`).iterate(bank)) {
        found.push({ key: row.key, time: row.time, memory: memoryOf(row) });
        await pause();
      }
      return found.sort((a, b) => a.time - b.time || a.key - b.key).map(({ memory }) => memory);
    });
  }

  async history(request: Address): Promise<StoredMemory[]> {
    const address = checked(addressSchema, request, "The request");
    const select = "SELECT * FROM history WHERE bank = :bank AND id = :id ORDER BY version";
    return this.database.read(({ sql }) => sql<MemoryRow>(select).all(address).map(memoryOf));
  }

  async forget(request: Address): Promise<boolean> {
    const address = checked(addressSchema, request, "The request");
    return this.database.erase((session) => forgetMemory(session, address));
  }

  async putPrimer(primer: Parameters<MemoryStore["putPrimer"]>[0]): Promise<void> {
    const { bank, id, tags, text } = checked(primerSchema, primer, "The primer");
    const insert = "INSERT OR REPLACE INTO primers (bank, id, tags, text) VALUES (?, ?, ?, ?)";
    await this.database.write(({ sql }) => sql(insert).run(bank, id, JSON.stringify(tags), JSON.stringify(text)));
  }

  async listPrimers(request: { bank: string }): Promise<Primer[]> {
    const { bank } = checked(inBank, request, "The request");
    const select = "SELECT * FROM primers WHERE bank = ? ORDER BY id";
    return this.database.read(({ sql }) => sql<PrimerRow>(select).all(bank).map(primerOf));
  }

  async forgetPrimer(request: Address): Promise<boolean> {
    const address = checked(addressSchema, request, "The request");
    const remove = "DELETE FROM primers WHERE bank = :bank AND id = :id";
    return this.database.erase(({ sql }) => sql(remove).run(address).changes > 0);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
