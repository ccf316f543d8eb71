import type { Session } from "./connections.js";
import type { Scope } from "./rows.js";

/** A query, as one model understands it. */
export interface Meaning {
  /** Only vectors stored under this name can be compared. */
  model: string;
  similarity(vector: Float32Array): number;
}

interface Reach {
  scopes: readonly Scope[];
  /** How many of the newest memories to look at. */
  limit: number;
}

const pageSize = 500;

/** The keys of the newest memories of the scopes, newest first, in pages of JSON. */
async function* newestKeys({ sql, pause }: Session, { scopes, limit }: Reach): AsyncGenerator<string> {
  const select = sql<number>("SELECT key FROM memories WHERE scope = ? AND key < ? ORDER BY key DESC LIMIT ?").pluck();
  let below: number | undefined = Number.MAX_SAFE_INTEGER;
  for (let left = limit; left > 0 && below !== undefined; left -= pageSize) {
    const size = Math.min(left, pageSize);
    const page: number[] = scopes
      .flatMap(({ scope }) => select.all(scope, below, size))
      .sort((a, b) => b - a)
      .slice(0, size);
    yield JSON.stringify(page);
    below = page[size - 1];
    await pause();
  }
}

/** The similarity of each memory that has a vector from the model, most similar first. */
export async function compareVectors(
  session: Session,
  { meaning, ...reach }: Reach & { meaning: Meaning },
): Promise<Map<number, number>> {
  const select = session.sql<{ key: number; vector: Buffer }>(
    "SELECT v.key, v.vector FROM json_each(?) AS k CROSS JOIN vectors AS v ON v.key = k.value AND v.model = ?",
  );
  const found: [number, number][] = [];
  for await (const keys of newestKeys(session, reach)) {
    for (const { key, vector } of select.all(keys, meaning.model)) {
      const similarity = meaning.similarity(new Float32Array(new Uint8Array(vector).buffer));
      if (similarity > 0) found.push([key, similarity]);
    }
  }
  return new Map(found.sort((a, b) => b[1] - a[1]));
}

/** The keys of the memories that have no vector from the model, newest first. */
export async function keysWithoutVector(session: Session, { model, ...reach }: Reach & { model: string }) {
  const select = session.sql<number>(
    "SELECT k.value FROM json_each(?) AS k WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE key = k.value AND model = ?)",
  );
  const found: number[] = [];
  for await (const keys of newestKeys(session, reach)) found.push(...select.pluck().all(keys, model));
  return found;
}

/** The texts of those memories that still exist. */
export function textsAt({ sql }: Session, keys: readonly number[]): { key: number; text: string }[] {
  const select = sql<{ text: string }>("SELECT text FROM memories WHERE key = ?");
  return keys.flatMap((key) => select.all(key).map(({ text }) => ({ key, text: JSON.parse(text) })));
}

/** A memory that was corrected or forgotten meanwhile gets none, since keys are never used twice. */
export function saveVector({ sql }: Session, row: { key: number; model: string; vector: Float32Array }): void {
  sql("INSERT OR REPLACE INTO vectors (key, model, vector) SELECT key, ?, ? FROM memories WHERE key = ?").run(
    row.model,
    Buffer.from(row.vector.buffer),
    row.key,
  );
}
