// What a call costs its budgets, which can be more than it reported.

import { totalTokens, type Usage } from "@espalier/tool-context";
import type { Amount, Failure } from "./events.js";

export const measures = ["tokens", "usd"] as const;
export type Measure = (typeof measures)[number];
export type Totals = Record<Measure, number>;

export function totalsOf(measure: (name: Measure) => number): Totals {
  return { tokens: measure("tokens"), usd: measure("usd") };
}

export function amountOf(usage: Usage | undefined): Amount {
  return usage ? { tokens: totalTokens(usage), usd: usage.usd } : {};
}

export type CallEnd = "replied" | "failed" | "cut_short";

/** How a call ended, given the failure that is on record for it. A reply that could not be used is still a reply. */
export function callEndOf(error: Failure | undefined): CallEnd {
  if (!error || error.code === "invalid_return") return "replied";
  return error.cutShort ? "cut_short" : "failed";
}

/**
 * What an attempt costs its budgets. A call that `ended` of its own accord is believed. One that was cut short may
 * have spent more than it had said: it counts double, within its reservation, or as all of that if it had said nothing.
 */
export function chargeFor(attempt: { ended: CallEnd; usage?: Usage; reserved?: Amount }): Totals {
  const { ended, reserved = {} } = attempt;
  const reported = amountOf(attempt.usage);
  return totalsOf((measure) => {
    const [used, cap] = [reported[measure], reserved[measure]];
    if (ended === "failed" || cap === undefined) return used ?? 0;
    if (ended === "replied") return used ?? cap;
    return used !== undefined ? Math.max(used, Math.min(cap, 2 * used)) : cap;
  });
}
