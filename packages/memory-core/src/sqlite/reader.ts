import { type Address, type IndexedRow, type MemoryRow, type PrimerRow, type Scope, tokenOf } from "../indexed/rows.js";
import type { CandidateRow, Reach, Reader, TermRow, TermSearch } from "../indexed/storage.js";
import { neighbourShares } from "../ranking/score.js";
import { dot } from "../ranking/similarity.js";
import type { Session } from "./connections.js";

export const selectMemories = "SELECT m.*, s.tags FROM memories AS m CROSS JOIN scopes AS s ON s.scope = m.scope";

export const vectorOf = (blob: Buffer): Float32Array => new Float32Array(new Uint8Array(blob).buffer);

const [postingsPerPage, vectorsPerPage] = [10_000, 500];

async function* postings<Search extends TermSearch>(
  { sql }: Session,
  searches: readonly Search[],
): AsyncGenerator<[Search, number[]]> {
  const select = sql<{ keys: string }>(
    `SELECT json_group_array(rowid) AS keys
     FROM (SELECT rowid FROM search WHERE search MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)`,
  );
  for (const search of searches) {
    let below = Number.MAX_SAFE_INTEGER;
    for (let left = search.limit; left > 0; left -= postingsPerPage) {
      // FTS5 seeks only to a bound that is an integer, and the driver binds a number as a float.
      const page = select.get(search.numbers.map(tokenOf).join(" OR "), BigInt(below), Math.min(left, postingsPerPage));
      const keys: number[] = JSON.parse(page?.keys ?? "[]");
      below = keys.reduce((least, key) => Math.min(least, key), below);
      yield [search, keys];
    }
  }
}

export function* find({ sql }: Session, addresses: readonly Address[]): Generator<IndexedRow | undefined> {
  const select = sql<IndexedRow>(`${selectMemories} WHERE m.bank = ? AND m.id = ?`);
  for (const { bank, id } of addresses) yield select.get(bank, id);
}

function* candidates({ sql }: Session, keys: readonly number[]): Generator<CandidateRow> {
  const inRun = (side: string) => `(
    SELECT json_group_array(key)
    FROM (SELECT key FROM memories WHERE scope = m.scope AND run = m.run AND ${side} LIMIT ${neighbourShares.length}))`;
  const select = sql<[string | null, number, string, string, string, string, string]>(
    `SELECT run, time, fingerprint, metadata, terms,
       ${inRun("key < m.key ORDER BY key DESC")}, ${inRun("key > m.key ORDER BY key")}
     FROM memories AS m WHERE key = ?`,
  ).raw();
  for (const key of keys) {
    const row = select.get(key);
    if (!row) continue;
    const [run, time, fingerprint, metadata, terms, before, after] = row;
    yield { key, run, time, fingerprint, metadata, terms, before: JSON.parse(before), after: JSON.parse(after) };
  }
}

/** The keys of the newest memories of the scopes, newest first, in pages of JSON. */
async function* newestKeys({ sql, pause }: Session, { scopes, limit }: Reach): AsyncGenerator<string> {
  const select = sql<number>("SELECT key FROM memories WHERE scope = ? AND key < ? ORDER BY key DESC LIMIT ?").pluck();
  let below: number | undefined = Number.MAX_SAFE_INTEGER;
  for (let left = limit; left > 0 && below !== undefined; left -= vectorsPerPage) {
    const size = Math.min(left, vectorsPerPage);
    const page: number[] = scopes
      .flatMap(({ scope }) => select.all(scope, below, size))
      .sort((a, b) => b - a)
      .slice(0, size);
    yield JSON.stringify(page);
    below = page[size - 1];
    await pause();
  }
}

async function cosines(session: Session, query: Float32Array, reach: Reach): Promise<[number, number][]> {
  const select = session.sql<{ key: number; vector: Buffer }>(
    "SELECT v.key, v.vector FROM json_each(?) AS k CROSS JOIN vectors AS v ON v.key = k.value AND v.model = ?",
  );
  const found: [number, number][] = [];
  for await (const keys of newestKeys(session, reach)) {
    for (const { key, vector } of select.all(keys, reach.model)) found.push([key, dot(query, vectorOf(vector))]);
  }
  return found;
}

async function keysWithoutVector(session: Session, reach: Reach): Promise<number[]> {
  const select = session.sql<number>(
    "SELECT k.value FROM json_each(?) AS k WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE key = k.value AND model = ?)",
  );
  const found: number[] = [];
  for await (const keys of newestKeys(session, reach)) found.push(...select.pluck().all(keys, reach.model));
  return found;
}

export function readerOf(session: Session): Reader {
  const { sql, pause } = session;
  return {
    pause,
    scopes(bank, tagSets) {
      const select = sql<Scope>("SELECT scope, memories, length FROM scopes WHERE bank = ? AND tags = ?");
      return tagSets.flatMap((tags) => select.get(bank, tags) ?? []);
    },
    *terms(terms, scopes) {
      const select = sql<TermRow>("SELECT number, memories FROM terms WHERE scope = ? AND term = ?");
      for (const term of terms) yield scopes.flatMap(({ scope }) => select.get(scope, term) ?? []);
    },
    postings: (searches) => postings(session, searches),
    candidates: (keys) => candidates(session, keys),
    *memories(keys) {
      const select = sql<IndexedRow>(`${selectMemories} WHERE m.key = ?`);
      for (const key of keys) yield* select.all(key);
    },
    find: (addresses) => find(session, addresses),
    cosines: (vector, reach) => cosines(session, vector, reach),
    keysWithoutVector: (reach) => keysWithoutVector(session, reach),
    stale: (limit) =>
      sql<Address & { key: number }>("SELECT key, bank, id FROM stale CROSS JOIN memories USING (key) LIMIT ?").all(
        limit,
      ),

    banks: () => sql<string>("SELECT bank FROM scopes UNION SELECT bank FROM primers").pluck().all(),
    list: (bank) => sql<IndexedRow>(`${selectMemories} WHERE m.bank = ?`).iterate(bank),
    keysNewestFirst: (bank, { pieces, without }) =>
      sql<number>(
        `SELECT m.key FROM scopes AS s CROSS JOIN memories AS m ON m.scope = s.scope
         WHERE s.bank = ? AND instr(m.metadata, ?) = 0
           ${"AND m.id || ' ' || m.text || s.tags || m.metadata LIKE ? ".repeat(pieces.length)}
         ORDER BY m.time DESC, m.key DESC`,
      )
        .pluck()
        .all(bank, without, ...pieces.map((piece) => `%${piece}%`)),
    history: ({ bank, id }) =>
      sql<MemoryRow>("SELECT * FROM history WHERE bank = ? AND id = ? ORDER BY version").all(bank, id),
    primers: (bank, ids) =>
      ids?.flatMap((id) => sql<PrimerRow>("SELECT * FROM primers WHERE bank = ? AND id = ?").all(bank, id)) ??
      sql<PrimerRow>("SELECT * FROM primers WHERE bank = ? ORDER BY id").all(bank),
  };
}
