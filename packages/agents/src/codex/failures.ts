import { plausibleWait, type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { isRecord, parseJson } from "../json.js";
import { providerErrorIn, verdictForCode, verdictForError } from "../provider-errors.js";

/** A failed turn. Codex writes `message` itself; `cause` is its own name for the error, from the session log. */
export interface CodexFailure {
  message: string;
  cause?: unknown;
}

/** Codex's own names. The others are those of OpenAI's API. */
const CAUSES = new Map<unknown, Verdict>([
  ["usage_limit_exceeded", verdicts.quota],
  ["unauthorized", verdicts.auth],
  ["sandbox_error", verdicts.setup],
  ["context_window_exceeded", verdicts.promptTooLong],
  ["bad_request", verdicts.badRequest],
  ["flex_unavailable", verdicts.serverError],
  ["policy_capacity_unavailable", verdicts.serverError],
  ["server_overloaded", verdicts.serverError],
  ["internal_server_error", verdicts.serverError],
]);

/** Each is anchored, since what follows may quote a provider's answer. */
const OPENINGS: [RegExp, Verdict][] = [
  [/^(You.ve hit your usage limit|Quota exceeded|Your API \w+ has reached its spend limit)/, verdicts.quota],
  [/^This (request|content) (has been|was) flagged/, verdicts.refused],
  [/^(Your access token could not be refreshed|To use Codex with your ChatGPT plan)/, verdicts.auth],
  [/^Missing environment variable/, verdicts.auth],
  [/^rate limit exceeded/i, verdicts.rateLimit],
  [/^Codex ran out of room/, verdicts.promptTooLong],
  [/^(We.re currently experiencing high demand|Selected model is at capacity)/, verdicts.serverError],
  [/^(stream disconnected before completion|Connection failed|request timed out)/i, verdicts.network],
];

/** Codex gives a reset as "1:01 PM" today or "Jan 4th, 2027 4:01 PM", in local time and without the seconds. */
function untilReset(message: string, now: Date): number | undefined {
  const match = /try again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)/i.exec(message);
  if (!match) return undefined;
  const [, day, year, time] = match;
  const reset = Date.parse(`${day ? day + year : now.toDateString()} ${time}`) + 60_000;
  return plausibleWait(reset - now.getTime());
}

function verdictOf({ message, cause }: CodexFailure): Verdict {
  // Codex passes on the body of a 400, and of nothing else, as the whole message.
  const body = parseJson(message);
  if (isRecord(body)) return verdictForCode(cause) ?? verdictForError(providerErrorIn(body)) ?? verdicts.badRequest;
  const known = OPENINGS.find(([opening]) => opening.test(message))?.[1];
  const status = /^(?:unexpected status|exceeded retry limit, last status:) (\d{3})/.exec(message)?.[1];
  const byMessage = status ? verdictForStatus(Number(status)) : known;
  const isConnection = isRecord(cause) && Object.keys(cause).some((name) => /connection|disconnected/.test(name));
  // A plan without Codex has the cause of a used-up limit, though no wait helps it.
  if (known === verdicts.auth) return known;
  return (
    CAUSES.get(cause) ??
    verdictForCode(cause) ??
    byMessage ??
    (isConnection ? verdicts.network : { kind: "fatal", code: "turn_failed" })
  );
}

export function classifyCodexFailure(failure: CodexFailure, now: Date): Verdict {
  const verdict = verdictOf(failure);
  return verdict.kind === "quota" ? { ...verdict, retryAfterMs: untilReset(failure.message, now) } : verdict;
}

/** Codex reports a reply that was cut off or refused as a failed turn. */
export function stopReason({ message }: CodexFailure): "cut_off" | "refused" | undefined {
  const reason = /^(?:stream disconnected before completion: )?Incomplete response returned, reason: (\w+)/.exec(
    message,
  );
  if (reason?.[1] === "max_output_tokens") return "cut_off";
  return reason?.[1] === "content_filter" ? "refused" : undefined;
}
