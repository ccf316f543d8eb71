import { setTimeout as sleep } from "node:timers/promises";
import { request } from "@octokit/request";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { type Address, apiOf } from "./address.js";
import {
  dateOf,
  type Reply,
  rateLimitMs,
  refusal,
  type Target,
  unreachable,
  unreadable,
  withGraphqlStatus,
} from "./failures.js";
import { type Forge, ForgeError, type Wait } from "./forge.js";
import type { Token } from "./token.js";
import type { Fetch } from "./transport.js";

const RETRY_MS = [250, 1000, 3000];
const CACHE_CHARACTERS = 16_000_000;
const PAGE_SIZES = { github: { name: "per_page", size: 100 }, gitea: { name: "limit", size: 50 } };

export interface ClientOptions {
  kind: Forge["kind"];
  address: Address;
  token: Token;
  fetch: Fetch;
  signal?: AbortSignal;
  onWait?: (wait: Wait) => void;
}

export interface Call<T> {
  /** Completes "Could not ...". */
  action: string;
  /** Such as `GET /repos/{owner}/{repo}/issues/{number}`. The owner and the repository are filled in. */
  route: string;
  /** What the route does not take goes into the query or the body. */
  params?: Record<string, unknown>;
  /** The fields that we read. */
  reply: z.ZodType<T>;
  /** A second copy would do harm, so it is sent again only after a rate limit refused it. */
  once?: boolean;
}

/** Something that was read, with a time of the host's that is no later than the reading. */
export type Dated<T> = T & { readAt: number };

/**
 * Requests to one repository, through Octokit. Its plugins are not used: their waits cannot be aborted, they repeat
 * writes, and they send the token to whichever address a `Link` header names.
 */
export class Client {
  readonly address: Address;
  readonly #options: ClientOptions;
  readonly #target: Target;
  readonly #names: Record<string, unknown>;
  readonly #request: typeof request;
  readonly #cache = new LRUCache<string, Reply>({
    max: 1000,
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ data }) => JSON.stringify(data).length,
  });

  constructor(options: ClientOptions) {
    const { kind, address, token, fetch } = options;
    const [owner, repo] = address.repository.split("/");
    this.address = address;
    this.#options = options;
    this.#target = { host: new URL(address.url).host, repository: address.repository, token };
    this.#names = { owner, repo };
    this.#request = request.defaults({
      baseUrl: apiOf(kind, address.url).rest,
      headers: { authorization: `Bearer ${token.value}`, "user-agent": "espalier" },
      request: { fetch },
    });
  }

  async send<T>(call: Call<T>): Promise<T> {
    return (await this.#persist(call)).value;
  }

  /** All pages. They are asked for by number, and a full one is never taken for the last: its ETag omits its links. */
  async list<T extends object>(call: Call<T>): Promise<Dated<T>[]> {
    const { name, size } = PAGE_SIZES[this.#options.kind];
    const all: Dated<T>[] = [];
    for (let page = 1; ; page++) {
      const params = { ...call.params, [name]: size, page };
      const { value, headers, readAt } = await this.#persist({ ...call, params, reply: z.array(call.reply) });
      all.push(...value.map((item) => ({ ...item, readAt })));
      const more = /rel="next"/.test(`${headers.link}`) || all.length < Number(headers["x-total-count"]);
      if (value.length === 0 || (value.length < size && !more)) return all;
    }
  }

  async graphql<T>({ action, query, params, reply }: Omit<Call<T>, "route"> & { query: string }): Promise<T> {
    const route = `POST ${apiOf("github", this.address.url).graphql}`;
    return (await this.send({ action, route, params: { query, variables: params }, reply: z.object({ data: reply }) }))
      .data as T;
  }

  async #persist<T>(call: Call<T>): Promise<Dated<Reply & { value: T }>> {
    const { host } = this.#target;
    for (let failures = 0, limits = 0; ; ) {
      const started = performance.now();
      const reply = await this.#exchange(call);
      const limit = reply instanceof ForgeError ? undefined : rateLimitMs(reply, limits);
      if (limit !== undefined) {
        limits++;
        const message = `A rate limit of ${host} was reached. Waiting ${Math.ceil(limit / 1000)} s.`;
        await this.#wait({ reason: "rate-limit", ms: limit, message });
        continue;
      }
      const result = reply instanceof ForgeError ? reply : this.#read(call, reply);
      if (!(result instanceof ForgeError)) return { ...result, readAt: dateOf(result) - (performance.now() - started) };
      const ms = RETRY_MS[failures++];
      if (!result.transient || call.once || ms === undefined) throw result;
      await this.#wait({ reason: "unavailable", ms, message: `${host} is unavailable. Trying again.` });
    }
  }

  #read<T>({ action, reply: shape }: Call<T>, reply: Reply): (Reply & { value: T }) | ForgeError {
    if (reply.status >= 300) return refusal(action, reply, this.#target);
    const parsed = shape.safeParse(reply.data);
    return parsed.success ? { ...reply, value: parsed.data } : unreadable(action, parsed.error, this.#target);
  }

  /** One request. A read that was made before is conditional, which GitHub does not count. */
  async #exchange({ action, route, params }: Call<unknown>): Promise<Reply | ForgeError> {
    const all = { ...(route.includes("{repo}") && this.#names), ...params };
    const key = route.startsWith("GET ") ? JSON.stringify([route, params]) : undefined;
    const known = key === undefined ? undefined : this.#cache.get(key);
    const headers = { "if-none-match": known?.headers.etag };
    const reply: Reply | Error = await this.#request(route, { ...all, headers }).catch(
      (error) => error.response ?? error,
    );
    this.#options.signal?.throwIfAborted();
    if (reply instanceof Error) return unreachable(action, reply, this.#target);
    if (known && reply.status === 304) return { ...known, headers: { ...known.headers, date: reply.headers.date } };
    if (key && reply.status === 200 && reply.headers.etag) this.#cache.set(key, reply);
    return route.endsWith("/graphql") ? withGraphqlStatus(reply) : reply;
  }

  async #wait(wait: Wait): Promise<void> {
    const { onWait, signal } = this.#options;
    onWait?.(wait);
    await sleep(wait.ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
