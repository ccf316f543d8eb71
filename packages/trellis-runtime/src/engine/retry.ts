import { AgentError } from "@espalier/tool-context";
import { messageOf } from "../errors.js";
import type { Failure } from "../journal/events.js";
import { isRefusal } from "./stop.js";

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
    | "timeout"
    | "invalid"
    /** An error of no known type. */
    | "unknown";
  retryAfterMs?: number;
}

export function classify(error: unknown): Setback {
  const message = messageOf(error);
  if (isRefusal(error)) return { kind: "refused", code: error.code, message };
  if (!AgentError.is(error)) return { kind: "unknown", code: "crash", message };
  const { code, retryAfterMs } = error;
  const unavailable = error.kind === "fatal" && (code === "auth" || code === "setup");
  return { kind: unavailable ? "unavailable" : error.kind, code, message, retryAfterMs };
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
/** A provider that asks for a longer wait is out of quota in all but name. */
const longestWaitMs = 15 * 60_000;

export function decideNext({ setbacks, retries, hasFallback }: RetryState): Next {
  const { kind, retryAfterMs } = setbacks.at(-1) as Setback;
  if (kind === "refused") return { action: "halt", status: "failed" };
  const outOfQuota = kind === "quota" || (retryAfterMs ?? 0) > longestWaitMs;
  if (outOfQuota || kind === "unavailable") {
    return hasFallback ? { action: "failover" } : { action: "halt", status: outOfQuota ? "paused" : "failed" };
  }
  const alike = setbacks.filter((setback) => setback.kind === kind).length;
  const mayRetry = retries === undefined ? alike <= (defaultRetries[kind] ?? 0) : setbacks.length <= retries;
  if (mayRetry && kind !== "fatal") {
    const backoffMs = kind === "transient" ? Math.min(60_000, 1000 * 4 ** (alike - 1)) : 0;
    return { action: "retry", delayMs: retryAfterMs ?? backoffMs };
  }
  return { action: hasFallback ? "failover" : "fail" };
}
