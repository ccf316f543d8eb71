// What the error bodies of Anthropic, OpenAI and compatible servers mean, for every adapter that meets them.

import { z } from "zod";
import { plausibleWait, type Verdict, verdicts } from "./failures.js";
import { isRecord, lenient } from "./json.js";

const errorSchema = z.object({
  message: lenient(z.string()),
  type: lenient(z.string()),
  code: lenient(z.union([z.string(), z.number()])),
  details: lenient(z.object({ error_code: z.string() })),
  resets_at: lenient(z.number()),
});
export type ProviderError = Partial<z.infer<typeof errorSchema>>;

/** The error in a body or an event. Servers put it under `error`, `response.error`, in a list, or give only a text. */
export function providerErrorIn(body: unknown): ProviderError {
  const outer = Array.isArray(body) ? body[0] : body;
  if (!isRecord(outer)) return {};
  const inner = (isRecord(outer.response) ? outer.response : outer).error;
  const error = isRecord(inner) ? inner : { message: inner, ...outer };
  return errorSchema.parse(error);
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
  // It comes as a rate limit, but the request exceeds a whole minute's tokens, so no wait helps.
  [/^Request too large/, verdicts.promptTooLong],
];

export const verdictForCode = (code: unknown): Verdict | undefined => CODES.get(code);

/** The verdict on a provider's error, if it names a cause that a status cannot tell. */
export function verdictForError({ code, type, message = "", details }: ProviderError): Verdict | undefined {
  const byMessage = OPENINGS.find(([opening]) => opening.test(message))?.[1];
  return CODES.get(details?.error_code) ?? byMessage ?? CODES.get(code) ?? CODES.get(type);
}

/** The time until a used-up limit resets, if the error gives one. `now` is in milliseconds since the epoch. */
export function untilReset({ resets_at: seconds, message = "" }: ProviderError, now: number): number | undefined {
  const [, day, time] = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/.exec(message) ?? [];
  return plausibleWait((seconds === undefined ? Date.parse(`${day}T${time}Z`) : seconds * 1000) - now);
}
