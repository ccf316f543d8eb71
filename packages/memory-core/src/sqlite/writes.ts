import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { timestampTerms } from "../ranking/dates.js";
import { type Word, wordsOf } from "../ranking/words.js";
import type { CheckedRecord } from "../store/records.js";
import type { Session } from "./connections.js";
import { type MemoryRow, memoryOf, selectMemories, tokenOf } from "./rows.js";

type IndexedRow = MemoryRow & { key: number; scope: number; terms: string };

export interface Address {
  bank: string;
  id: string;
}

/** FTS5 writes a segment whenever another table is written, so it gets the rows of a batch in one go. */
const batchSize = 5000;
const maxBatchWords = 50_000;

const find = ({ sql }: Session, { bank, id }: Address): IndexedRow | undefined =>
  sql<IndexedRow>(`${selectMemories} WHERE m.bank = ? AND m.id = ?`).get(bank, id);

function repeats(record: CheckedRecord, row: MemoryRow): boolean {
  const stored = memoryOf(row);
  return isDeepStrictEqual({ ...record, timestamp: record.timestamp ?? stored.timestamp }, stored);
}

/** Takes a memory out of everything but its history. */
function remove({ sql }: Session, { key, scope, terms }: IndexedRow): void {
  const tokens = terms.split(" ");
  sql("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)").run(key, terms);
  for (const token of new Set(tokens)) {
    const number = Number.parseInt(token, 36);
    sql("DELETE FROM terms WHERE number = ? AND memories = 1").run(number);
    sql("UPDATE terms SET memories = memories - 1 WHERE number = ?").run(number);
  }
  sql("DELETE FROM scopes WHERE scope = ? AND memories = 1").run(scope);
  sql("UPDATE scopes SET memories = memories - 1, length = length - ? WHERE scope = ?").run(tokens.length, scope);
  sql("DELETE FROM vectors WHERE key = ?").run(key);
  sql("DELETE FROM memories WHERE key = ?").run(key);
}

interface CountedTerm {
  number: number;
  token: string;
  /** How many memories of the batch have it, and the last that did. */
  memories: number;
  lastRow: number;
}

/** New memories, whose term counts and index entries are written together by `flush`. */
class Batch {
  private readonly rows: { key: number; terms: string }[] = [];
  private readonly terms = new Map<number, Map<string, CountedTerm>>();
  private readonly words = new Map<string, Word[]>();

  constructor(private readonly session: Session) {}

  get isFull(): boolean {
    return this.rows.length >= batchSize || this.words.size >= maxBatchWords;
  }

  async add({ bank, id, text, tags, metadata, timestamp }: Required<CheckedRecord>): Promise<number> {
    const { sql, pause } = this.session;
    const terms = [...wordsOf(text, this.words).map(({ term }) => term), ...timestampTerms(timestamp)];
    const scope = this.enter({ bank, tags: JSON.stringify(tags), length: terms.length });
    const known = this.terms.get(scope) ?? new Map<string, CountedTerm>();
    this.terms.set(scope, known);
    const tokens: string[] = [];
    for (const term of terms) {
      let entry = known.get(term);
      if (!entry) {
        const number = this.numberOf(scope, term);
        entry = { number, token: tokenOf(number), memories: 0, lastRow: -1 };
        known.set(term, entry);
      }
      if (entry.lastRow !== this.rows.length) entry.memories++;
      entry.lastRow = this.rows.length;
      if (tokens.push(entry.token) % 1000 === 0) await pause();
    }
    const json = JSON.stringify(text);
    const row = {
      bank,
      id,
      scope,
      run: metadata.run === undefined ? null : JSON.stringify(metadata.run),
      time: Date.parse(timestamp),
      fingerprint: createHash("sha256").update(json).digest("base64").slice(0, 16),
      metadata: JSON.stringify(metadata),
      terms: tokens.join(" "),
      text: json,
    };
    const { lastInsertRowid } = sql(
      `INSERT INTO memories (bank, id, scope, run, time, fingerprint, metadata, terms, text)
       VALUES (:bank, :id, :scope, :run, :time, :fingerprint, :metadata, :terms, :text)`,
    ).run(row);
    this.rows.push({ key: Number(lastInsertRowid), terms: row.terms });
    return Number(lastInsertRowid);
  }

  async flush(): Promise<void> {
    const { sql, pause } = this.session;
    for (const known of this.terms.values()) {
      for (const { number, memories } of known.values()) {
        sql("UPDATE terms SET memories = memories + ? WHERE number = ?").run(memories, number);
        await pause();
      }
    }
    this.words.clear();
    this.terms.clear();
    for (const { key, terms } of this.rows.splice(0)) {
      sql("INSERT INTO search (rowid, terms) VALUES (?, ?)").run(key, terms);
      await pause();
    }
  }

  /** Counts one more memory in a scope, and gives the scope's number. */
  private enter(memory: { bank: string; tags: string; length: number }): number {
    const { sql } = this.session;
    sql(
      `INSERT INTO scopes (bank, tags, memories, length) VALUES (:bank, :tags, 1, :length)
       ON CONFLICT DO UPDATE SET memories = memories + 1, length = length + excluded.length`,
    ).run(memory);
    return (sql("SELECT scope FROM scopes WHERE bank = :bank AND tags = :tags").get(memory) as { scope: number }).scope;
  }

  private numberOf(scope: number, term: string): number {
    const { sql } = this.session;
    const known = sql<{ number: number }>("SELECT number FROM terms WHERE scope = ? AND term = ?").get(scope, term);
    if (known) return known.number;
    return Number(sql("INSERT INTO terms (scope, term, memories) VALUES (?, ?, 0)").run(scope, term).lastInsertRowid);
  }
}

/** Resolves to the keys of the memories that are new or changed. Of several records for one id, the last counts. */
export async function writeMemories(session: Session, records: readonly CheckedRecord[]): Promise<number[]> {
  const last = new Map<string, CheckedRecord>();
  for (const record of records) {
    last.set(`${record.bank}\n${record.id}`, record);
    await session.pause();
  }
  const now = new Date().toISOString();
  const batch = new Batch(session);
  const keys: number[] = [];
  for (const record of last.values()) {
    await session.pause();
    const old = find(session, record);
    if (old && repeats(record, old)) continue;
    if (old || batch.isFull) await batch.flush();
    if (old) remove(session, old);
    if (old && old.text !== JSON.stringify(record.text)) {
      const columns = "(bank, id, tags, time, metadata, text) VALUES (:bank, :id, :tags, :time, :metadata, :text)";
      session.sql(`INSERT INTO history ${columns}`).run(old);
    }
    keys.push(await batch.add({ ...record, timestamp: record.timestamp ?? now }));
  }
  await batch.flush();
  return keys;
}

export function forgetMemory(session: Session, address: Address): boolean {
  const row = find(session, address);
  if (!row) return false;
  remove(session, row);
  session.sql("DELETE FROM history WHERE bank = :bank AND id = :id").run(address);
  return true;
}
