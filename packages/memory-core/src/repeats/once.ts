import { type Word, wordsOf } from "../ranking/words.js";
import type { StoredMemory } from "../store/contract.js";
import { isClaim, isEvent, type Passage, passagesOf, withPassages } from "./passages.js";
import { Routine } from "./routine.js";
import { numbersIn } from "./wording.js";

interface Saying {
  memory: StoredMemory;
  passage: Passage;
}

/** An event that was reported with other numbers on this many days is a chore's, of which the newest will do. */
export const leastSeries = 5;
/** Of one routine's memories, this many keep their places. */
const mostOfARoutine = 2;

const dayOf = ({ timestamp }: StoredMemory): string => timestamp.slice(0, 10);

function grouped<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

/** The newest. Of one day's, a memory that says nothing else, since a lesson has files and can be corrected alone. */
function newestOf(sayings: readonly Saying[]): Saying {
  return sayings.reduce((best, next) => {
    // That a thing was said again without a proof does not undo the proof.
    const [isUnproven, wasUnproven] = [next, best].map(({ memory }) => memory.metadata.outcome === "unproven");
    if (isUnproven !== wasUnproven) return isUnproven ? best : next;
    const [isAlone, wasAlone] = [next, best].map(({ memory, passage }) => passage.line.text === memory.text);
    if (isAlone !== wasAlone && dayOf(next.memory) === dayOf(best.memory)) return isAlone ? next : best;
    return next.memory.timestamp > best.memory.timestamp ? next : best;
  });
}

/** For the key of each claim, where it is said. */
function sourcesOf(memories: readonly StoredMemory[], query: string): Map<string, Saying> {
  const all = memories.flatMap((memory) =>
    passagesOf(memory).flatMap((passage) => (isClaim(passage) ? { memory, passage } : [])),
  );
  const sources = new Map<string, Saying>();
  for (const sayings of grouped(all, ({ passage }) => passage.key)) {
    // An outcome stays with the goal that matched best.
    const { key, shape } = (sayings[0] as Saying).passage;
    sources.set(
      key,
      newestOf(sayings.filter(({ passage }) => passage.line.part !== "outcome" || passage.shape === shape)),
    );
  }
  const asked = new Set(numbersIn(query));
  for (const series of grouped(all, ({ passage }) => passage.shape)) {
    if (new Set(series.map(({ memory }) => dayOf(memory))).size < leastSeries) continue;
    const newest = sources.get(newestOf(series).passage.key) as Saying;
    if (!isEvent(newest.passage)) continue;
    const current = numbersIn(newest.passage.key);
    for (const { key } of series.map(({ passage }) => passage)) {
      if (!numbersIn(key).some((number) => asked.has(number) && !current.includes(number))) sources.set(key, newest);
    }
  }
  return sources;
}

/** Names the words of the query that a memory has. */
function matcher(query: string): (memory: StoredMemory) => string {
  const cache = new Map<string, Word[]>();
  const termsOf = (text: string) => new Set(wordsOf(text, cache).map(({ term }) => term));
  const asked = termsOf(query);
  return ({ text }) =>
    [...termsOf(text)]
      .filter((term) => asked.has(term) && !/^\d{1,2}$/.test(term))
      .sort()
      .join(" ");
}

/**
 * Takes memories best first, and gives each statement once, in the newest memory that has it and in the place of the
 * best. A memory that is left with nothing to say is dropped, and a routine's go last. With `shorten`, a memory loses
 * the sentences that others say.
 */
export function sayOnce(
  ranked: readonly StoredMemory[],
  { query, shorten = false }: { query: string; shorten?: boolean },
): StoredMemory[] {
  const sources = sourcesOf(ranked, query);
  const sourceOf = ({ key }: Passage) => sources.get(key) as Saying;
  const speakers = ranked.flatMap((memory) => [
    memory,
    ...passagesOf(memory).flatMap((passage) => (isClaim(passage) ? sourceOf(passage).memory : [])),
  ]);
  const [routine, matchOf] = [new Routine(mostOfARoutine), matcher(query)];
  const [leading, last] = [[], []] as [StoredMemory[], StoredMemory[]];
  for (const memory of new Set(speakers)) {
    if (!passagesOf(memory).some((passage) => isClaim(passage) && sourceOf(passage).passage === passage)) continue;
    (routine.covers(memory, matchOf(memory)) ? last : leading).push(memory);
  }
  if (!shorten) return [...leading, ...last];
  const contexts = new Set<string>();
  const isSaidHere = (passage: Passage) =>
    isClaim(passage) ? sourceOf(passage).passage === passage : !contexts.has(passage.key) && contexts.add(passage.key);
  return [...leading, ...last].map((memory) => withPassages(memory, passagesOf(memory).filter(isSaidHere)));
}
