import type { Budget } from "@espalier/trellis-runtime";
import { measures, type Totals, totalsOf } from "@espalier/trellis-runtime/internal";

export interface Need extends Partial<Totals> {
  slots: number;
  /** The lowest goes first. */
  rank: number;
}

/** Gives the slots and the reservation back, and says what was really spent. */
export type Release = (spent: Totals) => void;

/** Sums of dollars are not exact. */
const tolerance = 1e-9;

/** The one cap on concurrency and spend. Work starts only when all that it may spend can be set aside. */
export class Limiter {
  /** Whether anything was refused for lack of budget. */
  outOfBudget = false;
  private readonly running = new Set<Need>();
  /** The next to go is last. */
  private readonly waiting: { need: Need; answer(release: Release | undefined): void }[] = [];
  private closed = false;

  constructor(
    private readonly cap: { slots: number; budget?: Budget },
    private spent: Totals,
  ) {}

  /** Resolves to undefined when the limiter is closed, or the budget can never cover the need. */
  acquire(need: Need): Promise<Release | undefined> {
    return new Promise((answer) => {
      this.waiting.splice(this.waiting.findLastIndex((other) => other.need.rank > need.rank) + 1, 0, { need, answer });
      this.answerSoon();
    });
  }

  close(): void {
    this.closed = true;
    this.answerSoon();
  }

  /** Work that follows from a release, such as a sequence's next case, gets the chance to ask first. */
  private answerSoon(): void {
    setImmediate(() => this.answerWaiting());
  }

  private answerWaiting(): void {
    for (let next = this.waiting.at(-1); next; next = this.waiting.at(-1)) {
      const { need, answer } = next;
      const wanted = (part: "slots" | keyof Totals): number =>
        [...this.running].reduce((sum, other) => sum + (other[part] ?? 0), need[part] ?? 0);
      const affordable = measures.every(
        (name) => !need[name] || this.spent[name] + wanted(name) <= (this.cap.budget?.[name] ?? Infinity) + tolerance,
      );
      const fits = affordable && wanted("slots") <= this.cap.slots;
      if (!this.closed && !fits && this.running.size > 0) return;
      this.waiting.pop();
      this.outOfBudget ||= !this.closed && !affordable;
      if (this.closed || !fits) {
        answer(undefined);
        continue;
      }
      this.running.add(need);
      answer((spent) => {
        this.running.delete(need);
        this.spent = totalsOf((name) => this.spent[name] + spent[name]);
        this.answerSoon();
      });
    }
  }
}
