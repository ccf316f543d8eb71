import { MemoryError } from "@espalier/memory-core";
import { z } from "zod";

export interface HindsightOptions {
  /** The base of the server's API, such as `http://localhost:8888`. It may have a path. */
  url: string;
  apiKey?: string;
  /** How long one request may take. Default: 30 seconds. */
  timeoutMs?: number;
  /** How long `retain` waits for the server to finish one memory that it has accepted. Default: 10 minutes. */
  retainTimeoutMs?: number;
}

export type Settings = Required<Omit<HindsightOptions, "apiKey">> & { apiKey?: string };

const milliseconds = z.int().min(1).max(2_147_483_647);
const optionsSchema = z.strictObject({
  url: z.string(),
  apiKey: z.string().trim().optional(),
  timeoutMs: milliseconds.default(30_000),
  retainTimeoutMs: milliseconds.default(600_000),
});

/** No error repeats a value: a key may have been pasted in the wrong place. */
export function settingsOf(options: HindsightOptions): Settings {
  const refuse = (message: string) => new MemoryError("store_refused", message);
  const parsed = optionsSchema.safeParse(options);
  if (!parsed.success) throw refuse(`The Hindsight options are not valid:\n${z.prettifyError(parsed.error)}`);
  const { url, apiKey, ...timeouts } = parsed.data;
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
  return { url: base.origin + base.pathname.replace(/\/+$/, ""), apiKey: apiKey || undefined, ...timeouts };
}
