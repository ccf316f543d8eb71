import { type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { firstString, isRecord } from "../json.js";
import { verdictForCode, verdictForError } from "../provider-errors.js";

export interface Problem {
  verdict: Verdict;
  detail: string;
}

const AUTH_REQUIRED = -32000;

/** The protocol has one code for all of a provider's errors, so only the agent's message tells them apart. */
const WORDS: [RegExp, Verdict][] = [
  [
    /api.?key.{0,20}(not valid|invalid|missing|expired)|(invalid|incorrect) (x-)?api.?key|unauthori[sz]ed/i,
    verdicts.auth,
  ],
  [/usage limit|(daily|current|exhausted your) quota|quota (is |was )?exhausted|insufficient.quota/i, verdicts.quota],
  [/credit balance|spend(ing)? (cap|limit)/i, verdicts.quota],
  [/rate.?limit|too many requests/i, verdicts.rateLimit],
  [/overloaded|service unavailable|internal server error|bad gateway/i, verdicts.serverError],
  [/fetch failed|ECONN|ENOTFOUND|ETIMEDOUT|socket|(cannot|unable to) connect|terminated/i, verdicts.network],
];

export const verdictForWords = (message: string): Verdict | undefined =>
  verdictForError({ message }) ?? WORDS.find(([words]) => words.test(message))?.[1];

/** The verdict on the error with which an agent answered. Before the prompt, any but a missing login is one of set-up. */
export function classifyAgentError(error: unknown, { hasPrompt }: { hasPrompt: boolean }): Problem {
  const { code, message, data } = isRecord(error) ? error : {};
  const more = isRecord(data) ? data : { details: data };
  const said = firstString(message).replace(/^Internal error:? ?/, "");
  const detail = [said, firstString(more.details, more.message)].filter(Boolean).join(": ") || "it reported an error.";
  if (code === AUTH_REQUIRED) return { verdict: verdicts.auth, detail };
  if (!hasPrompt) return { verdict: verdicts.setup, detail };
  const status = [code, more.status].find((value) => typeof value === "number" && value >= 400 && value < 600);
  const byStatus = status === undefined ? undefined : verdictForStatus(status as number);
  const verdict = verdictForCode(more.code) ?? verdictForWords(detail) ?? byStatus;
  return { verdict: verdict ?? { kind: "fatal", code: "turn_failed" }, detail };
}
