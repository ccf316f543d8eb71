import { onTestFinished } from "vitest";
import { scratch } from "./project.js";
import { freePort, launch } from "./servers.js";

/** A Redis server that keeps nothing and ends with the test. It resolves to the port. */
export async function startRedis({ address = "127.0.0.1", more = [] } = {}) {
  const port = await freePort();
  const command = ["redis-server", "--port", String(port), "--bind", address, "--save", "", ...more];
  const server = launch(command, { cwd: scratch(), stopSignal: "TERM" });
  onTestFinished(() => server.stop());
  await server.until((log) => /ready to accept connections/i.test(log));
  return port;
}
