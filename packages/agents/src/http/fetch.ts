import type { Dispatcher, RequestInit as ProxiedInit } from "undici";
import { setupError } from "../failures.js";
import { firstString } from "../json.js";
import { AnswerTooLarge, withCauses } from "./failures.js";

/** An event takes about 300 bytes, and a server may send one for each token. */
const MAX_ANSWER_BYTES = 128 * 2 ** 20;
const MAX_ERROR_BYTES = 2 ** 20;

const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

/** By the proxy's address, so that its connections are reused. */
const dispatchers = new Map<string, Dispatcher>();

/** Node's own `fetch` knows no proxy. A server on this machine is always reached directly. */
async function proxiedFetch(input: Parameters<typeof fetch>[0], init?: RequestInit): Promise<Response> {
  const url = new URL(String(input));
  const variable = `${url.protocol.slice(0, -1)}_proxy`;
  const given = process.env[variable] || process.env[variable.toUpperCase()];
  if (!given || LOOPBACK.test(url.hostname)) return fetch(input, init);
  const proxy = given.includes("://") ? given : `http://${given}`;
  if (!URL.canParse(proxy) || !/^https?:/i.test(proxy)) {
    throw setupError(`${variable.toUpperCase()} is not the address of an HTTP proxy. Correct it, or unset it.`);
  }
  const undici = await import("undici");
  // It reads NO_PROXY itself. Many proxies tunnel only to port 443, so plain requests are passed as they are.
  const options = { httpProxy: proxy, httpsProxy: proxy, proxyTunnel: false };
  const dispatcher = dispatchers.get(proxy) ?? new undici.EnvHttpProxyAgent(options);
  dispatchers.set(proxy, dispatcher);
  const sent = undici.fetch(url, { ...(init as ProxiedInit), dispatcher }) as Promise<unknown> as Promise<Response>;
  return sent.catch((error: unknown) => {
    const said = withCauses(error).map(({ message }) => firstString(message));
    const [, status] = /Proxy response \((4\d\d)\)/.exec(said.join()) ?? [];
    const refusal = `the proxy in ${variable.toUpperCase()} refused the way to ${url.host} (HTTP ${status}).`;
    throw status ? setupError(`${refusal} Check its login, or put that host in NO_PROXY.`) : error;
  });
}

/** A `fetch` whose answers fail past a limit, and whose error pages are cut. The SDK would hold gigabytes of either. */
export const boundedFetch: typeof fetch = async (input, init) => {
  const response = await proxiedFetch(input, init);
  let room = response.ok ? MAX_ANSWER_BYTES : MAX_ERROR_BYTES;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      room -= chunk.length;
      if (room >= 0) controller.enqueue(chunk);
      else if (response.ok) controller.error(new AnswerTooLarge());
      else controller.terminate();
    },
  });
  return response.body ? new Response(response.body.pipeThrough(bounded), response) : response;
};
