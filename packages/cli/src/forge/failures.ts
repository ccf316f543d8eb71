import { z } from "zod";
import { oneLine } from "../display/terminal.js";
import { ForgeError } from "./forge.js";
import type { Token } from "./token.js";

/** What a host answered, whatever the status. */
export interface Reply {
  status: number;
  headers: Record<string, string | number | undefined>;
  data: unknown;
}

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

const problem = z.union([z.string(), z.looseObject({ message: z.string().optional(), type: z.string().optional() })]);
const complaint = z.object({ message: z.string().optional(), errors: z.array(problem).nullish() });

const complaintOf = (reply: Reply) => complaint.safeParse(reply.data).data ?? {};
const typesOf = (reply: Reply) =>
  (complaintOf(reply).errors ?? []).map((each) => (typeof each === "string" ? "" : each.type));

function wordsOf(reply: Reply): string {
  const { message, errors } = complaintOf(reply);
  const details = (errors ?? []).map((each) =>
    typeof each === "string" ? each : (each.message ?? JSON.stringify(each)),
  );
  return [message, ...details].filter(Boolean).join(": ");
}

/** The host's time when it answered, rounded down to the second. */
export const dateOf = ({ headers }: Reply): number => Date.parse(`${headers.date}`) || Date.now();

/** GraphQL reports its errors under the status 200. This gives them the status that REST would. */
export function withGraphqlStatus(reply: Reply): Reply {
  const types = typesOf(reply);
  if (reply.status !== 200 || types.length === 0) return reply;
  const statuses: Record<string, number> = {
    RATE_LIMITED: 429,
    RATE_LIMIT: 429,
    NOT_FOUND: 404,
    FORBIDDEN: 403,
    INSUFFICIENT_SCOPES: 403,
    SERVICE_UNAVAILABLE: 503,
  };
  const known = types.map((type) => statuses[type ?? ""]).find(Boolean);
  return { ...reply, status: known ?? (/something went wrong/i.test(wordsOf(reply)) ? 502 : 422) };
}

/** How long a rate limit asks us to wait, after `earlier` waits for the same request. Undefined for any other reply. */
export function rateLimitMs(reply: Reply, earlier: number): number | undefined {
  const { status, headers } = reply;
  if (status !== 403 && status !== 429) return undefined;
  const within = (ms: number) => (Number.isNaN(ms) ? MINUTE_MS : Math.min(Math.max(ms, 1000), HOUR_MS));
  const after = headers["retry-after"];
  if (after !== undefined) return within(Number(after) * 1000 || Date.parse(`${after}`) - dateOf(reply));
  if (`${headers["x-ratelimit-remaining"]}` === "0") {
    return within(Number(headers["x-ratelimit-reset"]) * 1000 - dateOf(reply));
  }
  return status === 429 || /rate limit/i.test(wordsOf(reply)) ? within(MINUTE_MS * 2 ** earlier) : undefined;
}

/** Whom a request went to, and as whom. */
export interface Target {
  host: string;
  repository: string;
  token: Token;
}

function fixFor({ status, headers }: Reply, { repository, token }: Target): string {
  if (status < 400) return "Put the host's present address in the git remote, or in `forge.url` in the config.";
  if (status === 401) return `The token from ${token.source} is wrong or has expired, so replace it.`;
  if (status === 403) {
    const needs = headers["x-accepted-github-permissions"];
    return `Give the token from ${token.source} write access to the code, issues, pull requests and commit statuses of ${repository}.${needs ? ` This request needs ${needs}.` : ""}`;
  }
  if (status === 404) return `Check that it exists, and that the token from ${token.source} can see ${repository}.`;
  return status >= 500 ? "Try again later." : "";
}

const shown = (text: string, { token }: Target) => oneLine(text.replaceAll(token.value, "[token]"), 700);

/** `action` completes "Could not ...". */
export function refusal(action: string, reply: Reply, target: Target): ForgeError {
  const { status } = reply;
  const words = status < 400 ? "a redirect that is not followed" : wordsOf(reply).replace(/\.$/, "");
  const cause = `${target.host} answered ${status}${words && ` (${words})`}`;
  const message = `Could not ${action}: ${cause}. ${fixFor(reply, target)}`;
  return new ForgeError(shown(message, target), { status, transient: status >= 500 || status === 408 });
}

export function unreachable(action: string, error: Error, target: Target): ForgeError {
  const message = `Could not ${action}: ${target.host} is out of reach (${error.message || "no connection"}). Check the network and the git remote.`;
  return new ForgeError(shown(message, target), { transient: true });
}

export function unreadable(action: string, error: z.ZodError, target: Target): ForgeError {
  const place = error.issues[0]?.path.join(".");
  const message = `Could not ${action}: the answer of ${target.host} is not what its API describes${place ? `, at ${place}` : ""}. Check \`forge\` in the config, and any proxy.`;
  return new ForgeError(shown(message, target), { transient: true });
}

/** For `catch`: gives undefined where the host answered with one of these statuses. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof ForgeError && error.status && statuses.includes(error.status))) throw error;
  };
