import { totalTokens, type Usage } from "@espalier/tool-context";
import type { Failure, Spend } from "./events.js";

export const noSpend: Spend = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, usd: 0, unpricedCalls: 0 };

/** Adds one call's usage, or another total. */
export function addSpend(total: Spend, part: Usage | Spend | undefined): Spend {
  if (!part) return total;
  const unpriced = "unpricedCalls" in part ? part.unpricedCalls : Number(part.usd === undefined);
  const incompleteCalls = (total.incompleteCalls ?? 0) + (("unpricedCalls" in part && part.incompleteCalls) || 0);
  return {
    inputTokens: total.inputTokens + part.inputTokens,
    cachedInputTokens: total.cachedInputTokens + (part.cachedInputTokens ?? 0),
    outputTokens: total.outputTokens + part.outputTokens,
    usd: total.usd + (part.usd ?? 0),
    unpricedCalls: total.unpricedCalls + unpriced,
    ...(incompleteCalls > 0 && { incompleteCalls }),
  };
}

/** A call that fails like this before it has reported anything was never served. */
const UNSERVED = /^(auth|setup|quota|rate_limit|server_error|network|bad_request|prompt_too_long|budget_exhausted)$/;

/** Adds an attempt that has ended. Only one with an `agent` called a model. */
export function addAttempt(
  total: Spend,
  { agent, usage, error }: { agent?: string; usage?: Usage; error?: Pick<Failure, "code" | "cutShort"> },
): Spend {
  const sum = addSpend(total, usage);
  const wasSilent = totalTokens(usage) === 0 && !usage?.usd && !UNSERVED.test(error?.code ?? "");
  const isIncomplete = usage?.incomplete || error?.cutShort || error?.code === "crash" || wasSilent;
  return agent !== undefined && isIncomplete ? addSpend(sum, { ...noSpend, incompleteCalls: 1 }) : sum;
}
