import { AgentError, type AgentErrorOptions, type Usage } from "@espalier/tool-context";
import { WorkspaceError } from "@espalier/workspace";

export type Verdict = Pick<AgentErrorOptions, "kind" | "code" | "retryAfterMs">;

export const verdicts = {
  auth: { kind: "fatal", code: "auth" },
  setup: { kind: "fatal", code: "setup" },
  badRequest: { kind: "fatal", code: "bad_request" },
  promptTooLong: { kind: "fatal", code: "prompt_too_long" },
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

const CODES: Record<string, Verdict> = {
  authentication_error: verdicts.auth,
  invalid_api_key: verdicts.auth,
  model_not_found: verdicts.setup,
  context_length_exceeded: verdicts.promptTooLong,
  billing_error: verdicts.quota,
  billing_hard_limit_reached: verdicts.quota,
  insufficient_quota: verdicts.quota,
  usage_limit_reached: verdicts.quota,
  rate_limit_error: verdicts.rateLimit,
  rate_limit_exceeded: verdicts.rateLimit,
};

/** The verdict on the `error` object of a provider's answer, if it names a cause that a status cannot tell. */
export function verdictForErrorBody({ code, type, message }: Record<string, unknown>): Verdict | undefined {
  // Anthropic gives these no code of their own. The text is the API's, and only its fixed opening is read.
  if (type === "invalid_request_error") {
    if (/^prompt is too long/i.test(String(message))) return verdicts.promptTooLong;
    if (/^(Your credit balance is too low|You have reached your specified)/.test(String(message)))
      return verdicts.quota;
  }
  const known = [code, type].find((name) => typeof name === "string" && Object.hasOwn(CODES, name));
  return CODES[String(known)];
}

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
  const shown = detail.length > DETAIL_LENGTH ? `…${detail.slice(-DETAIL_LENGTH)}` : detail;
  const fix = verdict.code === "auth" && loginFix ? `\n${loginFix}` : "";
  return new AgentError({ ...verdict, message: `${agent}: ${shown.trim()}${fix}`, usage, cause });
}

export const setupError = (message: string, cause?: unknown): AgentError =>
  new AgentError({ ...verdicts.setup, message, cause });

/** Types a failure to run a process. Other errors come back as they are. */
export function fromProcessError(error: unknown, usage?: Usage): unknown {
  if (!(error instanceof WorkspaceError)) return error;
  const isSetup = ["command_not_found", "spawn_failed", "sandbox_unavailable"].includes(error.code);
  const verdict: Verdict = isSetup ? verdicts.setup : { kind: "fatal", code: error.code };
  return new AgentError({ ...verdict, message: error.message, usage, cause: error });
}
