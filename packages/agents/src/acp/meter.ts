import type { CallBudget, Usage } from "@espalier/tool-context";
import { canGoOn, isLimit, leastCost } from "../budget.js";
import { verdicts } from "../failures.js";
import { addUsage, type Price, type TokenCounts, toUsage } from "../price.js";
import type { Problem } from "./failures.js";
import type { Result, Update } from "./messages.js";

/** What is known of an agent's requests to its model. The protocol says little of them, so each agent has its own. */
export interface Meter {
  read?(update: Update): void;
  finish?(result: Result): void;
  /** The running total. */
  usage(): Usage | undefined;
  /** After the agent's exit, whether that has the figures of every request that the provider served. */
  isComplete(): boolean;
  /** True once the agent wants a request that the budget cannot pay for. */
  isOverBudget(): boolean;
  /** A failure that waiting longer cannot mend. */
  problem?(): Problem | undefined;
  /** A better account of why the turn failed than the agent's own. */
  lastError?(): Problem | undefined;
  /** Set if the provider cut the last answer off, or refused it. */
  stopped?(): "cut_off" | "refused" | undefined;
  /** Resolves when a cancel would lose no figure that the agent has. */
  beforeCancel?(): Promise<void>;
}

/** The sum of the requests that an agent has accounted for, one by one. */
export class Tally {
  private sum: Usage | undefined;
  private next: CallBudget = {};
  private dearest = { input: 0, output: 0 };
  private unpriced: string | undefined;

  constructor(private readonly budget: CallBudget | undefined) {}

  add(counts: TokenCounts, { model, price }: { model: string; price: Price | undefined }): void {
    this.sum = addUsage(this.sum, toUsage(counts, price));
    this.next = leastCost(counts.input + counts.read + counts.output, price);
    if (!price) this.unpriced ??= model;
    const { input = 0, output = 0 } = price?.long ?? price ?? {};
    this.dearest = { input: Math.max(input, this.dearest.input), output: Math.max(output, this.dearest.output) };
  }

  total(): Usage | undefined {
    if (!this.sum || this.unpriced === undefined) return this.sum;
    const { usd: _, ...tokens } = this.sum;
    return tokens;
  }

  /** Whether the budget pays for reading the conversation again. */
  canGoOn(): boolean {
    return !this.problem() && canGoOn(this.budget, { spent: this.sum, next: this.next });
  }

  /** Whether it would still do so after requests that are not yet counted, at the dearest rates seen so far. */
  hasRoomFor({ input, output }: { input: number; output: number }): boolean {
    const usd = (2 * input * this.dearest.input + output * this.dearest.output) / 1e6;
    return !this.problem() && canGoOn(this.budget, { spent: this.sum, next: { tokens: 2 * input + output, usd } });
  }

  /** An agent may turn to another model than the one that it was priced for. */
  problem(): Problem | undefined {
    if (this.unpriced === undefined || !isLimit(this.budget?.usd)) return undefined;
    const detail = `it called ${this.unpriced}, which has no known price, so it cannot keep to a budget in USD. Give it a "price".`;
    return { verdict: verdicts.setup, detail };
  }
}
