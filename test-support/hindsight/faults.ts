import { once } from "node:events";
import { createServer, request } from "node:http";

/**
 * - `pass`: forwards to the target, or acts as `down` without one.
 * - `down`: cuts the connection at once.
 * - `slow`: never answers, and forwards nothing.
 * - `401`: refuses the key.
 * - `html`: answers 200 with a sign-in page.
 * - `drop-reply`: forwards everything, and cuts the connection in place of the reply to a write.
 */
export type FaultMode = "pass" | "down" | "slow" | "401" | "html" | "drop-reply";

export interface FaultProxy {
  url: string;
  /** Holds for the requests that arrive from now on. */
  setMode(mode: FaultMode): void;
  /** The method and path of each request so far. */
  requests: string[];
  close(): Promise<void>;
}

const isWrite = ({ method, url }) => method !== "GET" && !url.endsWith("/recall");

/** A loopback proxy for `target`, the URL of a test server. It starts in mode `pass`. */
export async function startFaultProxy(target?: string): Promise<FaultProxy> {
  let mode: FaultMode = "pass";
  const requests = [];
  const forward = (incoming, outgoing, { dropReply }) => {
    if (!target) return outgoing.destroy();
    const { method, headers, url: path } = incoming;
    const upstream = request(target, { method, headers, path, agent: false }, (reply) => {
      if (dropReply) reply.resume().on("end", () => outgoing.destroy());
      else reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    upstream.on("error", () => outgoing.destroy());
    outgoing.on("close", () => upstream.destroy());
    incoming.pipe(upstream);
  };
  const handlers = {
    pass: (incoming, outgoing) => forward(incoming, outgoing, { dropReply: false }),
    "drop-reply": (incoming, outgoing) => forward(incoming, outgoing, { dropReply: isWrite(incoming) }),
    down: (_, outgoing) => outgoing.destroy(),
    slow: (incoming) => incoming.resume(),
    401: (_, outgoing) =>
      outgoing.writeHead(401, { "content-type": "application/json" }).end('{"detail":"Invalid API key"}'),
    html: (_, outgoing) =>
      outgoing.writeHead(200, { "content-type": "text/html" }).end("<!doctype html><title>Sign in</title>"),
  };
  const server = createServer((incoming, outgoing) => {
    requests.push(`${incoming.method} ${incoming.url}`);
    handlers[mode](incoming, outgoing);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    setMode(next) {
      if (!Object.hasOwn(handlers, next)) throw new Error(`Unknown fault mode: ${next}`);
      mode = next;
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
