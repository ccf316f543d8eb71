import type { ModelFailure } from "./failures.js";

/** A request under a budget must limit its output. A model that refuses this much is tried with half, and so on. */
const USUAL = 64_000;
/** History is dropped before a full context window brings the limit below this. */
const ROOMY = 8000;
const LEAST = 1000;

const NAMES_THE_LIMIT = /max_(completion_|output_)?tokens|in the completion|\d+ (output tokens|in the output)/;
/** A minute's tokens count the input and the limit on output together, as some context windows do. */
const OVER_A_MINUTE = /^Request too large/;
const AFFORDABLE = /can only afford (\d+)/;

/** The limit on the output of one conversation's requests. A provider refuses one at no cost, so it can be tried lower. */
export class OutputLimit {
  /** What the model or the account takes. It lasts for the whole call. */
  private most: number | undefined;
  /** What fits beside the conversation as it is. */
  private fitting: number | undefined;

  /** The user's own limit is never changed. The `fallback` stands in for a provider's default that is too low. */
  constructor(private readonly given: { own: number | undefined; fallback: number | undefined }) {}

  /** Undefined leaves it to the provider. */
  get wanted(): number | undefined {
    return this.given.own ?? this.fitting ?? this.most ?? this.given.fallback;
  }

  get underBudget(): number {
    return this.wanted ?? USUAL;
  }

  get isSqueezed(): boolean {
    return this.fitting !== undefined;
  }

  /** The conversation has become shorter. */
  release(): void {
    this.fitting = undefined;
  }

  /** True if the failure is one that a lower limit than `tried` may mend, which then holds. */
  lower({ verdict, detail }: ModelFailure, { tried, canShorten }: { tried?: number; canShorten: boolean }): boolean {
    if (this.given.own !== undefined) return false;
    const affordable = Number(AFFORDABLE.exec(detail)?.[1]);
    if (verdict.kind === "quota" && affordable >= LEAST && affordable < (tried ?? Infinity)) {
      this.most = affordable;
      this.release();
      return true;
    }
    if (tried === undefined || tried <= LEAST) return false;
    const half = Math.floor(tried / 2);
    if (verdict.code === "bad_request" && NAMES_THE_LIMIT.test(detail)) {
      this.most = half;
      this.release();
      return true;
    }
    const isSum = verdict.code === "prompt_too_long" && (NAMES_THE_LIMIT.test(detail) || OVER_A_MINUTE.test(detail));
    if (!isSum || (half < ROOMY && canShorten)) return false;
    this.fitting = half;
    return true;
  }
}
