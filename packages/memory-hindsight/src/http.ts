import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { failureOf, isAbsence, quoted, type Reply, unavailable } from "./failures.js";
import type { Settings } from "./options.js";
import type { Page } from "./replies.js";

/** One call of the store. Its requests all end when `signal` aborts, and it then rejects with the signal's reason. */
export interface Call {
  settings: Settings;
  signal: AbortSignal;
}

export interface Request {
  /** Default: `GET`. */
  method?: "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, string>;
  body?: unknown;
}

type Expecting<Value> = Request & { schema: z.ZodType<Value> };

/** How many requests of one call may be in flight. */
export const concurrency = 8;
const maxAttempts = 3;
const pageSize = 100;
const maxPasses = 4;
const maxReplyBytes = 64 * 2 ** 20;

export async function pause({ signal }: Call, ms: number): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined for a body that is no JSON, or is too long to be a reply of the server's. */
async function jsonOf({ body }: Response): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > maxReplyBytes) return undefined;
    chunks.push(chunk);
  }
  return parseJson(new TextDecoder().decode(Buffer.concat(chunks)));
}

function reasonOf(error: unknown): string {
  const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
  return cause?.message || cause?.code || message;
}

async function sendOnce(call: Call, { method, path, query, body }: Request): Promise<Reply & { retryAfterMs: number }> {
  const { url, apiKey, timeoutMs } = call.settings;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  try {
    const response = await fetch(url + path + (query ? `?${new URLSearchParams(query)}` : ""), {
      method,
      headers: {
        accept: "application/json",
        ...(body !== undefined && { "content-type": "application/json" }),
        ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      },
      body: JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.any([call.signal, timeout.signal]),
    });
    const retryAfterMs = Number.parseFloat(response.headers.get("retry-after") ?? "") * 1000;
    return { status: response.status, json: await jsonOf(response), retryAfterMs };
  } catch (error) {
    call.signal.throwIfAborted();
    const what = timeout.signal.aborted
      ? `did not answer within ${timeoutMs} ms. Check the server's load, or raise HINDSIGHT_TIMEOUT_MS (the option timeoutMs).`
      : `could not be reached (${quoted(reasonOf(error), call.settings)}). Start the server, or correct HINDSIGHT_URL.`;
    throw unavailable(call.settings, what);
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves to any reply, whatever its status. A busy server is asked again if it names a wait no longer than the timeout. */
export async function send(call: Call, request: Request): Promise<Reply> {
  for (let attempt = 1; ; attempt++) {
    const { retryAfterMs, ...reply } = await sendOnce(call, request);
    const isBusy = reply.status === 429 || reply.status === 503;
    if (!(isBusy && attempt < maxAttempts && retryAfterMs <= call.settings.timeoutMs)) return reply;
    await pause(call, retryAfterMs);
  }
}

/** The value in a successful reply of the right shape. Any other reply throws. */
export function valueIn<Value>(call: Call, reply: Reply, schema: z.ZodType<Value>): Value {
  const parsed = reply.status < 300 ? schema.safeParse(reply.json) : undefined;
  if (!parsed?.success) throw failureOf(reply, call.settings);
  return parsed.data;
}

export async function ask<Value>(call: Call, request: Expecting<Value>): Promise<Value> {
  return valueIn(call, await send(call, request), request.schema);
}

/** Undefined when the server has no such bank or item. */
export async function find<Value>(call: Call, request: Expecting<Value>): Promise<Value | undefined> {
  const reply = await send(call, request);
  return isAbsence(reply) ? undefined : valueIn(call, reply, request.schema);
}

/**
 * Every item of a listing. A write between two pages shifts the rest, which shows as a repeated item or a changed
 * total; the listing is then read again, a few times at most, and the readings are joined.
 */
export async function findAll<Item>(
  call: Call,
  { keyOf, ...request }: Expecting<Page<Item>> & { keyOf(item: Item): string },
): Promise<Item[]> {
  let found = new Map<string, Item>();
  for (let pass = 0, shifted = true; shifted && pass < maxPasses; pass++) {
    const seen = new Map<string, Item>();
    const totals = new Set<unknown>();
    let offset = 0;
    for (let more = true; more; ) {
      const query = { ...request.query, limit: String(pageSize), offset: String(offset) };
      const { items, total } = (await find(call, { ...request, query })) ?? { items: [] };
      const before = seen.size;
      for (const item of items) seen.set(keyOf(item), item);
      totals.add(total);
      offset += items.length;
      // A release that does not page sends everything each time.
      more = total == null ? items.length === pageSize && seen.size > before : items.length > 0 && offset < total;
    }
    shifted = totals.size > 1 || seen.size < offset;
    found = new Map([...found, ...seen]);
  }
  return [...found.values()];
}
