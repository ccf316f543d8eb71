import { type Problem, verdictForWords } from "../acp/failures.js";
import { plausibleWait, verdictForStatus, verdicts } from "../failures.js";
import { parseJson } from "../json.js";
import { providerErrorIn } from "../provider-errors.js";

/** Google answers 429 both for a minute's limit and for a day's. These mark those that no retry helps. */
const LASTING =
  /PerDay|Daily|QUOTA_EXHAUSTED|quota will reset|INSUFFICIENT_\w*CREDITS|limit: 0\b(?!\.\d)|spend(ing)? cap/i;
const LONGEST_RATE_LIMIT_MS = 300_000;

/** From "reset after 2h3m4s", or else from the delay that the error advises. */
function waitIn(body: string): number | undefined {
  const [found, hours = 0, minutes = 0, seconds = 0] =
    /reset after (?=\d)(?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?/.exec(body) ?? [];
  const delay = /(?:retryDelay\W+|Please retry in )([\d.]+)s/.exec(body)?.[1];
  return plausibleWait(1000 * (found ? +hours * 3600 + +minutes * 60 + +seconds : Number(delay)));
}

/** The message, which may be wrapped in several layers of JSON. */
function messageIn(body: string, depth = 0): string {
  const inner = providerErrorIn(parseJson(body)).message;
  return inner && depth < 4 ? messageIn(inner, depth + 1) : body;
}

/** The verdict on a request that failed, from what Gemini CLI logged of the provider's answer. */
export function classifyGeminiError({ status, body }: { status: number | undefined; body: string }): Problem {
  const detail = `${messageIn(body)}${status ? ` (HTTP ${status})` : ""}`;
  if (status === undefined) return { verdict: verdictForWords(body) ?? verdicts.network, detail };
  if (status === 400) return { verdict: verdictForWords(messageIn(body)) ?? verdicts.badRequest, detail };
  if (status !== 429) return { verdict: verdictForStatus(status), detail };
  const wait = waitIn(body);
  const isLong = (wait ?? 0) > LONGEST_RATE_LIMIT_MS;
  if (!isLong && !LASTING.test(body)) return { verdict: { ...verdicts.rateLimit, retryAfterMs: wait }, detail };
  // The delay that comes with a day's limit is that of the minute's.
  return {
    verdict: { ...verdicts.quota, retryAfterMs: isLong || /reset after/.test(body) ? wait : undefined },
    detail,
  };
}
