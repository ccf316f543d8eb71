import { AgentError, type AgentErrorOptions, type Usage } from "@espalier/tool-context";
import { WorkspaceError } from "@espalier/workspace";

export type Verdict = Pick<AgentErrorOptions, "kind" | "code" | "retryAfterMs">;

export const verdicts = {
  auth: { kind: "fatal", code: "auth" },
  setup: { kind: "fatal", code: "setup" },
  badRequest: { kind: "fatal", code: "bad_request" },
  promptTooLong: { kind: "fatal", code: "prompt_too_long" },
  outputTooLarge: { kind: "fatal", code: "output_too_large" },
  /** It never leaves an adapter, which returns a refusal as a reply. */
  refused: { kind: "fatal", code: "refused" },
  budgetExhausted: { kind: "fatal", code: "budget_exhausted" },
  quota: { kind: "quota", code: "quota" },
  rateLimit: { kind: "transient", code: "rate_limit" },
  serverError: { kind: "transient", code: "server_error" },
  network: { kind: "transient", code: "network" },
  crash: { kind: "transient", code: "crash" },
  toolsUnavailable: { kind: "transient", code: "tools_unavailable" },
  emptyReply: { kind: "transient", code: "empty_reply" },
} as const satisfies Record<string, Verdict>;

/** What an HTTP status means when the provider gave nothing more exact. */
export function verdictForStatus(status: number): Verdict {
  if (status === 401 || status === 403) return verdicts.auth;
  if (status === 402) return verdicts.quota;
  if (status === 404) return verdicts.setup;
  if (status === 413) return verdicts.promptTooLong;
  if (status === 429) return verdicts.rateLimit;
  if (status === 408 || status === 409 || status >= 500) return verdicts.serverError;
  return verdicts.badRequest;
}

const LONGEST_WAIT_MS = 400 * 86_400_000;

/** A wait that a provider named. Undefined for one that no real limit has. */
export const plausibleWait = (ms: number): number | undefined => (ms <= LONGEST_WAIT_MS ? Math.max(0, ms) : undefined);

/** The most characters in one answer of a model, or bytes in that of a command. */
export const MAX_REPLY_LENGTH = 16 * 2 ** 20;
export const TOO_LONG =
  "its answer went past the limit on size, and was stopped. Have it write large results to a file.";

const DETAIL_LENGTH = 2000;

export interface FailureReport {
  agent: string;
  detail: string;
  /** How to log in or give a key. It is added to an `auth` failure. */
  loginFix?: string;
  usage?: Usage;
  cause?: unknown;
}

export function failure(verdict: Verdict, { agent, detail, loginFix, usage, cause }: FailureReport): AgentError {
  // The word that the cut splits goes too, since it could be the end of a secret that nothing would recognise.
  const shown = detail.length > DETAIL_LENGTH ? `…${detail.slice(-DETAIL_LENGTH).replace(/^\S{0,200}/, "")}` : detail;
  const fix = verdict.code === "auth" && loginFix ? `\n${loginFix}` : "";
  return new AgentError({ ...verdict, message: `${agent}: ${shown.trim()}${fix}`, usage, cause });
}

export const setupError = (message: string, cause?: unknown): AgentError =>
  new AgentError({ ...verdicts.setup, message, cause });

/** Types a failure to run a process. Other errors come back as they are. */
export function fromProcessError(error: unknown, { agent, usage }: { agent?: string; usage?: Usage } = {}): unknown {
  if (!(error instanceof WorkspaceError)) return error;
  const isSetup = ["command_not_found", "spawn_failed", "sandbox_unavailable"].includes(error.code);
  const verdict: Verdict = isSetup ? verdicts.setup : { kind: "fatal", code: error.code };
  return new AgentError({ ...verdict, message: `${agent ? `${agent}: ` : ""}${error.message}`, usage, cause: error });
}
