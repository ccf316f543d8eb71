// For --store: the Postgres store, on a server that syncs its disk and lasts until the store is closed.
// Run "test-support/hindsight/setup.sh" first.

import { startPostgres } from "../../../test-support/postgres/server.js";
import { openPostgresMemoryStore, type PostgresMemoryOptions } from "../src/postgres.js";

export default async function open(options: Omit<PostgresMemoryOptions, "url"> = {}) {
  const server = await startPostgres({ fsync: "on" });
  const url = await server.createDatabase();
  const store = await openPostgresMemoryStore({ url, ...options });
  return {
    retain: store.retain.bind(store),
    recall: store.recall.bind(store),
    close: () => store.close().then(server.stop),
    bytes: async () => Number((await server.query(url, "SELECT pg_database_size(current_database()) AS n"))[0].n),
  };
}
