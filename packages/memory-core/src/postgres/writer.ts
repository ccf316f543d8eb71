import { type IndexedRow, termNumbersOf } from "../indexed/rows.js";
import type { Tally, Writer } from "../indexed/storage.js";
import { lockSpace } from "./migrations.js";
import { addressOf, find } from "./reader.js";
import { hashIn, hashOf, json, type Session, type Sql, sql } from "./sql.js";

/** Banks share this many locks, so that a write to any number of them fits the server's table of locks. */
const bankLocks = 64;

/** In one order, so that two writers cannot wait for each other. */
async function lock(session: Session, banks: readonly string[]): Promise<void> {
  const locks = new Set(banks.map((bank) => Buffer.from(hashIn(session, bank), "base64url").readUInt8() % bankLocks));
  await session.query(sql`SELECT pg_advisory_xact_lock(${lockSpace}, n) FROM unnest(${[...locks].sort()}::int[]) AS n`);
}

async function count(session: Session, { bank, tags, memories, length, terms }: Tally) {
  const rows = await session.query<{ scope: number; term: string; number: number }>(sql`
    WITH counted AS (
      INSERT INTO scopes AS s (hash, project, bank, tags, memories, length)
      VALUES (${hashIn(session, bank, tags)}, ${session.project}, ${bank}, ${tags}, ${memories}, ${length})
      ON CONFLICT (hash) DO UPDATE SET memories = s.memories + excluded.memories, length = s.length + excluded.length
      RETURNING scope
    )
    INSERT INTO terms AS t (scope, term, memories)
    SELECT scope, entry ->> 0, (entry ->> 1)::bigint FROM counted, jsonb_array_elements(${json([...terms])}::jsonb) AS entry
    ON CONFLICT (scope, term) DO UPDATE SET memories = t.memories + excluded.memories
    RETURNING scope, term, number`);
  // Every memory has the terms of its date.
  return { scope: rows[0]?.scope as number, numbers: new Map(rows.map(({ term, number }) => [term, number])) };
}

function postingsOf(rows: readonly Pick<IndexedRow, "key" | "terms">[]): Sql {
  const numbers = rows.map(termNumbersOf);
  const keys = rows.flatMap(({ key }, index) => numbers[index]?.map(() => key) ?? []);
  return sql`unnest(${numbers.flat()}::bigint[], ${keys}::bigint[]) AS entry (number, key)`;
}

async function index({ query }: Session, rows: readonly Pick<IndexedRow, "key" | "terms">[]): Promise<void> {
  await query(sql`INSERT INTO postings (number, key) SELECT * FROM ${postingsOf(rows)} ORDER BY number, key`);
}

async function insert(session: Session, rows: readonly Omit<IndexedRow, "key">[]): Promise<number[]> {
  const { query } = session;
  const values = rows.map((row, place) => ({
    ...row,
    place,
    address: addressOf(session, row),
    thread: row.run && hashOf(String(row.scope), row.run),
  }));
  const added = await query<{ key: number }>(sql`
    INSERT INTO memories (scope, time, address, thread, run, fingerprint, id, metadata, terms, text)
    SELECT scope, time, address, thread, run, fingerprint, id, metadata, terms, text
    FROM json_to_recordset(${json(values)}) AS given (
      place int, scope bigint, "time" bigint, address text, thread text, run text, fingerprint text, id text,
      metadata text, terms text, "text" text
    )
    ORDER BY place RETURNING key`);
  const keys = added.map(({ key }) => key).sort((a, b) => a - b);
  await index(
    session,
    rows.map(({ terms }, at) => ({ key: keys[at] as number, terms })),
  );
  return keys;
}

