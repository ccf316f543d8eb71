import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { databaseUser, freePort, launch } from "../servers.js";
import { pgBouncerPath } from "./service.js";

/** Starts a real PgBouncer on loopback, before the database at `url`. It offers that database once for each pool mode. */
export async function startPgBouncer(url: string, settings: Record<string, string | number> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "pgbouncer-"));
  const [behind, port] = [new URL(url), await freePort()];
  const databases = ["session", "transaction"].map(
    (mode) => `${mode} = host=127.0.0.1 port=${behind.port} dbname=${behind.pathname.slice(1)} pool_mode=${mode}`,
  );
  const all = { listen_addr: "127.0.0.1", listen_port: port, unix_socket_dir: "", ...settings };
  const login = { auth_type: "scram-sha-256", auth_file: "users" };
  const lines = Object.entries({ ...login, ...all }).map((pair) => pair.join(" = "));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, "users"), `"${behind.username}" "${behind.password}"\n`);
  writeFileSync(join(folder, "pgbouncer.ini"), ["[databases]", ...databases, "[pgbouncer]", ...lines, ""].join("\n"));
  const running = launch([pgBouncerPath, "pgbouncer.ini"], {
    stopSignal: "KILL",
    cwd: folder,
    env: {},
    ...databaseUser,
  });
  await running.until((log) => log.includes("process up"));
  return {
    urlOf: (mode: "session" | "transaction") => Object.assign(new URL(url), { port, pathname: mode }).href,
    async stop() {
      await running.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
