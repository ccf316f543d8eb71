import { ForgeError } from "./forge.js";

const TIMEOUT_MS = 60_000;
const MAX_REDIRECTS = 5;

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** The proxy in a variable, or "". As for curl, one without a scheme speaks HTTP. It may hold a password. */
function proxyIn(env: NodeJS.ProcessEnv, name: string): string {
  const given = env[name.toLowerCase()] ?? env[name] ?? "";
  const proxy = given && !given.includes("://") ? `http://${given}` : given;
  if (!proxy || URL.canParse(proxy)) return proxy;
  throw new ForgeError(`${name} is not an address. Set it to one such as http://proxy.example.com:3128, or unset it.`);
}

async function proxied(env: NodeJS.ProcessEnv): Promise<Fetch> {
  const [httpProxy, httpsProxy] = [proxyIn(env, "HTTP_PROXY"), proxyIn(env, "HTTPS_PROXY")];
  if (!httpProxy && !httpsProxy) return fetch;
  const undici = await import("undici");
  const noProxy = env.no_proxy ?? env.NO_PROXY ?? "";
  const dispatcher = new undici.EnvHttpProxyAgent({ httpProxy, httpsProxy, noProxy });
  return (url, init) => undici.fetch(url, { ...(init as object), dispatcher }) as unknown as Promise<Response>;
}

/**
 * A `fetch` that honours the proxy variables, gives up after a minute, and reads the whole reply. It follows a redirect
 * only within the origin, and with the same method, where a plain `fetch` would turn a write into a read.
 */
export async function openTransport(env: NodeJS.ProcessEnv, signal?: AbortSignal): Promise<Fetch> {
  const send = await proxied(env);

  const follow = async (url: string, init: RequestInit, left: number): Promise<Response> => {
    const response = await send(url, { ...init, redirect: "manual" });
    const body = await response.arrayBuffer();
    const location = [301, 302, 307, 308].includes(response.status) && response.headers.get("location");
    const next = location ? new URL(location, url) : undefined;
    if (left > 0 && next?.origin === new URL(url).origin) return follow(next.href, init, left - 1);
    return new Response(body.byteLength ? body : null, { status: response.status, headers: response.headers });
  };

  // `AbortSignal.any` would leave a trace of each request on the long-lived signal.
  return async (url, init) => {
    signal?.throwIfAborted();
    const request = new AbortController();
    const abort = () => request.abort(signal?.reason);
    const timer = setTimeout(() => request.abort(new Error("it gave no answer within a minute")), TIMEOUT_MS);
    signal?.addEventListener("abort", abort);
    try {
      return await follow(url, { ...init, signal: request.signal }, MAX_REDIRECTS);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  };
}
