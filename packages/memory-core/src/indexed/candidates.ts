import type { WeighedTerm } from "../ranking/query.js";
import type { Candidate } from "../ranking/score.js";
import { isExcluded } from "../store/records.js";
import { pagesOf } from "./pacing.js";
import { tokenOf } from "./rows.js";
import type { IndexedTerm } from "./search.js";
import type { CandidateRow, Reader } from "./storage.js";

export interface LoadedCandidate extends Candidate {
  /** Equal for equal texts. */
  fingerprint: string;
}

/** For each candidate wanted, this many repeated or excluded memories may be passed over. */
const patience = 30;

/** The memories that one query scores in full. */
export class Candidates {
  readonly loaded = new Map<number, LoadedCandidate>();
  private readonly termOfToken: Map<string, WeighedTerm>;

  constructor(
    private readonly reader: Reader,
    private readonly query: {
      terms: readonly IndexedTerm[];
      exclude: Readonly<Record<string, string>>;
      similarities: ReadonlyMap<number, number>;
    },
  ) {
    this.termOfToken = new Map(query.terms.flatMap((term) => term.numbers.map((number) => [tokenOf(number), term])));
  }

  /** Takes the first `wanted` of `keys` that differ in text and are not excluded, and then their neighbours. */
  async take(keys: Iterable<number>, wanted: number): Promise<void> {
    const taken = await this.takeDistinct(keys, wanted);
    const neighbours = new Set(taken.flatMap(({ before, after }) => [...before, ...after]));
    for (const row of await this.reader.candidates([...neighbours].filter((key) => !this.loaded.has(key)))) {
      if (this.admits(row)) this.load(row);
      await this.reader.pause();
    }
  }

  private async takeDistinct(keys: Iterable<number>, wanted: number): Promise<LoadedCandidate[]> {
    const taken = new Map<string, LoadedCandidate>();
    let pages = 0;
    for (const page of pagesOf(keys, wanted)) {
      for (const row of await this.reader.candidates(page)) {
        if (!taken.has(row.fingerprint) && this.admits(row)) taken.set(row.fingerprint, this.load(row));
        if (taken.size === wanted) break;
        await this.reader.pause();
      }
      if (taken.size === wanted || ++pages === patience) break;
    }
    return [...taken.values()];
  }

  private admits({ metadata }: CandidateRow): boolean {
    const { exclude } = this.query;
    return Object.keys(exclude).length === 0 || !isExcluded(JSON.parse(metadata), exclude);
  }

  private load({ key, run, time, fingerprint, terms, before, after }: CandidateRow): LoadedCandidate {
    const tokens = terms.split(" ");
    const matches = new Map<WeighedTerm, number>();
    for (const token of tokens) {
      const term = this.termOfToken.get(token);
      if (term) matches.set(term, (matches.get(term) ?? 0) + 1);
    }
    const candidate = {
      key,
      time,
      fingerprint,
      run: run ?? undefined,
      matches,
      length: tokens.length,
      before,
      after,
      similarity: this.query.similarities.get(key) ?? 0,
    };
    this.loaded.set(key, candidate);
    return candidate;
  }
}
