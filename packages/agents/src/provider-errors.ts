// What the error bodies of Anthropic, OpenAI and compatible servers mean, for every adapter that meets them.

import { z } from "zod";
import { plausibleWait, type Verdict, verdicts } from "./failures.js";
import { firstString, isRecord, lenient, parseJson } from "./json.js";

const errorSchema = z.object({
  message: lenient(z.string()),
  type: lenient(z.string()),
  code: lenient(z.union([z.string(), z.number()])),
  details: lenient(z.object({ error_code: z.string() })),
  resets_at: lenient(z.number()),
  /** OpenRouter's. */
  metadata: lenient(
    z.object({ raw: z.unknown().optional(), provider_name: lenient(z.string()), flagged_input: lenient(z.string()) }),
  ),
});
export type ProviderError = Partial<z.infer<typeof errorSchema>> & { upstream?: string };

/**
 * The error in a body or an event. Servers put it under `error`, `response.error`, in a list, or give only a text. A
 * gateway passes on that of the server behind it as JSON in its message, or beside a message that says nothing.
 */
export function providerErrorIn(body: unknown, depth = 0): ProviderError {
  const outer = Array.isArray(body) ? body[0] : body;
  if (!isRecord(outer)) return {};
  const inner = (isRecord(outer.response) ? outer.response : outer).error;
  const error = isRecord(inner) ? inner : { message: inner, ...outer };
  const own = errorSchema.parse(error);
  const raw = own.metadata?.raw ?? own.message;
  const passedOn = depth < 2 ? providerErrorIn(typeof raw === "string" ? parseJson(raw) : raw, depth + 1) : {};
  const cause = passedOn.message ? passedOn : { message: firstString(raw) || own.message };
  return { ...own, ...cause, code: passedOn.code ?? own.code, upstream: own.metadata?.provider_name };
}

const named = (verdict: Verdict, names: string): [string, Verdict][] =>
  names.split(/\s+/).map((name) => [name, verdict]);

const CODES = new Map<unknown, Verdict>([
  ...named(
    verdicts.auth,
    "authentication_error invalid_api_key organization_on_hold claude_code_key_creator_not_member",
  ),
  ...named(
    verdicts.setup,
    `model_not_found claude_code_version_too_old inference_geo_required data_residency_mismatch
     cmek_key_disabled cmek_key_network_blocked cmek_not_approved`,
  ),
  ...named(verdicts.promptTooLong, "context_length_exceeded exceed_context_size_error request_too_large"),
  ...named(
    verdicts.quota,
    `billing_error billing_hard_limit_reached insufficient_quota usage_limit_reached credit_balance_exhausted
     enforced_spend_limit_reached contract_spend_limit_reached organization_usage_limit_exceeded
     organization_spend_limit_exceeded project_spend_limit_exceeded api_key_spend_limit_exceeded`,
  ),
  ...named(
    verdicts.refused,
    "cyber_policy bio_policy misalignment_policy_violation invalid_prompt content_policy_violation content_filter",
  ),
  ...named(verdicts.rateLimit, "rate_limit_error rate_limit_exceeded slow_down"),
]);

/** Causes that have no code of their own. Only the server's fixed opening is read, since the rest may quote a prompt. */
const OPENINGS: [RegExp, Verdict][] = [
  [/^(Your credit balance is too low|You have reached your (specified|API usage limits))/, verdicts.quota],
  [/^(prompt is too long|Your input exceeds the context window|The input token count)/i, verdicts.promptTooLong],
  [/^This (model|endpoint)'s maximum (context|prompt) length/, verdicts.promptTooLong],
  [/^Please reduce the length of the messages/, verdicts.promptTooLong],
  // LM Studio, Ollama, vLLM and DashScope.
  [
    /^(The number of tokens to keep from the initial prompt|Trying to keep the first \d+ tokens)/,
    verdicts.promptTooLong,
  ],
  [
    /^the (prompt is longer than the context length|request exceeds the available context size)/,
    verdicts.promptTooLong,
  ],
  [/^You passed \d+ input tokens and requested \d+ output tokens/, verdicts.promptTooLong],
  [/^(<400> InternalError\.Algo\.InvalidParameter: )?Range of input length/, verdicts.promptTooLong],
  // Qwen's template, once Ollama has removed the oldest messages to make room.
  [/^no user query found in messages/i, verdicts.promptTooLong],
  [/^Key limit exceeded/, verdicts.quota],
  // It comes as a rate limit, but the request exceeds a whole minute's tokens, so no wait helps.
  [/^Request too large/, verdicts.promptTooLong],
];

export const verdictForCode = (code: unknown): Verdict | undefined => CODES.get(code);

/** The verdict on a provider's error, if it names a cause that a status cannot tell. */
export function verdictForError({ code, type, message = "", details, metadata }: ProviderError): Verdict | undefined {
  if (metadata?.flagged_input !== undefined) return verdicts.refused;
  const byMessage = OPENINGS.find(([opening]) => opening.test(message))?.[1];
  return CODES.get(details?.error_code) ?? byMessage ?? CODES.get(code) ?? CODES.get(type);
}

/** The time until a used-up limit resets, if the error gives one. `now` is in milliseconds since the epoch. */
export function untilReset({ resets_at: seconds, message = "" }: ProviderError, now: number): number | undefined {
  const [, day, time] = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/.exec(message) ?? [];
  return plausibleWait((seconds === undefined ? Date.parse(`${day}T${time}Z`) : seconds * 1000) - now);
}
