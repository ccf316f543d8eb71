import type { WeighedTerm } from "../ranking/query.js";
import type { Candidate } from "../ranking/score.js";
import { leastSpecific } from "../ranking/specificity.js";
import { leastSeries } from "../repeats/once.js";
import { Routine } from "../repeats/routine.js";
import { isExcluded } from "../store/records.js";
import { pagesOf } from "./pacing.js";
import { memoryOf, numbersOf } from "./rows.js";
import type { IndexedTerm } from "./search.js";
import type { CandidateRow, Reader } from "./storage.js";

/** For each candidate wanted, this many repeated or excluded memories may be passed over. */
const patience = 30;
/** The search goes on until this share of the candidates is no routine. */
const leastFresh = 1 / 3;

/** Names the words of the query that a candidate has, but for those of any task and dates. */
const matchOf = ({ matches }: Candidate): string =>
  [...matches.keys()]
    .flatMap(({ term, specificity }) => (specificity > leastSpecific ? term : []))
    .sort()
    .join(" ");

/** The memories that one query scores in full. */
export class Candidates {
  readonly loaded = new Map<number, Candidate>();
  private readonly termOfNumber: Map<number, WeighedTerm>;

  constructor(
    private readonly reader: Reader,
    private readonly query: {
      terms: readonly IndexedTerm[];
      exclude: Readonly<Record<string, string>>;
      similarities: ReadonlyMap<number, number>;
    },
  ) {
    this.termOfNumber = new Map(query.terms.flatMap((term) => term.numbers.map((number) => [number, term])));
  }

  /** Takes the first `wanted` of `keys` that differ in text and are not excluded, a routine's last, and their neighbours. */
  async take(keys: Iterable<number>, wanted: number): Promise<void> {
    const [fresh, routine] = [[], []] as [Candidate[], Candidate[]];
    const isEnough = () => fresh.length + routine.length >= wanted && fresh.length >= wanted * leastFresh;
    for await (const candidate of this.distinct(keys, wanted)) {
      (candidate.routine ? routine : fresh).push(candidate);
      if (isEnough()) break;
    }
    for (const candidate of [...fresh, ...routine].slice(0, wanted)) this.loaded.set(candidate.key, candidate);
    const neighbours = new Set(fresh.flatMap(({ before, after }) => [...before, ...after]));
    for (const row of await this.reader.candidates([...neighbours].filter((key) => !this.loaded.has(key)))) {
      if (this.admits(row)) this.loaded.set(row.key, this.candidateOf(row));
      await this.reader.pause();
    }
  }

  private async *distinct(keys: Iterable<number>, pageSize: number): AsyncGenerator<Candidate> {
    const [texts, routine, sizes] = [new Set<string>(), new Routine(leastSeries), new Map<string, number>()];
    let pages = 0;
    for (const page of pagesOf(keys, pageSize)) {
      const found = new Map<number, { candidate: Candidate; match: string }>();
      for (const row of await this.reader.candidates(page)) {
        // The same words are another memory where they failed or were not proven.
        const text = `${row.fingerprint} ${row.metadata.match(/"outcome":"(?:failed|unproven)"/)}`;
        if (!texts.has(text) && this.admits(row)) {
          texts.add(text);
          const candidate = this.candidateOf(row);
          const match = matchOf(candidate);
          found.set(row.key, { candidate, match });
          sizes.set(match, (sizes.get(match) ?? 0) + 1);
        }
        await this.reader.pause();
      }
      // Only where many memories match the same words can they be a routine's, so only those texts are read.
      const crowded = [...found].filter(([, { match }]) => (sizes.get(match) as number) > leastSeries);
      for (const row of await this.reader.memories(crowded.map(([key]) => key))) {
        const { candidate, match } = found.get(row.key) as { candidate: Candidate; match: string };
        candidate.routine = routine.covers(memoryOf(row), match);
        await this.reader.pause();
      }
      for (const { candidate } of found.values()) yield candidate;
      if (++pages === patience) return;
    }
  }

  private admits({ metadata }: CandidateRow): boolean {
    const { exclude } = this.query;
    return Object.keys(exclude).length === 0 || !isExcluded(JSON.parse(metadata), exclude);
  }

  private candidateOf({ key, run, time, terms, before, after }: CandidateRow): Candidate {
    const numbers = numbersOf(terms);
    const matches = new Map<WeighedTerm, number>();
    for (const number of numbers) {
      const term = this.termOfNumber.get(number);
      if (term) matches.set(term, (matches.get(term) ?? 0) + 1);
    }
    const similarity = this.query.similarities.get(key) ?? 0;
    const opensWithMatch = (this.termOfNumber.get(numbers[0] as number)?.specificity ?? 0) > leastSpecific;
    return {
      key,
      time,
      opensWithMatch,
      run: run ?? undefined,
      matches,
      length: numbers.length,
      before,
      after,
      similarity,
    };
  }
}
