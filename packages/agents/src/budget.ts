import { type AgentRequest, type CallBudget, totalTokens, type Usage } from "@espalier/tool-context";
import { failure, verdicts } from "./failures.js";
import { type Price, ratesOf } from "./price.js";

/** What `spent` leaves of the budget. Where there is no limit, that is `Infinity`. */
export const remainder = (budget: CallBudget | undefined, spent: Usage | undefined): Required<CallBudget> => ({
  tokens: (budget?.tokens ?? Infinity) - totalTokens(spent),
  usd: (budget?.usd ?? Infinity) - (spent?.usd ?? 0),
});

export const isLimit = (amount: number | undefined): amount is number => amount !== undefined && amount !== Infinity;

/** Whether another request can fit. It reads the whole conversation, so it costs `next` at the least. */
export function canGoOn(budget: CallBudget | undefined, { spent, next }: { spent?: Usage; next: CallBudget }): boolean {
  const left = remainder(budget, spent);
  return left.tokens > (next.tokens ?? 0) && left.usd > (next.usd ?? 0);
}

/** The least that a request costs which reads this many tokens. */
export function leastCost(tokens: number, price: Price | undefined): CallBudget {
  const rates = price && ratesOf(price, tokens);
  return { tokens, usd: rates ? (tokens * Math.min(rates.input, rates.cachedInput)) / 1e6 : 0 };
}

export function describeShortfall(budget: CallBudget | undefined): string {
  const limits = [
    isLimit(budget?.tokens) && `${budget.tokens} tokens`,
    isLimit(budget?.usd) && `$${+budget.usd.toFixed(6)}`,
  ];
  return `its budget of ${limits.filter(Boolean).join(" and ")} does not cover an answer.`;
}

/** Throws, before anything is spent, for a budget that is empty or that the agent cannot measure. */
export function requireBudget(
  { budget }: AgentRequest,
  agent: { id: string; priced: boolean; priceFix: string },
): void {
  if (isLimit(budget?.usd) && !agent.priced) {
    const detail = `it has no known price, so it cannot keep to a budget in USD. ${agent.priceFix}`;
    throw failure(verdicts.setup, { agent: agent.id, detail });
  }
  if (canGoOn(budget, { next: {} })) return;
  const usage = { inputTokens: 0, outputTokens: 0, ...(agent.priced && { usd: 0 }) };
  throw failure(verdicts.budgetExhausted, { agent: agent.id, detail: describeShortfall(budget), usage });
}
