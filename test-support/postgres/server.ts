import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { databaseUser, freePort, launch } from "../servers.js";
import { bin, service } from "./service.js";

/**
 * Starts a real Postgres on loopback, with a new password. `settings` are the server's own. Unless they say otherwise
 * it does not sync its disk, which only a benchmark or a power cut could tell. `access` has the lines of its pg_hba.conf.
 */
export async function startPostgres(settings: Record<string, string | number> = {}, { access = [] } = {}) {
  if (!service.present()) throw new Error(`Postgres is not installed. Run ${service.install}`);
  const folder = mkdtempSync(join(tmpdir(), "postgres-"));
  const [port, password] = [await freePort(), randomUUID()];
  const as = { cwd: folder, env: {}, ...databaseUser };
  if (databaseUser.uid) chownSync(folder, databaseUser.uid, databaseUser.gid);
  writeFileSync(join(folder, "password"), password);
  const init = "-D data -U espalier -A scram-sha-256 --pwfile password -E UTF8 --locale C.UTF-8 --no-sync";
  execFileSync(join(bin, "initdb"), init.split(" "), as);
  if (access.length > 0) writeFileSync(join(folder, "data/pg_hba.conf"), access.join("\n"));

  const all = { listen_addresses: "127.0.0.1", port, unix_socket_directories: "", fsync: "off", ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let running: ReturnType<typeof launch> | undefined;
  const start = async () => {
    running = launch([join(bin, "postgres"), "-D", "data", ...flags], { stopSignal: "INT", ...as });
    await running.until((log) => log.includes("ready to accept connections"));
  };
  await start();

  const urlOf = (database) => `postgres://espalier:${password}@127.0.0.1:${port}/${database}`;
  /** One statement, on a connection of its own. */
  const query = async (url, text, values = []) => {
    const client = new pg.Client({ connectionString: url });
    await client.connect();
    return (await client.query(text, values).finally(() => client.end())).rows;
  };
  let databases = 0;
  return {
    port,
    query,
    /** The address of a new, empty database. `options` are those of CREATE DATABASE. */
    async createDatabase(options = "") {
      const name = `test_${++databases}`;
      await query(urlOf("postgres"), `CREATE DATABASE ${name} ${options}`);
      return urlOf(name);
    },
    /** Drops every connection and stops. `start` brings it back, with its data and on the same port. */
    halt: () => running?.stop(),
    start,
    async stop() {
      await running?.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
