// The budget of a run for which the user gave none.

import type { Agent, Budget } from "@espalier/trellis-runtime";

/** For one worker, its second try, a planner and their reviews. Each further rival adds half. */
const usual = { usd: 10, tokens: 20_000_000, timeMs: 120 * 60_000 };

/** Money for the agents whose prices are known, tokens for the others, and time for all. Without `agents`, all three. */
export function defaultCeiling(agents: readonly Agent[] | undefined, rivals = 1): Budget {
  const share = (rivals + 1) / 2;
  const any = (test: (agent: Agent) => unknown): boolean => agents?.some(test) ?? true;
  return {
    ...(any(({ priced }) => priced) && { usd: usual.usd * share }),
    ...(any(({ priced, metered }) => !priced && metered !== false) && { tokens: usual.tokens * share }),
    timeMs: usual.timeMs,
    lenient: true,
  };
}
