import type { CallBudget, Usage } from "@espalier/tool-context";
import { canGoOn } from "../budget.js";
import { type Price, toUsage } from "../price.js";
import type { Result, Update } from "./messages.js";
import type { Meter } from "./meter.js";

/** Agents differ in whether the input includes the cache, and the output the thoughts. Their total tells. */
function usageOf(given: NonNullable<Result["usage"]>, price: Price | undefined): Usage {
  const { inputTokens, outputTokens, totalTokens = Infinity, thoughtTokens = 0 } = given;
  const { cachedReadTokens: read = 0, cachedWriteTokens: written = 0 } = given;
  const includesCache = totalTokens < inputTokens + read + written + outputTokens && inputTokens >= read + written;
  const input = includesCache ? inputTokens - read : inputTokens + written;
  const includesThoughts = totalTokens < input + read + outputTokens + thoughtTokens && thoughtTokens <= outputTokens;
  // The sum of many requests says nothing of the length of each.
  const rates = price && { ...price, long: undefined };
  return toUsage({ input, read, written, output: outputTokens + (includesThoughts ? 0 : thoughtTokens) }, rates);
}

/** What any agent may say through the protocol: its context and cost while it works, and its tokens at the end. */
export class ReportedMeter implements Meter {
  private final: Usage | undefined;
  private usd: number | undefined;
  private context = 0;
  /** Each report of the context is taken for a request that read it. */
  private estimate = 0;
  private hasCalledTool = false;
  private overBudget = false;

  constructor(private readonly terms: { budget: CallBudget | undefined; price: Price | undefined }) {}

  read({ sessionUpdate, used = 0, cost }: Update): void {
    const { budget, price } = this.terms;
    if (sessionUpdate === "usage_update") {
      this.context = Math.max(this.context, used);
      this.estimate += used;
      // Agents say zero for a model whose price they do not know.
      if (cost?.currency === "USD" && cost.amount > 0) this.usd = cost.amount;
    }
    if (sessionUpdate !== "tool_call") return;
    this.hasCalledTool = true;
    const spent = toUsage({ input: this.estimate, read: 0, written: 0, output: 0 }, price);
    const next = { tokens: this.context };
    this.overBudget ||= !canGoOn(budget, { spent: { ...spent, usd: this.usd ?? spent.usd }, next });
  }

  finish({ usage }: Result): void {
    if (usage) this.final = usageOf(usage, this.terms.price);
  }

  usage(): Usage | undefined {
    if (!this.final && this.context === 0 && this.usd === undefined) return undefined;
    const known = this.final ?? toUsage({ input: this.context, read: 0, written: 0, output: 0 }, this.terms.price);
    const usd = this.final?.usd ?? this.usd ?? known.usd;
    return { ...known, ...(usd !== undefined && { usd }) };
  }

  /** After a tool call the context has been read twice, so an agent that counts it once has given only its last request. */
  isComplete(): boolean {
    if (!this.final) return false;
    return !this.hasCalledTool || this.final.inputTokens + (this.final.cachedInputTokens ?? 0) > this.context;
  }

  isOverBudget = (): boolean => this.overBudget;
}
