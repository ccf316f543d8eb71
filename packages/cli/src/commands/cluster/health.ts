import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { metrics } from "@opentelemetry/api";
import { PrometheusExporter } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { CommandError } from "../../command-error.js";

/** Serves a worker's probes and metrics. They hold no run's id or text. Call it before the worker starts. */
export async function serveHealth(options: {
  host: string;
  port: number;
  isReady(): Promise<boolean>;
}): Promise<Server> {
  const { host, port, isReady } = options;
  const exporter = new PrometheusExporter({ preventServerStart: true });
  // If the user has set up a provider, as with NODE_OPTIONS, that one stays and gets the metrics.
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [exporter] }));
  const server = createServer(async (request, response) => {
    const [path] = (request.url ?? "").split("?");
    if (path === "/metrics") return exporter.getMetricsRequestHandler(request, response);
    const status = path === "/healthz" ? 200 : path !== "/readyz" ? 404 : (await isReady()) ? 200 : 503;
    response.writeHead(status, { "content-type": "text/plain" }).end(`${response.statusMessage}\n`);
  });
  try {
    await once(server.listen(port, host), "listening");
    return server;
  } catch (error) {
    throw new CommandError(
      `Cannot serve on ${host}:${port}: ${(error as Error).message}. Choose another --host or --port.`,
    );
  }
}
