import { type IndexedRow, termNumbersOf } from "../indexed/rows.js";
import type { Tally, Writer } from "../indexed/storage.js";
import type { Session } from "./connections.js";
import { find } from "./reader.js";

async function count({ sql, pause }: Session, { terms, ...tally }: Tally) {
  sql(
    `INSERT INTO scopes (bank, tags, memories, length) VALUES (:bank, :tags, :memories, :length)
     ON CONFLICT DO UPDATE SET memories = memories + excluded.memories, length = length + excluded.length`,
  ).run(tally);
  const { scope } = sql("SELECT scope FROM scopes WHERE bank = :bank AND tags = :tags").get(tally) as { scope: number };
  const select = sql<number>("SELECT number FROM terms WHERE scope = ? AND term = ?").pluck();
  const update = sql("UPDATE terms SET memories = memories + ? WHERE number = ?");
  const insert = sql("INSERT INTO terms (scope, term, memories) VALUES (?, ?, ?)");
  const numbers = new Map<string, number>();
  for (const [term, memories] of terms) {
    const known = select.get(scope, term);
    if (known !== undefined) update.run(memories, known);
    numbers.set(term, known ?? Number(insert.run(scope, term, memories).lastInsertRowid));
    await pause();
  }
  return { scope, numbers };
}

/** FTS5 writes a segment whenever another table is written, so it gets the rows in one go. */
async function index({ sql, pause }: Session, rows: readonly Pick<IndexedRow, "key" | "terms">[]): Promise<void> {
  for (const { key, terms } of rows) {
    sql("INSERT INTO search (rowid, terms) VALUES (?, ?)").run(key, terms);
    await pause();
  }
}

async function insert(session: Session, rows: readonly Omit<IndexedRow, "key">[]): Promise<number[]> {
  const { sql, pause } = session;
  const insertRow = sql(
    `INSERT INTO memories (bank, id, scope, run, time, fingerprint, metadata, terms, text)
     VALUES (:bank, :id, :scope, :run, :time, :fingerprint, :metadata, :terms, :text)`,
  );
  const keys: number[] = [];
  for (const row of rows) {
    keys.push(Number(insertRow.run(row).lastInsertRowid));
    await pause();
  }
  await index(
    session,
    rows.map(({ terms }, at) => ({ key: keys[at] as number, terms })),
  );
  return keys;
}

function unindex({ sql }: Session, row: IndexedRow): void {
  const { key, scope, terms } = row;
  sql("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)").run(key, terms);
  for (const number of termNumbersOf(row)) {
    sql("DELETE FROM terms WHERE number = ? AND memories = 1").run(number);
    sql("UPDATE terms SET memories = memories - 1 WHERE number = ?").run(number);
  }
  const length = terms.split(" ").length;
  sql("DELETE FROM scopes WHERE scope = ? AND memories = 1").run(scope);
  sql("UPDATE scopes SET memories = memories - 1, length = length - ? WHERE scope = ?").run(length, scope);
}

export function writerOf(session: Session): Writer {
  const { sql, pause } = session;
  return {
    pause,
    batchLength: 2_000_000,
    // The transaction holds the whole file.
    lock() {},
    find: (addresses) => find(session, addresses),
    count: (tally) => count(session, tally),
    insert: (rows) => insert(session, rows),
    async remove(rows) {
      for (const row of rows) {
        unindex(session, row);
        sql("DELETE FROM vectors WHERE key = ?").run(row.key);
        sql("DELETE FROM memories WHERE key = ?").run(row.key);
        await pause();
      }
    },
    async reindex(changes) {
      for (const { row, terms } of changes) {
        unindex(session, row);
        sql("UPDATE memories SET terms = ? WHERE key = ?").run(terms, row.key);
        await pause();
      }
      await index(
        session,
        changes.map(({ row: { key }, terms }) => ({ key, terms })),
      );
    },
    unmark(keys) {
      for (const key of keys) sql("DELETE FROM stale WHERE key = ?").run(key);
    },
    async addHistory(rows) {
      const columns = "(bank, id, tags, time, metadata, text) VALUES (:bank, :id, :tags, :time, :metadata, :text)";
      for (const row of rows) {
        sql(`INSERT INTO history ${columns}`).run(row);
        await pause();
      }
    },
    removeHistory(address) {
      sql("DELETE FROM history WHERE bank = :bank AND id = :id").run(address);
    },
    saveVectors(rows) {
      const save = sql(
        "INSERT OR REPLACE INTO vectors (key, model, vector) SELECT key, ?, ? FROM memories WHERE key = ?",
      );
      for (const { key, model, vector } of rows) save.run(model, Buffer.from(vector.buffer), key);
    },
    putPrimer(row) {
      sql("INSERT OR REPLACE INTO primers (bank, id, tags, text) VALUES (:bank, :id, :tags, :text)").run(row);
    },
    removePrimer: (address) => sql("DELETE FROM primers WHERE bank = :bank AND id = :id").run(address).changes > 0,
  };
}
