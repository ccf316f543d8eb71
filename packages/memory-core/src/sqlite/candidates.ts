import type { WeighedTerm } from "../ranking/query.js";
import { type Candidate, neighbourShares } from "../ranking/score.js";
import type { Session } from "./connections.js";
import type { IndexedTerm } from "./search.js";

interface CandidateRow {
  scope: number;
  run: string | null;
  time: number;
  fingerprint: string;
  metadata: string;
  terms: string;
}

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
  private readonly excluded: [string, string][];

  constructor(
    private readonly session: Session,
    private readonly query: {
      terms: readonly IndexedTerm[];
      exclude: Readonly<Record<string, string>>;
      similarities: ReadonlyMap<number, number>;
    },
  ) {
    this.termOfToken = new Map(query.terms.flatMap((term) => term.tokens.map((token) => [token, term])));
    this.excluded = Object.entries(query.exclude);
  }

  /** Takes the first `wanted` of `keys` that differ in text and are not excluded, and then their neighbours. */
  async take(keys: Iterable<number>, wanted: number): Promise<void> {
    const taken = new Map<string, LoadedCandidate>();
    let tries = wanted * patience;
    for (const key of keys) {
      if (taken.size >= wanted || tries-- === 0) break;
      await this.session.pause();
      const row = this.rowOf(key);
      if (row && !taken.has(row.fingerprint)) taken.set(row.fingerprint, this.load(key, row));
    }
    for (const { before, after } of taken.values()) {
      for (const key of [...before, ...after]) {
        const row = this.loaded.has(key) ? undefined : this.rowOf(key);
        if (row) this.load(key, row);
      }
      await this.session.pause();
    }
  }

  private rowOf(key: number): CandidateRow | undefined {
    const row = this.session
      .sql<CandidateRow>("SELECT scope, run, time, fingerprint, metadata, terms FROM memories WHERE key = ?")
      .get(key);
    if (!row || this.excluded.length === 0) return row;
    const metadata = JSON.parse(row.metadata);
    return this.excluded.every(([name, value]) => metadata[name] === value) ? undefined : row;
  }

  private load(key: number, { scope, run, time, fingerprint, terms }: CandidateRow): LoadedCandidate {
    const tokens = terms.split(" ");
    const matches = new Map<WeighedTerm, number>();
    for (const token of tokens) {
      const term = this.termOfToken.get(token);
      if (term) matches.set(term, (matches.get(term) ?? 0) + 1);
    }
    const inRun = (side: string): number[] =>
      this.session
        .sql<number>(`SELECT key FROM memories WHERE scope = ? AND run = ? AND ${side} LIMIT ${neighbourShares.length}`)
        .pluck()
        .all(scope, run, key);
    const candidate = {
      key,
      time,
      fingerprint,
      run: run ?? undefined,
      matches,
      length: tokens.length,
      before: inRun("key < ? ORDER BY key DESC"),
      after: inRun("key > ? ORDER BY key"),
      similarity: this.query.similarities.get(key) ?? 0,
    };
    this.loaded.set(key, candidate);
    return candidate;
  }
}
