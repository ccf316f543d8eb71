// Divides one budget among the runs of a queue. A run's share is its own budget, which the runtime enforces, and the
// shares of the running ones never add up to more than is left.

import type { Budget } from "@espalier/trellis-runtime";
import { measures, type Totals } from "@espalier/trellis-runtime/internal";

export interface Funds {
  /** Over all runs. `timeMs` is what is left of the time. */
  limits: Budget;
  spent: Totals;
  /** What the running runs may still spend. */
  reserved: Totals;
  /** How many runs could work at once. */
  width: number;
  /** What each run that succeeded has cost. */
  costs: readonly Totals[];
}

export interface Claimant {
  /** Its own budget. */
  ceiling: Budget;
  charged: Totals;
  activeMs: number;
  /** The share that proved too small for it. */
  ranOutAt?: Budget;
  /** It only proves a change, so it costs far less than a request does. */
  isProof: boolean;
}

/** What a request is taken to need until one has succeeded. */
const guess: Totals = { usd: 2, tokens: 4_000_000 };
/** A share that proved too small must grow by this much before another try is worth its cost. */
const growth = 1.25;
/** Less than this part of a limit pays for nothing. */
const dust = 1 / 1000;

/**
 * The budget with which a run may go on now. With `wait` it needs what running runs hold, since a few runs that finish
 * are worth more than many that are all cut off. With `spent` there is too little left for this run.
 */
export function shareFor({ limits, spent, reserved, width, costs }: Funds, run: Claimant): Budget | "wait" | "spent" {
  const { ceiling, charged, ranOutAt } = run;
  const limited = measures.filter((measure) => limits[measure] !== undefined);
  // A lenient ceiling also lets agents without a price or a meter work, and a limit that the user gave must not.
  // Such a ceiling has tokens only if some agent may lack a price, and a strict one in money would refuse that agent.
  const strict = { usd: ceiling.tokens ? undefined : ceiling.usd, tokens: ceiling.tokens, timeMs: ceiling.timeMs };
  const share: Budget = ceiling.lenient && limited.length > 0 ? strict : { ...ceiling };
  for (const measure of limited) {
    const limit = limits[measure] as number;
    const known = costs.map((cost) => cost[measure]);
    const wanted = (ceiling[measure] ?? Infinity) - charged[measure];
    const usual = known.length > 0 ? growth * Math.max(...known) : guess[measure];
    const needed = Math.min(wanted, Math.max(usual, ranOutAt?.[measure] ?? 0));
    const even = Math.min(wanted, (limit - spent[measure]) / width);
    const free = limit - spent[measure] - reserved[measure];
    if (reserved[measure] > 0 && free < Math.max(needed, even / 2)) return "wait";
    const more = Math.min(free, Math.max(even, needed));
    const isFresh = !run.isProof && charged[measure] === 0 && known.length > 0;
    if (more < Math.min(wanted, Math.max(limit * dust, isFresh ? Math.min(...known) : 0))) return "spent";
    const total = charged[measure] + more;
    share[measure] = measure === "tokens" ? Math.max(1, Math.floor(total)) : Math.floor(total * 1e6 + 1e-3) / 1e6;
  }
  if (limits.timeMs !== undefined) {
    if (limits.timeMs < 1000) return "spent";
    share.timeMs = Math.min(ceiling.timeMs ?? Infinity, Math.floor(run.activeMs + limits.timeMs));
  }
  const grew = (limit: "usd" | "tokens" | "timeMs"): boolean => {
    const [before, now] = [ranOutAt?.[limit] ?? Infinity, share[limit] ?? Infinity];
    return now > before && now >= Math.min(ceiling[limit] ?? Infinity, growth * before);
  };
  return !ranOutAt || grew("usd") || grew("tokens") || grew("timeMs") ? share : "spent";
}
