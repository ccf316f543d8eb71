import { AgentError } from "@espalier/tool-context";
import { shorten } from "@espalier/trellis-ir";
import { WorkspaceError } from "@espalier/workspace";
import { EspalierError, messageOf } from "../errors.js";
import type { Failure } from "../journal/events.js";

/**
 * - `transient`: the same call may work a moment later.
 * - `quota`: the agent's provider takes no more calls for now.
 * - `fatal`: the same call would fail again.
 * - `unavailable`: this agent cannot work here at all.
 * - `refused`: the workflow or the machine is at fault.
 * - `hit_cap`: the call spent all that was reserved for it, though the budget may have more.
 * - `out_of_budget`: the budget has no more.
 * - `timeout`: the attempt took longer than its task allows.
 * - `invalid`: the agent's reply could not be used.
 * - `unknown`: an agent or the workflow's own function failed in a way of no known type.
 * - `internal`: the runtime itself threw an error of no known type.
 */
type FailureKind =
  | "transient"
  | "quota"
  | "fatal"
  | "unavailable"
  | "refused"
  | "hit_cap"
  | "out_of_budget"
  | "timeout"
  | "invalid"
  | "unknown"
  | "internal";

/** Why an attempt failed. The `kind` decides what follows it, and the `code` is passed on to whoever asked for the work. */
export interface AttemptFailure extends Failure {
  kind: FailureKind;
  retryAfterMs?: number;
}

/** A provider that asks for a longer wait is treated as out of quota. */
const longestWaitMs = 15 * 60_000;
const kindsOfFatalCodes = new Map<string, FailureKind>([
  ["auth", "unavailable"],
  ["setup", "unavailable"],
  ["budget_exhausted", "hit_cap"],
]);

/** The message of an error, which may be of any length, as it is journaled. */
export const storedMessageOf = (error: unknown): string => shorten(messageOf(error), 16_000);

/** A failure as the journal stores it. */
export const storedFailure = ({ kind: _kind, retryAfterMs: _wait, ...stored }: AttemptFailure): Failure => stored;

/** Whether the caller's set-up is at fault, so that no retry and no other task would fare better. */
export function isRefusal(error: unknown): error is EspalierError | WorkspaceError {
  return error instanceof EspalierError || error instanceof WorkspaceError;
}

function refusalOf(thrown: unknown): AttemptFailure | undefined {
  if (isRefusal(thrown)) return { kind: "refused", code: thrown.code, message: storedMessageOf(thrown) };
  if (!["ENOSPC", "EDQUOT"].includes(Object(thrown).code)) return undefined;
  const message = `A disk is full (${storedMessageOf(thrown)}). Make room there; "espalier prune" may help.`;
  return { kind: "refused", code: "workspace_unavailable", message };
}

function failureOfAgentError(error: AgentError, now: number): AttemptFailure {
  const { kind, retryAfterMs } = error;
  const message = storedMessageOf(error);
  // An error that was given no code has its kind as its code, which names a cause only for a quota.
  const code = error.code === kind && kind !== "quota" ? "crash" : error.code;
  if (kind === "fatal") return { kind: kindsOfFatalCodes.get(code) ?? kind, code, message };
  if (kind === "transient" && (retryAfterMs ?? 0) <= longestWaitMs) return { kind, code, message, retryAfterMs };
  return { kind: "quota", code, message, resetsAt: retryAfterMs === undefined ? undefined : now + retryAfterMs };
}

/** Reads what an agent, or the function of a `<Task run>`, has thrown. */
export function failureOfCall(thrown: unknown, now: number): AttemptFailure {
  if (AgentError.is(thrown)) return failureOfAgentError(thrown, now);
  return refusalOf(thrown) ?? { kind: "unknown", code: "crash", message: storedMessageOf(thrown) };
}

/** Reads what the runtime's own code has thrown. */
export function failureOfRuntime(thrown: unknown): AttemptFailure {
  const trace = thrown instanceof Error ? (thrown.stack ?? thrown.message) : thrown;
  const message = `Espalier met an error that it does not expect. Please report it, with this trace:\n${storedMessageOf(trace)}`;
  return refusalOf(thrown) ?? { kind: "internal", code: "internal_error", message };
}

export function outOfBudget(what: "time" | "tokens or money"): AttemptFailure {
  return { kind: "out_of_budget", code: "budget_exhausted", message: `The budget has no ${what} left for it.` };
}

export function timedOut(timeoutMs: number): AttemptFailure {
  return { kind: "timeout", code: "timeout", message: `It did not finish within ${timeoutMs / 1000} seconds.` };
}
