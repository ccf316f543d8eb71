import { plausibleWait, type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { untilReset, verdictForCode, verdictForError } from "../provider-errors.js";
import type { Event } from "./event-schema.js";

/** Claude Code's own names for what the API answered. */
const API_ERRORS = new Map<string | undefined, Verdict>([
  ["authentication_failed", verdicts.auth],
  ["oauth_org_not_allowed", verdicts.auth],
  ["account_on_hold", verdicts.auth],
  ["verification_required", verdicts.auth],
  ["cloud_credential_error", verdicts.auth],
  ["billing_error", verdicts.quota],
  ["model_not_found", verdicts.setup],
  ["invalid_request", verdicts.badRequest],
  ["rate_limit", verdicts.rateLimit],
  ["overloaded", verdicts.serverError],
]);

const TERMINAL_REASONS = new Map<string | undefined, Verdict>([
  ["prompt_too_long", verdicts.promptTooLong],
  ["blocking_limit", verdicts.promptTooLong],
  ["rapid_refill_breaker", verdicts.promptTooLong],
]);

/** Claude Code does not wait, and does not say for how long, when a rate limit asks for more than this. */
const LONGEST_WAIT_MS = 60_000;

/** A result with an error, and what the stream said before it. */
export interface ClaudeFailure {
  result: Event;
  started: boolean;
  /** Of the last message, which Claude Code wrote in place of the model's. */
  apiError: string | undefined;
  limit: Event["rate_limit_info"];
  lastRetry: Event | undefined;
}

export const quotaUntil = (seconds: number | undefined, now: number): Verdict => ({
  ...verdicts.quota,
  retryAfterMs: plausibleWait((seconds ?? Number.NaN) * 1000 - now),
});

/** `now` is in milliseconds since the epoch. */
export function classifyClaudeFailure(
  { result, started, apiError, limit, lastRetry }: ClaudeFailure,
  now: number,
): Verdict {
  const { api_error_status: status, terminal_reason: reason } = result;
  if (!started && status === undefined && !apiError) return verdicts.setup;
  // With a status, the text is the API's own message behind a few words of the CLI's.
  const message = status ? result.result?.replace(/^API Error: (\d{3} |Request rejected \(429\) · )/, "") : undefined;
  const unexplained = reason === "api_error" ? verdicts.network : verdicts.crash;
  const verdict =
    TERMINAL_REASONS.get(reason) ??
    verdictForCode(result.api_error_code) ??
    verdictForError({ message }) ??
    API_ERRORS.get(apiError) ??
    (status === undefined ? unexplained : verdictForStatus(status));
  if (verdict.kind === "quota") return { ...verdict, retryAfterMs: untilReset({ message }, now) };
  if (verdict.code !== "rate_limit") return verdict;
  if (limit?.status === "rejected" || result.api_error === "usage_limit_reached")
    return quotaUntil(limit?.resetsAt, now);
  return { ...verdict, retryAfterMs: plausibleWait(lastRetry?.retry_delay_ms ?? LONGEST_WAIT_MS) };
}
