// For --store: the Postgres store, on a server that syncs its disk and lasts until the store is closed.
// Run "test-support/hindsight/setup.sh" first.

import { readFileSync } from "node:fs";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { openPostgresMemoryStore, type PostgresMemoryOptions } from "../src/postgres.js";

export default async function open(options: Omit<PostgresMemoryOptions, "url"> = {}) {
  const server = await startPostgres({ fsync: "on" });
  const url = await server.createDatabase();
  const store = await openPostgresMemoryStore({ url, ...options });
  const cpuByPid = new Map<number, number>();
  return {
    /** What the store's sessions have used on the server so far, as Linux counts it. */
    async serverCpuMs() {
      const select = "SELECT pid FROM pg_stat_activity WHERE application_name = 'espalier-memory'";
      for (const { pid } of await server.query(url, select)) {
        cpuByPid.set(pid, Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10) / 1e6);
      }
      return [...cpuByPid.values()].reduce((sum, ms) => sum + ms, 0);
    },
    retain: store.retain.bind(store),
    recall: store.recall.bind(store),
    close: () => store.close().then(server.stop),
    bytes: async () => Number((await server.query(url, "SELECT pg_database_size(current_database()) AS n"))[0].n),
  };
}
