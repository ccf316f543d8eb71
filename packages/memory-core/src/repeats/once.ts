import type { StoredMemory } from "../store/contract.js";
import { isClaim, type Passage, passagesOf, sentencesOf, withPassages } from "./passages.js";
import { isSetting, numbersIn, wordingOf } from "./wording.js";

interface Saying {
  memory: StoredMemory;
  passage: Passage;
}

/** A statement that came with other numbers on this many occasions is a chore's report, of which the newest will do. */
const leastSeries = 5;
/** Of the memories that differ only in numbers, or in the outcome of one goal, this many go before the others. */
const mostOfAKind = 3;

const occasionOf = ({ metadata, timestamp }: StoredMemory): string => `${timestamp.slice(0, 10)} ${metadata.run}`;

function grouped<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

/** The newest. Of a lesson and its own run's digest, the lesson, which has files and an id of its own. */
function newestOf(sayings: readonly Saying[]): Saying {
  return sayings.reduce((best, next) => {
    const [isWhole, wasWhole] = [next, best].map(({ passage }) => passage.section === undefined);
    if (isWhole !== wasWhole && occasionOf(next.memory) === occasionOf(best.memory)) return isWhole ? next : best;
    return next.memory.timestamp > best.memory.timestamp ? next : best;
  });
}

/** For the key of each passage, where it is said. */
function sourcesOf(memories: readonly StoredMemory[], query: string): Map<string, Saying> {
  const all = memories.flatMap((memory) => passagesOf(memory).map((passage) => ({ memory, passage })));
  const distinct = grouped(all, ({ passage }) => passage.key).map(newestOf);
  const sources = new Map(distinct.map((saying) => [saying.passage.key, saying]));
  let asked: Set<string> | undefined;
  for (const variants of grouped(distinct, ({ passage }) => passage.shape)) {
    if (new Set(variants.map(({ memory }) => occasionOf(memory))).size < leastSeries) continue;
    const newest = newestOf(variants);
    if (isSetting(newest.passage)) continue;
    asked ??= new Set(numbersIn(query));
    const current = numbersIn(newest.passage.key);
    for (const { key } of variants.map(({ passage }) => passage)) {
      if (!numbersIn(key).some((number) => asked?.has(number) && !current.includes(number))) sources.set(key, newest);
    }
  }
  // An outcome is taken sentence by sentence, so it can repeat a part of a lesson.
  if (!distinct.some(({ passage }) => passage.section === "Outcome")) return sources;
  for (const saying of distinct) {
    const { memory, passage } = saying;
    const sentences = isClaim(passage) && memory.metadata.outcome !== "failed" ? sentencesOf(passage.text) : [];
    if (sentences.length < 2 || sources.get(passage.key) !== saying) continue;
    for (const { key } of sentences.map((sentence) => wordingOf(sentence, memory.timestamp))) {
      if (sources.get(key)?.passage.section === "Outcome") sources.set(key, saying);
    }
  }
  return sources;
}

/** Equal for memories that differ only in numbers, and for digests of one goal that have the same lists. */
export function kindOf(passages: readonly Passage[]): string {
  const lasting = passages.filter(({ section }) => section !== "Outcome" && section !== "Files");
  return (lasting.length > 0 ? lasting : passages).map(({ shape }) => shape).join("\n");
}

/**
 * Takes memories best first, and gives each statement once, in the newest memory that has it and in the place of the
 * best. A memory that is left with nothing to say is dropped. With `shorten`, a digest loses the lines that others say.
 * `surplus` holds those of a kind that `leading` has enough of.
 */
export function sayOnce(
  ranked: readonly StoredMemory[],
  { query, shorten }: { query: string; shorten: boolean },
): { leading: StoredMemory[]; surplus: StoredMemory[] } {
  const sources = sourcesOf(ranked, query);
  const sourceOf = ({ key }: Passage) => sources.get(key) as Saying;
  const speakers = ranked.flatMap((memory) =>
    passagesOf(memory)
      .filter(isClaim)
      .map((claim) => sourceOf(claim).memory),
  );
  const isSaidHere = (passage: Passage) => sourceOf(passage).passage === passage;
  const [leading, surplus] = [[], []] as [StoredMemory[], StoredMemory[]];
  const [contexts, kinds] = [new Set<string>(), new Map<string, number>()];
  for (const memory of new Set(speakers)) {
    const passages = passagesOf(memory);
    const own = passages.filter((passage) => !isClaim(passage) || isSaidHere(passage));
    if (!own.some(isClaim)) continue;
    const kind = kindOf(own);
    kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
    const kept = own.filter((passage) => {
      const { key } = sourceOf(passage).passage;
      return isClaim(passage) || (!contexts.has(key) && contexts.add(key));
    });
    const place = (kinds.get(kind) as number) > mostOfAKind ? surplus : leading;
    place.push(shorten ? withPassages(memory, kept) : memory);
  }
  return { leading, surplus };
}
