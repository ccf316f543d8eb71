// Turns one request to the mock's API into its answer, and checks both against the descriptions.

import { createHash } from "node:crypto";
import { descriptions } from "./description.js";
import { runQuery } from "./graphql.js";
import { found, Refusal, routeOf, routes } from "./rest.js";
import type { RepositoryState } from "./state.js";

export interface Call {
  method: string;
  url: URL;
  body: unknown;
  login: string | undefined;
  logins: string[];
  /** Those that the caller can see. */
  repositories: RepositoryState[];
}

export interface Answer {
  status: number;
  body?: unknown;
  headers?: object;
  /** Breaches of the descriptions. */
  problems?: string[];
}

function pageOf(items: unknown[], url: URL) {
  const size = Math.min(Number(url.searchParams.get("per_page") ?? 30), 100);
  const page = Number(url.searchParams.get("page") ?? 1);
  const next = new URL(url);
  next.searchParams.set("page", `${page + 1}`);
  const headers = items.length > page * size ? { link: `<${next}>; rel="next"` } : {};
  return { body: items.slice((page - 1) * size, page * size), headers };
}

function handle(route: string, call): Answer {
  try {
    const { owner, repo: name } = call.params;
    const repo = name && found(call.repositories.find((each) => each.name === `${owner}/${name}`));
    const body = routes[route]({ ...call, repo });
    return { status: call.method === "POST" ? 201 : 200, ...(Array.isArray(body) ? pageOf(body, call.url) : { body }) };
  } catch (error) {
    if (error instanceof Refusal) return { status: error.status, body: error.body };
    throw error;
  }
}

export function answer(call: Call): Answer {
  const { method, url, login } = call;
  if (!/^\/api\/(v3\/|graphql$)/.test(url.pathname)) return { status: 404, body: { message: "Not Found" } };
  if (!login) return { status: 401, body: { message: "Bad credentials" } };
  if (url.pathname === "/api/graphql") return { status: 200, ...runQuery(call.body, login, call.repositories) };

  const { route, params } = routeOf(method, url.pathname.replace("/api/v3", "")) ?? {};
  if (!route) return { status: 400, problems: ["The mock has no such route"] };
  const request = { ...call, params, query: Object.fromEntries(url.searchParams) };
  const wrong = descriptions().flatMap((each) => each.checkRequest(route, request));
  if (wrong.length > 0) return { status: 400, problems: wrong };

  const { status, body, headers } = handle(route, request);
  const problems = descriptions().flatMap((each) => each.checkReply(route, status, body));
  const etag = method === "GET" && status === 200 && createHash("sha1").update(JSON.stringify(body)).digest("hex");
  const whole = descriptions()[0].completed(route, status, body);
  return { status, body: whole, headers: { ...headers, ...(etag && { etag: `W/"${etag}"` }) }, problems };
}