async function unindex({ query }: Session, rows: readonly IndexedRow[]): Promise<void> {
  const values = rows.map(({ scope, terms }) => ({ scope, length: terms.split(" ").length }));
  const gone = sql`json_to_recordset(${json(values)}) AS gone (scope bigint, length int)`;
  await query(sql`
    WITH entries AS (SELECT * FROM ${postingsOf(rows)}),
      unposted AS (DELETE FROM postings AS p USING entries AS e WHERE p.number = e.number AND p.key = e.key),
      lost AS (SELECT number, count(*) AS memories FROM entries GROUP BY number),
      emptied AS (DELETE FROM terms AS t USING lost WHERE t.number = lost.number AND t.memories = lost.memories)
    UPDATE terms AS t SET memories = t.memories - lost.memories
    FROM lost WHERE t.number = lost.number AND t.memories > lost.memories;

    WITH lost AS (SELECT scope, count(*) AS memories, sum(length) AS length FROM ${gone} GROUP BY scope),
      emptied AS (DELETE FROM scopes AS s USING lost WHERE s.scope = lost.scope AND s.memories = lost.memories)
    UPDATE scopes AS s SET memories = s.memories - lost.memories, length = s.length - lost.length
    FROM lost WHERE s.scope = lost.scope AND s.memories > lost.memories`);
}

export function writerOf(session: Session): Writer {
  const { query, pause } = session;
  return {
    pause,
    batchLength: 200_000,
    lock: (banks) => lock(session, banks),
    find: (addresses) => find(session, addresses),
    count: (tally) => count(session, tally),
    insert: (rows) => insert(session, rows),
    async remove(rows) {
      if (rows.length === 0) return;
      await unindex(session, rows);
      await query(sql`DELETE FROM memories WHERE key = ANY (${rows.map(({ key }) => key)}::bigint[])`);
    },
    async reindex(changes) {
      if (changes.length === 0) return;
      const fresh = changes.map(({ row: { key }, terms }) => ({ key, terms }));
      await unindex(
        session,
        changes.map(({ row }) => row),
      );
      await query(sql`
        UPDATE memories AS m SET terms = given.terms
        FROM json_to_recordset(${json(fresh)}) AS given (key bigint, terms text) WHERE m.key = given.key`);
      await index(session, fresh);
    },
    async unmark(keys) {
      await query(sql`DELETE FROM stale WHERE key = ANY (${keys}::bigint[])`);
    },
    async addHistory(rows) {
      if (rows.length === 0) return;
      const values = rows.map((row, place) => ({ ...row, place, address: addressOf(session, row) }));
      await query(sql`
        INSERT INTO history (time, address, bank, id, tags, metadata, text)
        SELECT time, address, bank, id, tags, metadata, text FROM json_to_recordset(${json(values)})
          AS given (place int, "time" bigint, address text, bank text, id text, tags text, metadata text, "text" text)
        ORDER BY place`);
    },
    async removeHistory(address) {
      await query(sql`DELETE FROM history WHERE address = ${addressOf(session, address)}`);
    },
    async saveVectors(rows) {
      if (rows.length === 0) return;
      const values = rows.map(({ key, model, vector }) => ({ key, model, vector: [...vector] }));
      // A memory that is locked is being removed.
      await query(sql`
        INSERT INTO vectors (key, model, vector)
        SELECT given.* FROM json_to_recordset(${json(values)}) AS given (key bigint, model text, vector real[]),
          LATERAL (SELECT FROM memories WHERE key = given.key FOR KEY SHARE SKIP LOCKED) AS living
        ORDER BY key, model ON CONFLICT DO NOTHING`);
    },
    async putPrimer(row) {
      await query(sql`
        INSERT INTO primers (address, project, bank, id, tags, text)
        VALUES (${addressOf(session, row)}, ${session.project}, ${row.bank}, ${row.id}, ${row.tags}, ${row.text})
        ON CONFLICT (address) DO UPDATE SET tags = excluded.tags, text = excluded.text`);
    },
    removePrimer: async (address) =>
      (await query(sql`DELETE FROM primers WHERE address = ${addressOf(session, address)} RETURNING true`)).length > 0,
  };
}
