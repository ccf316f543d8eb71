import type { CallBudget, Usage } from "@espalier/tool-context";
import { isLimit, remainder } from "../budget.js";
import { addUsage, type Price, type TokenCounts, toUsage } from "../price.js";
import type { ToolResult } from "../tools/task-tools.js";
import { boundAfter, boundOfContent, type Funds, fitTexts, roomForResults } from "./allowance.js";

/** Covers a result's id, its markup and a note that it was cut. */
const TOKENS_PER_RESULT = 100;

/** What one call has spent, and how large its conversation has grown. */
export class Meter {
  /** As the provider reported it. */
  usage: Usage | undefined;
  readonly isLimited: boolean;
  /** `usage`, and the upper bound of each answered request that the provider gave no figures for. */
  private charged: Usage | undefined;
  /** An upper bound on the next request's input. */
  private next: number;
  private isIncomplete = false;

  /** `content` is everything that the first request sends. */
  constructor(
    private readonly options: { budget: CallBudget | undefined; price: Price | undefined; content: unknown },
  ) {
    this.isLimited = isLimit(options.budget?.tokens) || isLimit(options.budget?.usd);
    this.next = this.isLimited ? boundOfContent(options.content) : 0;
  }

  get input(): number {
    return this.next;
  }

  get funds(): Funds {
    return { ...remainder(this.options.budget, this.charged), price: this.options.price };
  }

  /** Adds a request's figures, whether or not it succeeded, and gives the total. */
  count(counts: TokenCounts | undefined, { isFinal }: { isFinal: boolean }): Usage | undefined {
    this.isIncomplete ||= !isFinal;
    if (counts) {
      const usage = toUsage(counts, this.options.price);
      this.charged = addUsage(this.charged, usage);
      this.usage = addUsage(this.usage, usage);
    }
    if (this.usage && this.isIncomplete) this.usage = { ...this.usage, incomplete: true };
    return this.usage;
  }

  /** Moves past an answered request. Without `counts`, it is charged its input's bound and the bytes that it wrote. */
  advance({ counts, bytes }: { counts: TokenCounts | undefined; bytes: number }): void {
    const known = counts ?? { input: this.next, read: 0, written: 0, output: bytes };
    if (!counts) this.charged = addUsage(this.charged, toUsage(known, this.options.price));
    this.next = boundAfter({ input: known.input + known.read, output: known.output });
  }

  /** Adds results to the conversation, and gives them cut to what leaves enough for the answer. */
  admit(results: ToolResult[]): ToolResult[] {
    if (!this.isLimited) return results;
    this.next += results.length * TOKENS_PER_RESULT;
    const whole = results.map(({ text }) => text);
    const texts = fitTexts(whole, roomForResults(this.funds, this.next));
    this.next += texts.reduce(
      (sum, text, at) => sum + Math.min(Buffer.byteLength(text), Buffer.byteLength(whole[at] ?? "")),
      0,
    );
    return results.map((result, at) => ({ ...result, text: texts[at] ?? "" }));
  }
}
