import { MemoryError } from "@espalier/memory-core";
import type { Settings } from "./options.js";
import { isRunning, type Operation } from "./replies.js";

export interface Reply {
  status: number;
  /** Undefined when the body was not JSON. */
  json: unknown;
}

const maxDetailLength = 300;
const checkUrl = "Check that HINDSIGHT_URL is the address of the API, not of its web console or a sign-in page.";

/** The server's words for what went wrong. A validation error loses the input that it quotes. */
export function detailOf({ json }: Reply): string | undefined {
  const detail = (json as { detail?: unknown } | null | undefined)?.detail;
  if (detail === undefined || typeof detail === "string") return detail;
  if (!Array.isArray(detail)) return JSON.stringify(detail);
  return detail.map((issue) => `${[issue?.loc].flat().join(".")}: ${issue?.msg}`).join("; ");
}

/** A 404 for a bank, document or primer that does not exist, unlike one for a route that the server lacks. */
export function isAbsence(reply: Reply): boolean {
  return reply.status === 404 && (detailOf(reply) ?? "Not Found") !== "Not Found";
}

/** Text from the server, made fit for a message: one short line without the key. */
export function quoted(text: string, { apiKey }: Settings): string {
  const line = (apiKey ? text.replaceAll(apiKey, "[key]") : text).replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > maxDetailLength ? `${line.slice(0, maxDetailLength)}…` : line;
}

export const unavailable = ({ url }: Settings, what: string): MemoryError =>
  new MemoryError("store_unavailable", `Hindsight at ${url} ${what}`);

/** The error for a reply that is not the one asked for. */
export function failureOf(reply: Reply, settings: Settings): MemoryError {
  const { status } = reply;
  const detail = detailOf(reply);
  const answered = `answered HTTP ${status}${detail ? ` (${quoted(detail, settings)})` : ""}.`;
  const refused = (fix: string) => new MemoryError("store_refused", `Hindsight at ${settings.url} ${answered} ${fix}`);
  if (status < 300) return unavailable(settings, `answered with something that is not a Hindsight reply. ${checkUrl}`);
  if (status < 400) return refused("Redirects are not followed. Set HINDSIGHT_URL to the final address.");
  if (status === 401 || status === 403) {
    return refused(
      settings.apiKey ? "Check that HINDSIGHT_API_KEY is a key for this server." : "Set HINDSIGHT_API_KEY.",
    );
  }
  if (status === 404 || status === 405) return refused(checkUrl);
  if (status === 408 || status === 429 || status >= 500) {
    return unavailable(settings, `${answered} Try again later, and read the server's log if it lasts.`);
  }
  return refused("Change what was sent, or the server setting that forbids it.");
}

type Named = { bank: string; id: string };

const named = ({ bank, id }: Named): string => `memory "${id}" in bank "${bank}"`;

export function memoryFailed(
  memory: Named,
  { reason, fix }: { reason: string; fix: string },
  settings: Settings,
): MemoryError {
  const failed = `did not store ${named(memory)} (${quoted(reason, settings)}).`;
  return new MemoryError("memory_failed", `Hindsight at ${settings.url} ${failed} ${fix}`);
}

/** The error for a write that the server accepted and has not completed. It is not sent again before `notBefore`. */
export function notStored(
  memory: Named,
  operation: Operation & { notBefore?: number },
  settings: Settings,
): MemoryError {
  if (isRunning(operation)) {
    const fix = "Check that its worker is running, and retain again to go on waiting.";
    return unavailable(
      settings,
      `has not finished storing ${named(memory)} after ${settings.retainTimeoutMs} ms. ${fix}`,
    );
  }
  const { child_operations: children, status, notBefore } = operation;
  const reason = [...(children ?? []), operation].find((each) => each.error_message)?.error_message ?? status;
  const fix = reason.includes("blocked by Memory Defense")
    ? "Take the sensitive part out of the text, or change the bank's policy."
    : "If the server stores other memories, its LLM may refuse this text, so reword it. Otherwise read the server's log.";
  const wait = notBefore
    ? ` It has failed repeatedly, so it is not sent again before ${new Date(notBefore).toISOString()}.`
    : "";
  return memoryFailed(memory, { reason, fix: fix + wait }, settings);
}
