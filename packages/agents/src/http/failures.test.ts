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
  expect(retryDelay({ kind: "quota", retryAfterMs: 1 }, 0)).toBeUndefined();
});
