import { expect, it } from "vitest";
import { classifyModelError, retryDelay } from "./failures.js";

const now = Date.parse("2030-01-01T00:00:00Z");
const answer = (statusCode, error = {}, responseHeaders = {}) => ({
  statusCode,
  responseHeaders,
  responseBody: JSON.stringify({ error }),
});

it.each([
  [answer(429, {}, { "retry-after": "7" }), { kind: "transient", retryAfterMs: 7000 }],
  [answer(429, {}, { "retry-after": "Tue, 01 Jan 2030 00:02:00 GMT" }), { kind: "transient", retryAfterMs: 120_000 }],
  [answer(429, {}, { "retry-after": "7200" }), { kind: "quota", retryAfterMs: 7_200_000 }],
  [answer(429, { code: "insufficient_quota" }), { kind: "quota", retryAfterMs: undefined }],
  [answer(429, { type: "usage_limit_reached", resets_at: now / 1000 + 60 }), { kind: "quota", retryAfterMs: 60_000 }],
  [
    answer(429, { type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } }),
    { kind: "quota" },
  ],
  [answer(429, { code: "project_spend_limit_exceeded" }), { kind: "quota" }],
  [
    answer(400, {
      message: "You have reached your specified API usage limits. You will regain access on 2030-01-02 at 00:00 UTC.",
    }),
    { kind: "quota", retryAfterMs: 86_400_000 },
  ],
  [answer(400, { details: { error_code: "organization_on_hold" } }), { code: "auth" }],
  [answer(429, {}, { "retry-after": "0", "retry-after-ms": "" }), { kind: "transient", retryAfterMs: undefined }],
  [answer(429, {}, { "retry-after": "1e99" }), { kind: "transient", retryAfterMs: undefined }],
  [answer(422, {}, { "x-should-retry": "true" }), { kind: "transient" }],
  [answer(429, { code: "rate_limit_exceeded", message: "Request too large for a model" }), { code: "prompt_too_long" }],
  [answer(413, { code: "rate_limit_exceeded" }), { code: "prompt_too_long" }],
  [answer(400, { code: 400, type: "exceed_context_size_error" }), { code: "prompt_too_long" }],
  [answer(400, "This model's maximum context length is 8192 tokens."), { code: "prompt_too_long" }],
  [
    { statusCode: 400, responseBody: '[{"error":{"message":"The input token count (9) exceeds"}}]' },
    { code: "prompt_too_long" },
  ],
  [{ statusCode: 429, responseBody: '{"response":{"error":{"code":"insufficient_quota"}}}' }, { kind: "quota" }],
  [answer(400, { message: { toString: 0 } }), { code: "bad_request" }],
  [answer(402), { kind: "quota" }],
  [answer(400, { message: "Invalid value: rate limit, quota exceeded, 401" }), { kind: "fatal", code: "bad_request" }],
  [answer(400, { type: "rate_limit_error" }), { kind: "fatal", code: "bad_request" }],
  [answer(400, { code: "model_not_found" }), { code: "setup" }],
  [{ statusCode: 502, responseBody: "<html>" }, { kind: "transient" }],
  [{ type: "overloaded_error", message: "Overloaded" }, { kind: "transient" }],
  [new TypeError("terminated", { cause: { code: "UND_ERR_SOCKET" } }), { kind: "transient", code: "network" }],
  [Object.assign(new Error("no key"), { name: "AI_LoadAPIKeyError" }), { code: "auth" }],
  [new TypeError("a bug in a provider"), { kind: "fatal" }],
])("classifies %j", (error, verdict) => {
  expect(classifyModelError(error, now).verdict).toMatchObject(verdict);
});

it("backs off, waits as the provider asks, and leaves a long wait to the caller", () => {
  const delays = [0, 1, 2, 3, 4].map((retries) => retryDelay({ kind: "transient" }, retries));
  expect(delays).toEqual([1000, 2000, 4000, 8000, undefined]);
  expect([55_000, 120_000].map((ms) => retryDelay({ kind: "transient", retryAfterMs: ms }, 0))).toEqual([
    55_000,
    undefined,
  ]);
  expect(retryDelay({ kind: "transient" }, 2, 1)).toBe(3000);
  expect(retryDelay({ kind: "quota", retryAfterMs: 1 }, 0)).toBeUndefined();
});
