import { MemoryError } from "@espalier/memory-core";
import { z } from "zod";

export interface HindsightOptions {
  /** The base of the server's API, such as `http://localhost:8888`. It may have a path. */
  url: string;
  apiKey?: string;
  /** How long one request may take. Default: 30 seconds, or `recallTimeoutMs` if that is longer. */
  timeoutMs?: number;
  /** How long `retain` waits for the server to finish one memory that it has accepted. Default: 10 minutes. */
  retainTimeoutMs?: number;
  /** How long a task waits for its recall, before it goes on without memory. Default: 5 seconds. */
  recallTimeoutMs?: number;
}

export type Settings = HindsightOptions & { timeoutMs: number; retainTimeoutMs: number };

const milliseconds = z.int().min(1).max(2_147_483_647);
const optionsSchema = z.strictObject({
  url: z.string(),
  apiKey: z.string().trim().optional(),
  timeoutMs: milliseconds.optional(),
  retainTimeoutMs: milliseconds.default(600_000),
  recallTimeoutMs: milliseconds.optional(),
});

/** No error repeats a value: a key may have been pasted in the wrong place. */
export function settingsOf(options: HindsightOptions): Settings {
  const refuse = (message: string) => new MemoryError("store_refused", message);
  const parsed = optionsSchema.safeParse(options);
  if (!parsed.success) throw refuse(`The Hindsight options are not valid:\n${z.prettifyError(parsed.error)}`);
  const { url, apiKey, ...timeouts } = parsed.data;
  const timeoutMs = timeouts.timeoutMs ?? Math.max(30_000, timeouts.recallTimeoutMs ?? 0);
  const base = URL.canParse(url) ? new URL(url) : undefined;
  if (!base || !["http:", "https:"].includes(base.protocol)) {
    throw refuse(
      "The Hindsight URL is not an http or https URL. Set HINDSIGHT_URL to one such as http://localhost:8888, or unset it to keep memory locally.",
    );
  }
  if (base.username || base.password || base.search || base.hash) {
    throw refuse(
      "The Hindsight URL has a user name, password, query or fragment. Remove it from HINDSIGHT_URL, and put any key in HINDSIGHT_API_KEY.",
    );
  }
  if (apiKey && !/^[ -~]+$/.test(apiKey)) {
    throw refuse(
      "The Hindsight API key has a line break or a character outside ASCII. Set HINDSIGHT_API_KEY to the key alone.",
    );
  }
  return { url: base.origin + base.pathname.replace(/\/+$/, ""), apiKey: apiKey || undefined, ...timeouts, timeoutMs };
}

/** The options that the environment gives. Undefined when `HINDSIGHT_URL` is unset or blank. */
export function optionsIn(env: Readonly<Record<string, string | undefined>>): HindsightOptions | undefined {
  const time = (name: string): number | undefined => {
    if (!env[name]?.trim()) return undefined;
    const { data } = milliseconds.safeParse(Number(env[name]));
    if (data) return data;
    throw new MemoryError(
      "store_refused",
      `${name} is not a whole number of milliseconds. Set it to one such as 45000.`,
    );
  };
  const url = env.HINDSIGHT_URL?.trim();
  if (!url) return undefined;
  return {
    url,
    apiKey: env.HINDSIGHT_API_KEY,
    timeoutMs: time("HINDSIGHT_TIMEOUT_MS"),
    recallTimeoutMs: time("HINDSIGHT_RECALL_TIMEOUT_MS"),
  };
}
