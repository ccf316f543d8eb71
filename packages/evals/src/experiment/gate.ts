import type { Budget } from "@espalier/trellis-runtime";

export const measures = ["usd", "tokens"] as const;
export type Amounts = Record<(typeof measures)[number], number>;

export const amountsOf = (measure: (name: keyof Amounts) => number): Amounts => ({
  usd: measure("usd"),
  tokens: measure("tokens"),
});

export interface Need extends Partial<Amounts> {
  slots: number;
  /** The lowest goes first. */
  rank: number;
}

/** Gives the slots and the reservation back, and says what was really spent. */
export type Leave = (spent: Amounts) => void;

/** Sums of dollars are not exact. */
const slack = 1e-9;

/** The one cap on concurrency and spend. Work starts only when all that it may spend can be set aside. */
export class Gate {
  /** Whether anything was turned away for lack of budget. */
  starved = false;
  private readonly inside = new Set<Need>();
  /** The next to go is last. */
  private readonly waiting: { need: Need; admit(leave: Leave | undefined): void }[] = [];
  private closed = false;

  constructor(
    private readonly cap: { slots: number; budget?: Budget },
    private spent: Amounts,
  ) {}

  /** Resolves to undefined when the gate is closed, or the budget can never cover the need. */
  enter(need: Need): Promise<Leave | undefined> {
    return new Promise((admit) => {
      this.waiting.splice(this.waiting.findLastIndex((other) => other.need.rank > need.rank) + 1, 0, { need, admit });
      this.admitSoon();
    });
  }

  close(): void {
    this.closed = true;
    this.admitSoon();
  }

  /** What follows from a departure, such as a sequence's next case, may join the line first. */
  private admitSoon(): void {
    setImmediate(() => this.admit());
  }

  private admit(): void {
    for (let next = this.waiting.at(-1); next; next = this.waiting.at(-1)) {
      const { need, admit } = next;
      const held = (part: "slots" | keyof Amounts): number =>
        [...this.inside].reduce((sum, other) => sum + (other[part] ?? 0), need[part] ?? 0);
      const affordable = measures.every(
        (name) => !need[name] || this.spent[name] + held(name) <= (this.cap.budget?.[name] ?? Infinity) + slack,
      );
      const fits = affordable && held("slots") <= this.cap.slots;
      if (!this.closed && !fits && this.inside.size > 0) return;
      this.waiting.pop();
      this.starved ||= !this.closed && !affordable;
      if (this.closed || !fits) {
        admit(undefined);
        continue;
      }
      this.inside.add(need);
      admit((spent) => {
        this.inside.delete(need);
        this.spent = amountsOf((name) => this.spent[name] + spent[name]);
        this.admitSoon();
      });
    }
  }
}
