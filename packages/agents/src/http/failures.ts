import { AgentError } from "@espalier/tool-context";
import { plausibleWait, TOO_LONG, type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { firstString, isRecord, parseJson } from "../json.js";
import { type ProviderError, providerErrorIn, untilReset, verdictForError } from "../provider-errors.js";

/** Ends an answer that has gone past a limit on size. */
export class AnswerTooLarge extends Error {}

/** A rate limit that lasts longer than this is treated as an exhausted quota. */
const LONGEST_RATE_LIMIT_MS = 15 * 60_000;

/** A wait of zero or a date in the past is no advice, as in the providers' own clients. */
function retryAfter(headers: Record<string, unknown>, now: number): number | undefined {
  const [ms, after] = [firstString(headers["retry-after-ms"]), firstString(headers["retry-after"])];
  const byDate = /^[A-Za-z]/.test(after) ? Date.parse(after) - now : Number.NaN;
  return [Number(ms), Number(after) * 1000, byDate].map(plausibleWait).find(Boolean);
}

const CONNECTION_CODES = /^(E(CONN|PIPE|TIMEDOUT|NET|HOST|NOTFOUND|AI_AGAIN)|UND_ERR_)/;
const BROKEN_ANSWERS = /^AI_(APICall|JSONParse|TypeValidation|InvalidResponseData|EmptyResponseBody|NoOutputGenerated)/;

export const withCauses = (error: unknown, depth = 0): Record<string, unknown>[] =>
  isRecord(error) && depth <= 5 ? [error, ...withCauses(error.cause, depth + 1)] : [];

function verdictOf(error: Record<string, unknown>, body: ProviderError, status: number): Verdict {
  const [named, name] = [verdictForError(body), firstString(error.name)];
  if ((status === 400 || status === 413) && named?.kind === "transient") return verdictForStatus(status);
  if (named) return named;
  if (status >= 400 && status < 600) return verdictForStatus(status);
  if (/LoadAPIKey|Authentication/.test(name)) return verdicts.auth;
  if (/NoSuchModel|UnsupportedModelVersion|LoadSetting/.test(name)) return verdicts.setup;
  // Tool calls are forbidden only once the steps have run out.
  if (/ToolChoiceViolation/.test(name)) return { kind: "fatal", code: "max_steps" };
  const isBroken = withCauses(error).some(({ code }) => CONNECTION_CODES.test(firstString(code)));
  if (isBroken || BROKEN_ANSWERS.test(name)) return verdicts.network;
  if (error instanceof Error) return { kind: "fatal", code: "model_error" };
  return body.type === "invalid_request_error" ? verdicts.badRequest : verdicts.serverError;
}

export interface ModelFailure {
  verdict: Verdict;
  detail: string;
  /** The server says that sending the request again now is of no use. */
  isFinal?: boolean;
}

/** The verdict on whatever a model request threw. `now` is in milliseconds since the epoch. */
export function classifyModelError(thrown: unknown, now: number): ModelFailure {
  if (AgentError.is(thrown)) return { verdict: { kind: thrown.kind, code: thrown.code }, detail: thrown.message };
  const error = isRecord(thrown) ? thrown : { message: firstString(thrown) };
  if (withCauses(error).some((each) => each instanceof AnswerTooLarge || each.type === "max-buffer-size-exceeded")) {
    return { verdict: verdicts.outputTooLarge, detail: TOO_LONG };
  }
  // An error inside a stream arrives as the provider's object, or as the event around it.
  // One that the SDK's schema refuses arrives as the value that failed.
  const given = typeof error.responseBody === "string" ? parseJson(error.responseBody) : error;
  const body = providerErrorIn(isRecord(error.value) && error.value.error ? error.value : given);
  const status = typeof error.statusCode === "number" ? error.statusCode : undefined;
  const headers = isRecord(error.responseHeaders) ? error.responseHeaders : {};
  const advice = headers["x-should-retry"];
  const plain = verdictOf(error, body, status ?? Number(body.code));
  const verdict = advice === "true" && plain === verdicts.badRequest ? verdicts.serverError : plain;
  const said = body.message || firstString(error.message) || "the request failed";
  const detail = `${said.slice(0, 1500)}${body.upstream ? ` (from ${body.upstream.slice(0, 100)})` : ""}${status && status >= 400 ? ` (HTTP ${status})` : ""}`;
  if (verdict.kind === "fatal") return { verdict, detail };
  const retryAfterMs = retryAfter(headers, now) ?? untilReset(body, now);
  const isLasting = verdict.code === "rate_limit" && (retryAfterMs ?? 0) > LONGEST_RATE_LIMIT_MS;
  return { verdict: { ...(isLasting ? verdicts.quota : verdict), retryAfterMs }, detail, isFinal: advice === "false" };
}

const MAX_RETRIES = 4;
const LONGEST_WAIT_MS = 60_000;

/**
 * How long to wait before sending the request again, or undefined to give the failure to the caller. `chance`, from 0
 * to 1, shortens a backoff by up to a quarter, so that parallel calls do not come back together.
 */
export function retryDelay({ kind, retryAfterMs }: Verdict, retriesSoFar: number, chance = 0): number | undefined {
  if (kind !== "transient" || retriesSoFar >= MAX_RETRIES) return undefined;
  const delay = retryAfterMs ?? 1000 * 2 ** retriesSoFar * (1 - chance / 4);
  return delay <= LONGEST_WAIT_MS ? delay : undefined;
}
