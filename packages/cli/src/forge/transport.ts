const TIMEOUT_MS = 60_000;
const MAX_REDIRECTS = 5;

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

async function proxied(env: NodeJS.ProcessEnv): Promise<Fetch> {
  const httpProxy = env.http_proxy ?? env.HTTP_PROXY ?? "";
  const httpsProxy = env.https_proxy ?? env.HTTPS_PROXY ?? "";
  if (!httpProxy && !httpsProxy) return fetch;
  const undici = await import("undici");
  // As for curl, a proxy that is given without a scheme speaks HTTP.
  const withScheme = (proxy: string) => (proxy && !proxy.includes("://") ? `http://${proxy}` : proxy);
  const dispatcher = new undici.EnvHttpProxyAgent({
    httpProxy: withScheme(httpProxy),
    httpsProxy: withScheme(httpsProxy),
    noProxy: env.no_proxy ?? env.NO_PROXY ?? "",
  });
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
