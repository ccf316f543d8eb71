import { type Verdict, verdictForErrorBody, verdictForStatus, verdicts } from "../failures.js";
import { isRecord, parseJson } from "../json.js";

/** A rate limit that lasts longer than this is treated as an exhausted quota. */
const LONGEST_RATE_LIMIT_MS = 15 * 60_000;

function retryAfter(headers: unknown, body: Record<string, unknown>, now: number): number | undefined {
  const { "retry-after-ms": ms, "retry-after": after } = isRecord(headers) ? headers : {};
  const candidates = [
    Number(ms ?? Number.NaN),
    Number(after ?? Number.NaN) * 1000,
    Date.parse(String(after)) - now,
    Number(body.resets_at ?? Number.NaN) * 1000 - now,
  ];
  const wait = candidates.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** The provider's error object. An error inside a stream arrives as that object, or as the event around it. */
function errorBody(error: Record<string, unknown>): Record<string, unknown> {
  const body = typeof error.responseBody === "string" ? parseJson(error.responseBody) : error;
  if (!isRecord(body)) return {};
  return isRecord(body.error) ? body.error : body;
}

const CONNECTION_CODES = /^(E(CONN|PIPE|TIMEDOUT|NET|HOST|NOTFOUND|AI_AGAIN)|UND_ERR_)/;
const BROKEN_ANSWERS = /^AI_(APICall|JSONParse|TypeValidation|InvalidResponseData|EmptyResponseBody|NoOutputGenerated)/;

function isBrokenConnection(error: unknown, depth = 0): boolean {
  if (!isRecord(error) || depth > 5) return false;
  return CONNECTION_CODES.test(String(error.code)) || isBrokenConnection(error.cause, depth + 1);
}

function verdictOf(error: Record<string, unknown>, body: Record<string, unknown>): Verdict {
  const named = verdictForErrorBody(body);
  const status = Number(error.statusCode ?? body.code);
  if (status === 400 && named?.kind === "transient") return verdicts.badRequest;
  if (named) return named;
  if (status >= 400 && status < 600) return verdictForStatus(status);
  if (/LoadAPIKey|Authentication/.test(String(error.name))) return verdicts.auth;
  if (/NoSuchModel|UnsupportedModelVersion|LoadSetting/.test(String(error.name))) return verdicts.setup;
  // Tool calls are forbidden only once the steps have run out.
  if (/ToolChoiceViolation/.test(String(error.name))) return { kind: "fatal", code: "max_steps" };
  if (isBrokenConnection(error) || BROKEN_ANSWERS.test(String(error.name))) return verdicts.network;
  if (error instanceof Error) return { kind: "fatal", code: "model_error" };
  return body.type === "invalid_request_error" ? verdicts.badRequest : verdicts.serverError;
}

/** The verdict on whatever a model request threw. `now` is in milliseconds since the epoch. */
export function classifyModelError(thrown: unknown, now: number): { verdict: Verdict; detail: string } {
  const error = isRecord(thrown) ? thrown : { message: String(thrown) };
  const body = errorBody(error);
  const verdict = verdictOf(error, body);
  const status = Number(error.statusCode) >= 400 ? ` (HTTP ${error.statusCode})` : "";
  const detail = `${body.message || error.message || "the request failed"}${status}`;
  if (verdict.kind === "fatal") return { verdict, detail };
  const retryAfterMs = retryAfter(error.responseHeaders, body, now);
  const isLasting = verdict.code === "rate_limit" && (retryAfterMs ?? 0) > LONGEST_RATE_LIMIT_MS;
  return { verdict: { ...(isLasting ? verdicts.quota : verdict), retryAfterMs }, detail };
}

const MAX_RETRIES = 4;
const LONGEST_WAIT_MS = 60_000;

/** How long to wait before sending the request again, or undefined to give the failure to the caller. */
export function retryDelay({ kind, retryAfterMs }: Verdict, retriesSoFar: number): number | undefined {
  if (kind !== "transient" || retriesSoFar >= MAX_RETRIES) return undefined;
  const delay = retryAfterMs ?? 1000 * 2 ** retriesSoFar;
  return delay <= LONGEST_WAIT_MS ? delay : undefined;
}

/** Whether the provider refused the limit on output, which costs nothing and can be tried again with a lower one. */
export const refusesOutputLimit = ({ verdict, detail }: { verdict: Verdict; detail: string }): boolean =>
  ["bad_request", "prompt_too_long"].includes(verdict.code ?? "") &&
  /max_(completion_|output_)?tokens|in the completion/.test(detail);
