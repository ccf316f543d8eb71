import { once } from "node:events";
import { connect, createServer } from "node:net";
import pg from "pg";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { startPostgres } from "../../../../test-support/postgres/server.js";
import { openPostgresMemoryStore } from "../../src/postgres.js";

/** A server for the enclosing suite. */
export function usePostgres() {
  const server = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(server, await startPostgres()));
  afterAll(() => server.stop?.());
  return server;
}

/** Closed when the test ends. */
export async function openPostgres(url, options = {}) {
  const store = await openPostgresMemoryStore({ url, ...options });
  onTestFinished(() => store.close());
  return store;
}

/** Holds every write up until the returned function is called. */
export async function blockWrites(url) {
  const client = new pg.Client({ connectionString: url }).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query("BEGIN; LOCK TABLE espalier_memory.memories IN EXCLUSIVE MODE");
  return () => client.query("COMMIT");
}

/** A way to the server that can go quiet, as a network or a suspended process does. */
export async function relayTo(url) {
  const [address, sockets] = [new URL(url), []];
  const port = Number(address.port);
  let allowance = Number.POSITIVE_INFINITY;
  const relay = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    far.pipe(near);
    near.on("data", (bytes) => {
      far.write(bytes.subarray(0, Math.max(0, allowance)));
      allowance -= bytes.length;
    });
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    relay.close();
  });
  address.port = String(relay.address().port);
  return {
    url: address.href,
    /** The server gets this many more bytes. */
    stallAfter(bytes) {
      allowance = bytes;
    },
  };
}
