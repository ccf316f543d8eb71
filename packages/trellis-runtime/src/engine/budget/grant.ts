import { z } from "zod";
import { type Measure, measures, type Totals } from "../../journal/charge.js";
import type { Amount } from "../../journal/events.js";

export const budgetSchema = z.strictObject({
  tokens: z.int().positive().optional(),
  usd: z.number().positive().optional(),
  timeMs: z.int().positive().optional(),
  lenient: z.boolean().optional(),
});

/** The size of one of a step's reserves. Together they take at most half of the limit. */
export function holdBack({ limit, largest, reserves }: { limit: number; largest: number; reserves: number }): number {
  return Math.min(limit / 2 / Math.max(1, reserves), Math.max(limit / 10, 1.5 * largest));
}

/** One limit that a call must stay within. */
export interface Pool {
  measure: Measure;
  limit: number;
  /** The limit, less what is spent and what is held back from this call. */
  free: number;
  /** By calls that are running. */
  reserved: number;
  lenient?: boolean;
}

export interface GrantRequest {
  pools: readonly Pool[];
  /** Into how many shares the parallels around the call divide a pool. */
  width: number;
  /** The most that one call of this run has cost. Undefined until one has ended. */
  largest: Totals | undefined;
  /** The cap that this task's last attempt ran into. */
  capHit?: Amount;
}

/** Less than this part of a limit pays for no call. */
const dust = 1 / 1000;

/**
 * A call gets its share, or what calls are known to cost if that is more. When running calls leave too little, it
 * waits for them, since a few calls that finish are worth more than many that are all cut off.
 */
export function decideGrant({ pools, width, largest, capHit }: GrantRequest): Amount | "wait" | "exhausted" {
  const grant: Amount = {};
  for (const { measure, limit, free, reserved, lenient } of pools) {
    const mayShare = largest || lenient;
    const share = free / (mayShare ? width : Math.min(width, 2));
    const needed = Math.max(largest?.[measure] ?? 0, 2 * (capHit?.[measure] ?? 0), limit * dust);
    const available = free - reserved;
    if (reserved > 0 && (!mayShare || available < Math.max(needed, share / 2))) return "wait";
    const most = Math.min(available, Math.max(share, needed), grant[measure] ?? available);
    grant[measure] = measure === "tokens" ? Math.floor(most) : Math.floor(most * 1e6) / 1e6;
    if (available < limit * dust || !grant[measure]) return "exhausted";
  }
  const grew = measures.some(
    (measure) => (grant[measure] ?? 0) >= 1.5 * (capHit?.[measure] ?? Number.POSITIVE_INFINITY),
  );
  return capHit && !grew ? "exhausted" : grant;
}
