import { isClaim, type Passage, passagesOf, withPassages } from "../repeats/passages.js";
import { overlapOf, subjectOf } from "../repeats/subjects.js";
import type { StoredMemory } from "./contract.js";

/** The id of the memory that a record corrects, in the same bank. */
export function replacedId({ id, metadata }: { id: string; metadata: Readonly<Record<string, string>> }) {
  const replaces = metadata.replaces?.normalize();
  return replaces && replaces !== id ? replaces : undefined;
}

interface Link {
  id: string;
  replaces: string;
}

/** The links that lead on from some ids: their corrections, the corrections of those, and so on. */
function linksFrom<Item extends Link>(ids: Iterable<string>, links: readonly Item[]): Item[] {
  const byReplaced = new Map<string, Item[]>();
  for (const link of links) if (!byReplaced.get(link.replaces)?.push(link)) byReplaced.set(link.replaces, [link]);
  const reached = new Set(ids);
  const found: Item[] = [];
  for (const id of reached) {
    for (const link of byReplaced.get(id) ?? []) {
      found.push(link);
      reached.add(link.id);
    }
  }
  return found;
}

/** What a correction takes back wherever it is said: the one claim that it replaces, or the closest of several. */
function withdrawnBy(correction: StoredMemory, replaced: StoredMemory): Passage[] {
  const kept = new Set(passagesOf(correction).map(({ key }) => key));
  const claims = passagesOf(replaced).filter((passage) => isClaim(passage) && !kept.has(passage.key));
  if (claims.length <= 1) return claims;
  const subject = subjectOf(correction.text);
  const overlaps = claims.map(({ text }) => overlapOf(subject, subjectOf(text)));
  const most = Math.max(0.2, ...overlaps);
  return claims.filter((_, index) => overlaps[index] === most);
}

/** Finds the corrections that stand in a memory's place, newest first. Of a ring of corrections, the newest stands. */
function standingAmong(known: ReadonlyMap<string, StoredMemory>): (memory: StoredMemory) => StoredMemory[] {
  const links = [...known.values()].flatMap((memory) => {
    const replaces = replacedId(memory);
    return replaces ? [{ id: memory.id, replaces, memory }] : [];
  });
  const replaced = new Set(links.map(({ replaces }) => replaces));
  return (memory) => {
    if (!replaced.has(memory.id)) return [memory];
    const later = linksFrom([memory.id], links)
      .map((link) => link.memory)
      .sort((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp) || (a.id < b.id ? -1 : 1));
    const ends = later.filter(({ id }) => !replaced.has(id));
    return ends.length > 0 ? ends : later.slice(0, 1);
  };
}

/**
 * Puts corrections in the place of what they replace, and of whatever else says the same. A digest loses only that
 * line. `related` holds more corrections and replaced memories. All are of one bank, and visible to the reader.
 */
export function corrected(ranked: readonly StoredMemory[], related: readonly StoredMemory[] = []): StoredMemory[] {
  const known = new Map([...related, ...ranked].map((memory) => [memory.id, memory]));
  const standingFor = standingAmong(known);
  const withdrawn = new Map<string, StoredMemory[]>();
  // A memory that repeats all of a replaced one, as a digest lists a lesson, loses all of that.
  const wholes: { keys: Set<string>; standing: StoredMemory[] }[] = [];
  for (const correction of known.values()) {
    const replaced = known.get(replacedId(correction) ?? "");
    if (!replaced) continue;
    const standing = standingFor(replaced);
    const upheld = new Set(standing.flatMap(passagesOf).map(({ key }) => key));
    for (const { key } of withdrawnBy(correction, replaced)) {
      if (!upheld.has(key)) withdrawn.set(key, [...(withdrawn.get(key) ?? []), ...standing]);
    }
    const keys = passagesOf(replaced).flatMap((passage) =>
      isClaim(passage) && !upheld.has(passage.key) ? passage.key : [],
    );
    if (keys.length > 1) wholes.push({ keys: new Set(keys), standing });
  }
  const found = ranked.flatMap(standingFor).flatMap((memory) => {
    const passages = withdrawn.size + wholes.length > 0 ? passagesOf(memory) : [];
    const said = new Set(passages.map(({ key }) => key));
    const repeated = wholes.filter(({ keys }) => [...keys].every((key) => said.has(key)));
    // A correction may bring back what an earlier one took back.
    const against = ({ key }: Passage) =>
      [
        ...(withdrawn.get(key) ?? []),
        ...repeated.flatMap(({ keys, standing }) => (keys.has(key) ? standing : [])),
      ].filter(
        (correction) => correction !== memory && !(replacedId(memory) && memory.timestamp > correction.timestamp),
      );
    const corrections = passages.flatMap(against);
    if (corrections.length === 0) return [memory];
    const kept = passages.filter((passage) => against(passage).length === 0);
    return kept.some(isClaim) ? [...corrections, withPassages(memory, kept)] : corrections;
  });
  return [...new Map(found.map((memory) => [memory.id, memory])).values()];
}
