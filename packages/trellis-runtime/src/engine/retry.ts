import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { Amount, AttemptRecord, CountedFailure } from "../journal/events.js";
import type { AttemptFailure } from "./failure.js";

/** What the earlier attempts at a task mean for the next one. */
export interface RetryState {
  /** The place of the current agent in the failover chain. */
  agentIndex: number;
  /** The failures of the current agent, the latest last. */
  failures: readonly AttemptFailure[];
  /** Edits that the next attempt starts from. */
  unfinished?: AttemptRecord;
  /** The cap that the last attempt ran into. */
  capHit?: Amount;
}

export interface RetryPolicy {
  /** Absent: two retries of transient failures and one correction of an invalid reply, and no other. */
  retries?: number;
  /** The length of the failover chain. */
  agents: number;
  /** Whether its agents are asked to edit files. */
  edits?: boolean;
}

export interface FailedAttempt {
  failure: AttemptFailure;
  record?: AttemptRecord;
  /** The most that its agent was allowed to spend. */
  reserved?: Amount;
}

export interface Retry {
  action: "retry";
  delayMs: number;
  state: RetryState;
}

/** `fail` makes the failure the task's result. `halt` ends the run and leaves the task without a result. */
export type Decision = Retry | { action: "fail" } | { action: "halt"; status: "paused" | "failed" };

export const firstTry: RetryState = { agentIndex: 0, failures: [] };

const defaultRetries: Partial<Record<AttemptFailure["kind"], number>> = { transient: 2, invalid: 1 };

/** Each agent of a chain starts with no failures against it. */
export function withAgent(state: RetryState, agentIndex: number): RetryState {
  return agentIndex === state.agentIndex ? state : { ...state, agentIndex, failures: [] };
}

/**
 * The edits that the attempt after a failed one starts from. A function cannot be told of half-written files, so it
 * always starts clean. An agent that was not asked to edit keeps its files only to mend its reply or to go on with more
 * budget. A change that was refused would only be refused again.
 */
export function editsAfter(
  before: AttemptRecord | undefined,
  { code, record }: { code: string | undefined; record?: AttemptRecord },
  { agents, edits }: RetryPolicy,
): AttemptRecord | undefined {
  if (agents === 0 || code === "policy_violation") return undefined;
  return edits || code === "invalid_return" || code === "budget_exhausted" ? record : before;
}

function withFailure(state: RetryState, failed: FailedAttempt, policy: RetryPolicy): RetryState {
  const { failure, record, reserved = {} } = failed;
  return {
    agentIndex: state.agentIndex,
    failures: [...state.failures, failure],
    unfinished: editsAfter(state.unfinished, { code: failure.code, record }, policy),
    capHit: failure.kind === "hit_cap" ? reserved : undefined,
  };
}

/** Decides what follows a failed attempt. */
export function afterFailure(before: RetryState, failed: FailedAttempt, policy: RetryPolicy): Decision {
  const { retries, agents } = policy;
  const { kind, code, retryAfterMs } = failed.failure;
  const state = withFailure(before, failed, policy);
  const nextAgentOr = (decision: Decision): Decision =>
    state.agentIndex + 1 < agents
      ? { action: "retry", delayMs: 0, state: withAgent(state, state.agentIndex + 1) }
      : decision;
  if (kind === "refused" || kind === "internal") return { action: "halt", status: "failed" };
  if (kind === "out_of_budget") return { action: "fail" };
  // The ledger allows another attempt only with a much larger cap, which bounds these.
  if (kind === "hit_cap") return { action: "retry", delayMs: 0, state };
  if (kind === "quota") return nextAgentOr({ action: "halt", status: "paused" });
  if (kind === "unavailable") return nextAgentOr({ action: "halt", status: "failed" });

  const alike = state.failures.filter((failure) => failure.kind === kind).length;
  const counted = state.failures.filter((failure) => failure.kind !== "hit_cap").length;
  const mayRetry = retries === undefined ? alike <= (defaultRetries[kind] ?? 0) : counted <= retries;
  if (mayRetry && kind !== "fatal") {
    const backoffMs = kind === "transient" ? Math.min(60_000, 1000 * 4 ** (alike - 1)) : 0;
    return { action: "retry", delayMs: retryAfterMs ?? backoffMs, state };
  }
  // A rate limit that outlasts the retries would fail every other task too.
  return nextAgentOr(code === "rate_limit" ? { action: "halt", status: "paused" } : { action: "fail" });
}

/** The kind of a failure that still counts after a resume. An outage counts only against the task's own `retries`. */
export function countedKind(
  { kind, code }: AttemptFailure,
  { retries }: RetryPolicy,
): CountedFailure["kind"] | undefined {
  if (kind === "transient") return retries === undefined || code === "rate_limit" ? undefined : kind;
  return kind === "invalid" || kind === "timeout" || kind === "fatal" || kind === "unknown" ? kind : undefined;
}

/** Goes on from the failures of earlier owners, so that a crash neither repeats an attempt nor grants more of them. */
export function afterEarlierFailures(
  first: RetryState,
  earlier: readonly (FailedAttempt & { agentIndex: number })[],
  policy: RetryPolicy,
): RetryState {
  return earlier.reduce((state, failed) => {
    const before = withAgent(state, failed.agentIndex);
    const decision = afterFailure(before, failed, policy);
    return decision.action === "retry" ? decision.state : withFailure(before, failed, policy);
  }, first);
}

const isRetry = (error: unknown): error is Retry => Object(error).action === "retry";

/** Tries again for as long as a try fails with a `Retry`, after that one's delay and with its state. */
export function withRetries<Value, Other extends object>(
  first: RetryState,
  tryOnce: (state: RetryState) => Effect.Effect<Value, Other | Retry>,
): Effect.Effect<Value, Other> {
  const latest = Schedule.CurrentMetadata.use(({ input }) => tryOnce(isRetry(input) ? input.state : first));
  const schedule = Schedule.modifyDelay(Schedule.forever, ({ input }) =>
    Effect.succeed(isRetry(input) ? input.delayMs : 0),
  );
  // The schedule has no end, so no `Retry` is left over.
  return Effect.retry(latest, { while: isRetry, schedule }) as Effect.Effect<Value, Other>;
}
