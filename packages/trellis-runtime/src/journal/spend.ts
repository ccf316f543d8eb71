import type { Usage } from "@espalier/tool-context";
import type { Spend } from "./events.js";

export const noSpend: Spend = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, usd: 0, unpricedCalls: 0 };

/** Adds one call's usage, or another total. */
export function addSpend(total: Spend, part: Usage | Spend | undefined): Spend {
  if (!part) return total;
  const unpriced = "unpricedCalls" in part ? part.unpricedCalls : Number(part.usd === undefined);
  return {
    inputTokens: total.inputTokens + part.inputTokens,
    cachedInputTokens: total.cachedInputTokens + (part.cachedInputTokens ?? 0),
    outputTokens: total.outputTokens + part.outputTokens,
    usd: total.usd + (part.usd ?? 0),
    unpricedCalls: total.unpricedCalls + unpriced,
  };
}
