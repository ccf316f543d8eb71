import type { WeighedTerm } from "./query.js";
import { type Overlap, relevanceTo } from "./relevance.js";

export interface Candidate extends Overlap {
  /** Unique. A memory written later has a greater one. */
  key: number;
  /** In milliseconds. */
  time: number;
  /** The run that it came from. */
  run: string | undefined;
  /** The keys of the memories written just before it in its run, and just after it, nearest first. */
  before: readonly number[];
  after: readonly number[];
  /** Whether its first word is a telling word of the query. */
  opensWithMatch: boolean;
  /** It says only what many other candidates say, so it comes after the rest and makes none of them older. */
  routine?: boolean;
}

export interface Search {
  terms: readonly WeighedTerm[];
  /** How many memories the reader can see. */
  memories: number;
  /** Their mean length, in terms. */
  meanLength: number;
}

const [k1, b] = [1.2, 0.75];
/** What a memory gains of the scores of its neighbours, nearest first. An answer seldom repeats its question. */
export const neighbourShares: readonly number[] = [0.5, 0.25];
const runShare = 0.5;
const meaningShare = 0.5;
/** A text tends to open with who or what it is about, and that tells more than a mention further on. */
const openingGain = 0.7;
/** A query with more terms than this has a text's first word ever more by chance, so that gain shrinks. */
const shortQuery = 8;
/** The newest run's scores are tripled, and half of that gain is gone this many matching runs back. */
const recentRuns = 30;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

function bm25({ matches, length }: Omit<Overlap, "similarity">, meanLength: number): number {
  const damping = k1 * (1 - b + (b * length) / meanLength);
  return sum(Array.from(matches, ([{ weight }, count]) => (weight * count) / (count + damping)));
}

/** Scaled so that the best is 1. */
function scaled<Key>(scores: readonly (readonly [Key, number])[]): Map<Key, number> {
  const best = scores.reduce((most, [, score]) => Math.max(most, score), 0) || 1;
  return new Map(scores.map(([key, score]) => [key, score / best]));
}

const runOf = ({ run, key }: Candidate): string | number => run ?? key;

/** The runs, newest first, each with what its candidates match when taken as one text. */
function runsOf(newestFirst: readonly Candidate[]): Map<string | number, Map<WeighedTerm, number>> {
  const runs = new Map<string | number, Map<WeighedTerm, number>>();
  for (const candidate of newestFirst) {
    const matches = runs.get(runOf(candidate)) ?? new Map<WeighedTerm, number>();
    for (const [term, count] of candidate.matches) matches.set(term, (matches.get(term) ?? 0) + count);
    runs.set(runOf(candidate), matches);
  }
  return runs;
}

function scorer(newestFirst: readonly Candidate[], { terms, meanLength }: Search): (candidate: Candidate) => number {
  const lexical = scaled(newestFirst.map((candidate) => [candidate.key, bm25(candidate, meanLength)]));
  const semantic = scaled(newestFirst.map(({ key, similarity }) => [key, similarity]));
  const own = (key: number): number => (lexical.get(key) ?? 0) + meaningShare * (semantic.get(key) ?? 0);
  const around = (keys: readonly number[]): number => sum(keys.map((key, at) => own(key) * (neighbourShares[at] ?? 0)));

  const runs = [...runsOf(newestFirst)];
  const runScores = scaled(runs.map(([run, matches]) => [run, bm25({ matches, length: meanLength }, meanLength)]));
  const ages = new Map(runs.map(([run], age) => [run, age]));
  const opening = 1 + openingGain * Math.min(1, shortQuery / terms.length);
  return (candidate) => {
    const run = runOf(candidate);
    const context = around(candidate.before) + around(candidate.after) + runShare * (runScores.get(run) ?? 0);
    const recency = 1 + (2 * recentRuns) / (recentRuns + (ages.get(run) ?? 0));
    return (own(candidate.key) + context) * recency * (candidate.opensWithMatch ? opening : 1);
  };
}

/** The relevant candidates and their neighbours, best first. Of two that score the same, the newer comes first. */
export function rank<Item extends Candidate>(candidates: readonly Item[], search: Search): Item[] {
  const relevanceOf = relevanceTo(search.terms, search.memories);
  if (!candidates.some((item) => relevanceOf(item) === "strong")) return [];
  const relevant = new Set(candidates.filter((item) => relevanceOf(item) !== "none").map(({ key }) => key));
  const routineLast = (x: Item, y: Item) => Number(x.routine ?? false) - Number(y.routine ?? false);
  const newestFirst = candidates.toSorted((x, y) => routineLast(x, y) || y.time - x.time || y.key - x.key);
  const scoreOf = scorer(newestFirst, search);
  return newestFirst
    .filter(({ key, before, after }) => [key, ...before, ...after].some((near) => relevant.has(near)))
    .map((item) => ({ item, score: scoreOf(item) }))
    .sort((x, y) => routineLast(x.item, y.item) || y.score - x.score)
    .map(({ item }) => item);
}
