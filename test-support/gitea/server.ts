import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import type { RepositoryOptions, User } from "../forges.js";
import { databaseUser, freePort, launch } from "../servers.js";
import { createRepository } from "./repository.js";
import { bin, service } from "./service.js";

/** It reaches nothing outside: no update check, avatars, mail, mirrors or scheduled jobs. */
const configOf = (port: number) => `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
GRACEFUL_HAMMER_TIME = 0s
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = warn
`;

/** Starts a real Gitea on loopback. It is a `Host`, as `../forges.ts` describes it. */
export async function startGitea() {
  if (!service.present()) throw new Error(`Gitea is not installed. Run ${service.install}`);
  const folder = mkdtempSync(join(tmpdir(), "gitea-"));
  const [port, password] = [await freePort(), randomUUID()];
  const url = `http://127.0.0.1:${port}`;
  const config = join(folder, "app.ini");
  writeFileSync(config, configOf(port));
  // Like Postgres, Gitea refuses to run as root.
  if (databaseUser.uid) for (const path of [folder, config]) chownSync(path, databaseUser.uid, databaseUser.gid);
  const env = { PATH: [bin, "/usr/bin", "/bin"].join(delimiter), HOME: folder, GITEA_WORK_DIR: folder, USER: "gitea" };
  const as = { cwd: folder, env, ...databaseUser };
  const [gitea, ...flags] = [join(bin, "gitea"), "--config", config];
  const run = (line: string) => promisify(execFile)(gitea, [...flags, ...line.split(" ")], as);
  await run("migrate");
  await run(`admin user create --admin --username root --password ${password} --email root@example.invalid`);

  let running: ReturnType<typeof launch> | undefined;
  const isUp = async () => (await fetch(`${url}/api/healthz`).catch(() => undefined))?.ok;
  const start = async () => {
    running = launch([gitea, ...flags, "web"], { stopSignal: "KILL", ...as });
    await running.until(isUp);
  };
  const halt = async () => running?.stop();
  await start();

  /** One call of the API, such as `api(user, "GET /user")`. It throws unless the call succeeds. */
  const api = async (by: User, route: string, body?: object) => {
    const [method, path] = route.split(" ");
    const authorization = `Basic ${btoa(`${by.login}:${by.token}`)}`;
    const headers = { authorization, "content-type": "application/json", connection: "close" };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok)
      throw Object.assign(new Error(`${route}: ${response.status} ${text}`), { status: response.status });
    return text ? JSON.parse(text) : undefined;
  };

  const createUser = async (login: string) => {
    const account = { username: login, email: `${login}@example.invalid`, password, must_change_password: false };
    await api({ login: "root", token: password }, "POST /admin/users", account);
    // The bot has only the scopes that the docs ask for.
    const scopes = login === "bot" ? ["write:repository", "write:issue", "read:user", "read:organization"] : ["all"];
    const { sha1 } = await api({ login, token: password }, `POST /users/${login}/tokens`, { name: "test", scopes });
    return { login, token: sha1 };
  };
  const users = new Map<string, Promise<User>>();
  const user = (login: string) => users.get(login) ?? users.set(login, createUser(login)).get(login);

  let repositories = 0;
  return {
    kind: "gitea" as const,
    url,
    api,
    user,
    repository: (options: RepositoryOptions = {}) =>
      createRepository({ url, api, user }, `project-${++repositories}`, options),
    halt,
    start,
    restart: () => halt().then(start),
    async stop() {
      await halt();
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
