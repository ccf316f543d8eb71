import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { answerChallenge, protectiveHeaders, turnAway } from "./gate.js";
import { Refusal, type UiOptions } from "./options.js";
import { pageRoutes } from "./page-files.js";
import { deliveryRoutes } from "./routes/delivery.js";
import { experimentRoutes } from "./routes/experiments.js";
import { launchRoutes } from "./routes/launching.js";
import { listingRoutes } from "./routes/listing.js";
import { memoryRoutes } from "./routes/memory.js";
import { readingRoutes } from "./routes/reading.js";
import { steeringRoutes } from "./routes/steering.js";

export interface UiServer {
  /** The page's address. It holds the token, so whoever has it can start agents. */
  url: string;
  /** Ends every connection. Runs go on. */
  close(): Promise<void>;
}

const maxBodyBytes = 4 * 2 ** 20;
const explained = new Set(["EspalierError", "WorkspaceError", "MemoryError"]);

async function createApp(options: UiOptions, closing: AbortSignal): Promise<Hono> {
  return new Hono({ getPath: (request) => new URL(request.url).pathname.replace(/^\/[^/]*/, "") || "/no-slash" })
    .use(bodyLimit({ maxSize: maxBodyBytes, onError: (context) => context.json({ error: "That is over 4 MB." }, 413) }))
    .get("/no-slash", (context) => context.redirect(`${new URL(context.req.url).pathname}/`))
    .route("/api", launchRoutes(options))
    .route("/api/runs", listingRoutes(options))
    .route("/api/runs", deliveryRoutes(options))
    .route("/api/runs", readingRoutes(options, closing))
    .route("/api/runs", steeringRoutes(options, closing))
    .route("/api/experiments", experimentRoutes(options.journal))
    .route("/api/memory", memoryRoutes(options.memory))
    .route("/", await pageRoutes())
    .notFound((context) => context.json({ error: "There is nothing at this address." }, 404))
    .onError((error, context) => {
      const missing = "code" in error && error.code === "run_not_found";
      const status = error instanceof Refusal ? error.status : missing ? 404 : explained.has(error.name) ? 409 : 500;
      return context.json({ error: error.message }, status);
    });
}

/** Serves the page. Rejects as `listen` does when the port cannot be had. */
export async function startUi(options: UiOptions): Promise<UiServer> {
  const { token = randomBytes(24).toString("base64url") } = options;
  if (!/^[\w-]{32,}$/.test(token)) throw new TypeError('The token needs at least 32 letters, digits, "-" or "_".');
  const closing = new AbortController();
  const route = getRequestListener((await createApp(options, closing.signal)).fetch, { overrideGlobalObjects: false });

  // The gate stands before the router, so no route can be added that avoids it.
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(protectiveHeaders)) response.setHeader(name, value);
    const { method = "", url: target = "", headers, socket } = request;
    const caller = { method, target, host: headers.host, origin: headers.origin };
    const own = { port: socket.localPort ?? 0, token };
    const [answer, refusal] = [answerChallenge(caller, own), turnAway(caller, own)];
    if (answer) response.end(answer);
    else if (refusal) response.writeHead(refusal.status, { "Content-Type": "text/plain" }).end(refusal.message);
    else void route(request, response);
  });
  await once(server.listen(options.port ?? 0, options.host || "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`,
    async close() {
      closing.abort();
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
