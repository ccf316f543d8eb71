// A run's owner holds a session lock. A pool that lends a server's connection for one transaction at a time would leave
// that lock with whoever comes next, so that two processes could own one run, or none could.

import type pg from "pg";

export const poolingFix =
  "The address leads to a pool in transaction mode, and a run needs a connection of its own. " +
  "Connect to Postgres directly, or through a pool in session mode.";

/** A busy pool may happen to answer one round as a session would. */
const rounds = 4;

async function serverProcessOf(client: Pick<pg.Pool, "query">): Promise<number> {
  return (await client.query("SELECT pg_backend_pid() AS pid")).rows[0].pid;
}

/** Whether `client` keeps one server process to itself, while `other` is used in between. */
export async function hasOwnSession(client: pg.Client, other: pg.Pool): Promise<boolean> {
  const own = await serverProcessOf(client);
  // Postgres tells a new client its process, and a pool makes up a number.
  if (own === Object(client).processID) return true;
  for (let round = 0; round < rounds; round++) {
    if ((await serverProcessOf(other)) === own || (await serverProcessOf(client)) !== own) return false;
  }
  return true;
}
