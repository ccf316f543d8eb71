import { AgentError } from "@espalier/tool-context";
import { shorten } from "@espalier/trellis-ir";
import { messageOf } from "../errors.js";
import type { Failure, Lasting } from "../journal/events.js";
import { blamingFullDisk, isRefusal } from "./stop.js";

/** A failed attempt, with what may follow it. */
export interface Setback extends Failure {
  kind:
    | "transient"
    | "quota"
    | "fatal"
    /** This agent cannot work here at all. */
    | "unavailable"
    /** The workflow or the machine is at fault. */
    | "refused"
    /** The call used up its own cap. The budget may have more. */
    | "capped"
    /** The budget has no more. */
    | "starved"
    | "timeout"
    | "invalid"
    /** An error of no known type. */
    | "unknown";
  retryAfterMs?: number;
}

/** A provider that asks for a longer wait is out of quota in all but name. */
const longestWaitMs = 15 * 60_000;
const fatalKinds: Record<string, Setback["kind"]> = {
  auth: "unavailable",
  setup: "unavailable",
  budget_exhausted: "capped",
};

/** The message of an error from a caller's code, which may be of any length, as it is journaled. */
export const storedMessageOf = (error: unknown): string => shorten(messageOf(error), 16_000);

export function classify(thrown: unknown, now: number): Setback {
  const error = blamingFullDisk(thrown);
  const message = storedMessageOf(error);
  if (isRefusal(error)) return { kind: "refused", code: error.code, message };
  if (!AgentError.is(error)) return { kind: "unknown", code: "crash", message };
  const { kind, code, retryAfterMs } = error;
  if (kind === "fatal") return { kind: fatalKinds[code] ?? kind, code, message };
  if (kind === "transient" && (retryAfterMs ?? 0) <= longestWaitMs) return { kind, code, message, retryAfterMs };
  return { kind: "quota", code, message, resetsAt: retryAfterMs === undefined ? undefined : now + retryAfterMs };
}

/** Undefined for a failure of the moment, which a resume forgets. An outage counts only against the task's own `retries`. */
export function lastingKind({ kind, code }: Setback, retries: number | undefined): Lasting["kind"] | undefined {
  if (kind === "transient") return retries === undefined || code === "rate_limit" ? undefined : kind;
  return kind === "invalid" || kind === "timeout" || kind === "fatal" || kind === "unknown" ? kind : undefined;
}

export interface RetryState {
  /** The failures of the current agent, the latest last. */
  setbacks: readonly Setback[];
  /** Absent: two retries of transient failures and one correction of an invalid reply, and no other. */
  retries: number | undefined;
  /** Whether the failover chain has another agent. */
  hasFallback: boolean;
}

export type Next =
  | { action: "retry"; delayMs: number }
  | { action: "failover" }
  | { action: "fail" }
  | { action: "halt"; status: "paused" | "failed" };

const defaultRetries: Partial<Record<Setback["kind"], number>> = { transient: 2, invalid: 1 };

export function decideNext({ setbacks, retries, hasFallback }: RetryState): Next {
  const { kind, code, retryAfterMs } = setbacks.at(-1) as Setback;
  const elsewhereOr = (next: Next): Next => (hasFallback ? { action: "failover" } : next);
  if (kind === "refused") return { action: "halt", status: "failed" };
  if (kind === "starved") return { action: "fail" };
  // The ledger allows another attempt only with a much larger cap, which bounds these.
  if (kind === "capped") return { action: "retry", delayMs: 0 };
  if (kind === "quota") return elsewhereOr({ action: "halt", status: "paused" });
  if (kind === "unavailable") return elsewhereOr({ action: "halt", status: "failed" });

  const alike = setbacks.filter((setback) => setback.kind === kind).length;
  const counted = setbacks.filter((setback) => setback.kind !== "capped").length;
  const mayRetry = retries === undefined ? alike <= (defaultRetries[kind] ?? 0) : counted <= retries;
  if (mayRetry && kind !== "fatal") {
    const backoffMs = kind === "transient" ? Math.min(60_000, 1000 * 4 ** (alike - 1)) : 0;
    return { action: "retry", delayMs: retryAfterMs ?? backoffMs };
  }
  // A rate limit that outlasts the retries would fail every other task too.
  return elsewhereOr(code === "rate_limit" ? { action: "halt", status: "paused" } : { action: "fail" });
}
