import { pagesOf } from "../indexed/pacing.js";
import { type Address, type IndexedRow, type MemoryRow, memoryOf, type PrimerRow } from "../indexed/rows.js";
import type { VectorRow } from "../indexed/storage.js";
import { addMemories, repeats } from "../indexed/writes.js";
import type { Session as FileSession } from "../sqlite/connections.js";
import { selectMemories, vectorOf } from "../sqlite/reader.js";
import type { Database } from "./database.js";
import { addressOf, primersAt } from "./reader.js";
import { hashIn, json, type Session, sql } from "./sql.js";
import { writerOf } from "./writer.js";

export interface MemoryCopy {
  /** What this call added. */
  memories: number;
  primers: number;
  /** The memories and primers that Postgres had already, or had been given by an earlier copy. */
  skipped: number;
  /** Where Postgres kept a different version: a memory that is newer, or any primer. */
  conflicts: (Address & { kind: "memory" | "primer" })[];
}

interface Source {
  row: IndexedRow;
  history: MemoryRow[];
  vectors: Omit<VectorRow, "key">[];
}

const pageLength = 200_000;

function versionOf(session: Session, row: PrimerRow & Partial<MemoryRow>): string {
  const { bank, id, tags, text, metadata = "", time } = row;
  return hashIn(session, bank, id, tags, text, metadata, String(time));
}

/** In the order of writing, on which ranking depends. */
function* sourcesOf(file: FileSession): Generator<Source> {
  const next = file.sql<IndexedRow>(`${selectMemories} WHERE m.key > ? ORDER BY m.key LIMIT 1`);
  const history = file.sql<MemoryRow>("SELECT * FROM history WHERE bank = ? AND id = ? ORDER BY version");
  const vectors = file.sql<{ model: string; vector: Buffer }>("SELECT model, vector FROM vectors WHERE key = ?");
  for (let row = next.get(0); row; row = next.get(row.key)) {
    yield {
      row,
      history: history.all(row.bank, row.id),
      vectors: vectors.all(row.key).map(({ model, vector }) => ({ model, vector: vectorOf(vector) })),
    };
  }
}

const lengthOf = ({ row, history, vectors }: Source): number =>
  [row, ...history].reduce((sum, { text }) => sum + text.length + 100, 0) +
  vectors.reduce((sum, { vector }) => sum + vector.byteLength, 0);

/** Notes that the versions have been copied, and tells which had not been before. */
async function claim(session: Session, versions: readonly PrimerRow[]): Promise<(version: PrimerRow) => boolean> {
  const hashes = versions.map((version) => versionOf(session, version));
  const rows = await session.query<{ hash: string }>(sql`
    INSERT INTO copied SELECT json_array_elements_text(${json(hashes)})
    ON CONFLICT DO NOTHING RETURNING hash`);
  const fresh = new Set(rows.map(({ hash }) => hash));
  return (version) => fresh.has(versionOf(session, version));
}

/** Of two versions of a memory the newer stands, and the other joins its history. */
async function copyMemories(session: Session, sources: readonly Source[], report: MemoryCopy): Promise<void> {
  const writer = writerOf(session);
  await writer.lock(sources.map(({ row }) => row.bank));
  const isFresh = await claim(
    session,
    sources.flatMap(({ row, history }) => [...history, row]),
  );
  const present = [...(await writer.find(sources.map(({ row }) => row)))];
  const added: Source[] = [];
  const replaced: IndexedRow[] = [];
  const past: MemoryRow[] = [];
  for (const [index, source] of sources.entries()) {
    const [{ row }, old] = [source, present[index]];
    if (!isFresh(row) || (old && repeats(memoryOf(row), old))) {
      if (old) past.push(...source.history.filter(isFresh));
      report.skipped++;
      continue;
    }
    const wins = !old || row.time >= old.time;
    if (old && wins && old.text !== row.text) past.push(old);
    past.push(...source.history.filter(isFresh));
    if (wins) added.push(source);
    if (old && wins) replaced.push(old);
    if (wins) continue;
    if (old.text === row.text) report.skipped++;
    else {
      past.push(row);
      report.conflicts.push({ kind: "memory", bank: row.bank, id: row.id });
    }
  }
  await writer.remove(replaced);
  await writer.addHistory(past);
  const keys = await addMemories(
    writer,
    added.map(({ row }) => memoryOf(row)),
  );
  await writer.saveVectors(keys.flatMap((key, index) => added[index]?.vectors.map((row) => ({ ...row, key })) ?? []));
  report.memories += added.length;
}

async function copyPrimer(session: Session, primer: PrimerRow, report: MemoryCopy): Promise<void> {
  const writer = writerOf(session);
  await writer.lock([primer.bank]);
  const isFresh = await claim(session, [primer]);
  const [old] = await primersAt(session, [addressOf(session, primer)]);
  if (!isFresh(primer) || (old && versionOf(session, old) === versionOf(session, primer))) report.skipped++;
  else if (old) report.conflicts.push({ kind: "primer", bank: primer.bank, id: primer.id });
  else {
    await writer.putPrimer(primer);
    report.primers++;
  }
}

/** Each version is copied once, so a repeat undoes nothing that was corrected or forgotten in Postgres meanwhile. */
export async function copyFile(file: FileSession, target: Database): Promise<MemoryCopy> {
  const report: MemoryCopy = { memories: 0, primers: 0, skipped: 0, conflicts: [] };
  for (const page of pagesOf(sourcesOf(file), pageLength, lengthOf)) {
    await target.write((session) => copyMemories(session, page, report));
  }
  for (const primer of file.sql<PrimerRow>("SELECT * FROM primers").all()) {
    await target.write((session) => copyPrimer(session, primer, report));
  }
  return report;
}
