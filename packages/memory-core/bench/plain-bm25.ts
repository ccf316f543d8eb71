import Sqlite from "better-sqlite3";
import type { MemoryRecord, RecallRequest } from "../src/store/contract.js";
import { loadTokenizer } from "../src/tokens.js";

/** The part of a store that the benchmarks use. */
export interface Contender {
  retain(records: readonly MemoryRecord[]): Promise<void>;
  recall(request: RecallRequest): Promise<{ id: string }[]>;
  close(): Promise<void>;
}

/** The baseline: FTS5's own BM25 with the Porter stemmer, over every word of the query. One table for each bank. */
export async function openPlainBm25(path: string): Promise<Contender> {
  const { count } = await loadTokenizer();
  const db = new Sqlite(path);
  return {
    async retain(records) {
      const bank = records[0]?.bank;
      if (bank === undefined) return;
      db.exec(
        `CREATE VIRTUAL TABLE IF NOT EXISTS "${bank}" USING fts5(id UNINDEXED, text, tokenize='porter unicode61')`,
      );
      const insert = db.prepare(`INSERT INTO "${bank}" VALUES (?, ?)`);
      db.transaction(() => {
        for (const { id, text } of records) insert.run(id, text);
      })();
    },
    async recall({ bank, query, maxTokens }) {
      const words = [...new Set(query.toLowerCase().match(/[\p{L}\p{N}]+/gu))];
      if (words.length === 0) return [];
      const select = db.prepare(`SELECT id, text FROM "${bank}" WHERE "${bank}" MATCH ? ORDER BY rank LIMIT 200`);
      let left = maxTokens;
      return (select.all(words.map((word) => `"${word}"`).join(" OR ")) as MemoryRecord[]).filter(({ text }) => {
        const tokens = count(text);
        if (tokens > left) return false;
        left -= tokens;
        return true;
      });
    },
    close: async () => void db.close(),
  };
}
