import { pagesOf } from "../indexed/pacing.js";
import type { Address, IndexedRow, PrimerRow } from "../indexed/rows.js";
import type { Reach, Reader, TermRow, TermSearch } from "../indexed/storage.js";
import { neighbourShares } from "../ranking/score.js";
import { hashIn, json, type Session, type Sql, sql } from "./sql.js";

const memoryColumns = sql`m.*, s.bank, s.tags`;
const joinScopes = sql`JOIN scopes AS s ON s.scope = m.scope`;

const postingsPerPage = 50_000;

export const addressOf = (session: Session, { bank, id }: Address): string => hashIn(session, bank, id);

export async function find(session: Session, wanted: readonly Address[]): Promise<(IndexedRow | undefined)[]> {
  const addresses = wanted.map((address) => addressOf(session, address));
  const rows = await session.query<IndexedRow & { address: string }>(sql`
    SELECT ${memoryColumns} FROM json_array_elements_text(${json(addresses)}) AS asked (address),
      LATERAL (SELECT * FROM memories WHERE address = asked.address LIMIT 1) AS m ${joinScopes}`);
  const found = new Map(rows.map((row) => [row.address, row]));
  return addresses.map((address) => found.get(address));
}

async function terms({ query }: Session, names: readonly string[], scopes: readonly number[]): Promise<TermRow[][]> {
  const rows = await query<TermRow & { term: string }>(sql`
    SELECT t.term, t.number, t.memories
    FROM json_array_elements_text(${json(names)}) AS asked (term), unnest(${scopes}::bigint[]) AS visible (scope),
      LATERAL (SELECT * FROM terms WHERE scope = visible.scope AND term = asked.term LIMIT 1) AS t`);
  const found = new Map(names.map((name): [string, TermRow[]] => [name, []]));
  for (const row of rows) found.get(row.term)?.push(row);
  return names.map((name) => found.get(name) ?? []);
}

async function* postings<Search extends TermSearch>(
  { query }: Session,
  searches: readonly Search[],
): AsyncGenerator<[Search, number[]]> {
  for (const page of pagesOf(searches, postingsPerPage, ({ limit }) => limit)) {
    const rows = await query<{ keys: number[] }>(sql`
      SELECT to_json(ARRAY(
        SELECT p.key FROM json_array_elements_text(search -> 'numbers') AS asked (number), LATERAL (
          SELECT key FROM postings WHERE number = asked.number::bigint ORDER BY key DESC LIMIT (search ->> 'limit')::int
        ) AS p ORDER BY p.key DESC LIMIT (search ->> 'limit')::int
      )) AS keys
      FROM json_array_elements(${json(page)}) WITH ORDINALITY AS searches (search, place) ORDER BY place`);
    for (const [index, search] of page.entries()) yield [search, rows[index]?.keys ?? []];
  }
}

const memoriesAt = (keys: readonly number[]): Sql =>
  sql`unnest(${keys}::bigint[]) WITH ORDINALITY AS asked (key, place) JOIN memories AS m ON m.key = asked.key`;

const neighbours = (side: Sql): Sql =>
  sql`to_json(ARRAY(SELECT key FROM memories WHERE thread = m.thread AND ${side} LIMIT ${neighbourShares.length}))`;

const newest = ({ scopes, limit }: Reach): Sql => sql`(
  SELECT m.key FROM unnest(${scopes.map(({ scope }) => scope)}::bigint[]) AS visible (scope),
    LATERAL (SELECT key FROM memories WHERE scope = visible.scope ORDER BY scope DESC, key DESC LIMIT ${limit}) AS m
  ORDER BY m.key DESC LIMIT ${limit}
) AS newest`;

async function* list({ query, project }: Session, bank: string): AsyncGenerator<IndexedRow> {
  await query(
    sql`DECLARE listing CURSOR FOR SELECT ${memoryColumns} FROM memories AS m ${joinScopes}
      WHERE s.bank = ${bank} AND s.project = ${project}`,
  );
  for (let more = true; more; ) {
    const rows = await query<IndexedRow>(sql`FETCH 500 FROM listing`);
    yield* rows;
    more = rows.length > 0;
  }
}

export function primersAt({ query }: Session, addresses: readonly string[]): Promise<PrimerRow[]> {
  return query(sql`
    SELECT p.* FROM json_array_elements_text(${json(addresses)}) WITH ORDINALITY AS asked (address, place)
    JOIN primers AS p ON p.address = asked.address ORDER BY place`);
}

/** `pgvector` is the schema of that extension, which only `cosines` needs. */
export function readerOf(session: Session, pgvector: Sql): Reader {
  const { query, pause, project } = session;
  return {
    pause,
    scopes: (bank, tagSets) =>
      query(sql`
        SELECT scope, memories, length
        FROM json_array_elements_text(${json(tagSets.map((tags) => hashIn(session, bank, tags)))}) AS asked (hash)
        JOIN scopes ON scopes.hash = asked.hash`),
    terms: (names, scopes) =>
      terms(
        session,
        names,
        scopes.map(({ scope }) => scope),
      ),
    postings: (searches) => postings(session, searches),
    candidates: async (keys) =>
      keys.length === 0
        ? []
        : query(sql`
        SELECT m.key, m.run, m.time, m.fingerprint, m.metadata, m.terms,
          ${neighbours(sql`key < m.key ORDER BY key DESC`)} AS before, ${neighbours(sql`key > m.key ORDER BY key`)} AS after
        FROM ${memoriesAt(keys)} ORDER BY place`),
    memories: (keys) => query(sql`SELECT ${memoryColumns} FROM ${memoriesAt(keys)} ${joinScopes} ORDER BY place`),
    find: (addresses) => find(session, addresses),
    async cosines(vector, reach) {
      const rows = await query<{ key: number; cosine: number }>(sql`
        SELECT v.key, ${pgvector}.inner_product(v.vector::${pgvector}.vector, ${vector}::real[]::${pgvector}.vector) AS cosine
        FROM ${newest(reach)} JOIN vectors AS v ON v.key = newest.key AND v.model = ${reach.model}`);
      return rows.map(({ key, cosine }) => [key, cosine]);
    },
    async keysWithoutVector(reach) {
      const rows = await query<{ key: number }>(sql`
        SELECT key FROM ${newest(reach)}
        WHERE (SELECT true FROM vectors WHERE key = newest.key AND model = ${reach.model}) IS NULL ORDER BY key DESC`);
      return rows.map(({ key }) => key);
    },
    stale: (limit) =>
      query(sql`
        SELECT m.key, s.bank, m.id
        FROM stale, LATERAL (SELECT key, scope, id FROM memories WHERE key = stale.key LIMIT 1) AS m ${joinScopes}
        WHERE s.project = ${project} ORDER BY stale.key LIMIT ${limit}`),

    async banks() {
      const rows = await query<{ bank: string }>(sql`
        SELECT bank FROM scopes WHERE project = ${project} UNION SELECT bank FROM primers WHERE project = ${project}`);
      return rows.map(({ bank }) => bank);
    },
    list: (bank) => list(session, bank),
    async keysNewestFirst(bank, { pieces, without }) {
      const [found] = await query<{ keys: number[] }>(sql`
        SELECT to_json(ARRAY(
          SELECT m.key FROM memories AS m ${joinScopes}
          WHERE s.bank = ${bank} AND s.project = ${project} AND strpos(m.metadata, ${without}) = 0
            AND (m.id || ' ' || m.text || s.tags || m.metadata) COLLATE "C"
              ILIKE ALL (ARRAY(SELECT '%' || json_array_elements_text(${json(pieces)}) || '%'))
          ORDER BY m.time DESC, m.key DESC
        )) AS keys`);
      return found?.keys ?? [];
    },
    history: ({ bank, id }) =>
      query(sql`SELECT * FROM history WHERE address = ${hashIn(session, bank, id)} ORDER BY version`),
    primers: (bank, ids) =>
      ids
        ? primersAt(
            session,
            ids.map((id) => hashIn(session, bank, id)),
          )
        : query(sql`SELECT * FROM primers WHERE bank = ${bank} AND project = ${project} ORDER BY id`),
  };
}
