import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { RepositoryOptions, User } from "../forges.js";
import { freePort } from "../servers.js";
import { type Answer, answer } from "./api.js";
import { answerGit } from "./git.js";
import { Limits } from "./limits.js";
import { createRepository } from "./repository.js";
import { service } from "./service.js";
import type { RepositoryState } from "./state.js";

/** A reply in place of the right one. `drop` ends the connection after the request has had its effect. */
export type Fault = Answer | "drop";

/**
 * Starts a mock of GitHub Enterprise Server on loopback, with real git behind it. It is a `Host`, as `../forges.ts`
 * describes it. A request or reply that breaks GitHub's descriptions is answered with 400, and makes `stop` throw.
 */
export async function startGitHub() {
  if (!service.present()) throw new Error(`GitHub's API descriptions are not installed. Run ${service.install}`);
  const root = mkdtempSync(join(tmpdir(), "github-"));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const users: User[] = [];
  const states: RepositoryState[] = [];
  const limits = new Limits();
  const requests: { method: string; path: string; status: number; login: string | undefined }[] = [];
  const problems: string[] = [];
  const faults: Fault[] = [];

  const loginOf = ({ headers: { authorization = "" } }) => {
    const [scheme, value] = authorization.split(" ");
    const token = scheme === "Basic" ? atob(value).split(":")[1] : value;
    return users.find((user) => user.token === token)?.login;
  };

  async function serveGit(request, response, repo: RepositoryState) {
    const login = loginOf(request);
    const allowed = request.url.includes("git-receive-pack") ? ["admin", "write"] : ["admin", "write", "read"];
    if (allowed.includes(repo.permissionOf(login)))
      return answerGit(root, request, response, () => repo.followBranches());
    response.writeHead(login ? 403 : 401, { "WWW-Authenticate": 'Basic realm="GitHub"' }).end();
  }

  function answerTo(request, sent: string, login: string | undefined): Answer {
    const address = new URL(request.url, url);
    const limited = login && limits.refusal(address.pathname === "/api/graphql");
    if (limited) return limited;
    const repositories = states.filter((repo) => repo.permissionOf(login) !== "none");
    const logins = users.map((user) => user.login);
    const result = answer({
      method: request.method,
      url: address,
      body: sent ? JSON.parse(sent) : undefined,
      login,
      logins,
      repositories,
    });
    if (result.problems?.length) {
      problems.push(...result.problems.map((problem) => `${request.method} ${request.url}: ${problem}`));
      return { status: 400, body: { message: result.problems.join("\n") } };
    }
    const { etag } = result.headers ?? {};
    if (etag && etag === request.headers["if-none-match"]) return { status: 304, headers: { etag } };
    if (login) limits.used++;
    return result;
  }

  const server = createServer(async (request, response) => {
    const repo = states.find(({ name }) => request.url.startsWith(`/${name}.git/`));
    if (repo) return serveGit(request, response, repo);
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined) return;
    const [login, fault] = [loginOf(request), faults.shift()];
    const { status, headers, body } = typeof fault === "object" ? fault : answerTo(request, sent, login);
    requests.push({ method: request.method, path: request.url, status, login });
    if (fault === "drop") return response.destroy();
    const always = { "content-type": "application/json; charset=utf-8", "x-github-enterprise-version": "3.19.0" };
    // Node's own date can be a second old.
    response.writeHead(status, { ...always, date: new Date().toUTCString(), ...limits.headers(), ...headers });
    response.end(JSON.stringify(body));
  });
  server.keepAliveTimeout = 120_000;
  const start = async () => void (await once(server.listen(port, "127.0.0.1"), "listening"));
  const halt = async () => {
    const closed = new Promise((done) => server.close(done));
    server.closeAllConnections();
    await closed;
  };
  await start();

  /** A login that ends in `[bot]` is an app's. */
  const user = async (login: string) => {
    if (!users.some((each) => each.login === login)) users.push({ login, token: `ghs_${randomUUID()}` });
    return users.find((each) => each.login === login);
  };
  return {
    kind: "github" as const,
    url,
    user,
    repository: (options: RepositoryOptions = {}) => createRepository({ url, root, user, states }, options),
    /** Every request to the API, oldest first. Git's are left out. */
    requests,
    limits,
    /** The next requests to the API meet these, one each. */
    faults,
    /** The breaches of the descriptions so far. */
    problems,
    halt,
    start,
    restart: () => halt().then(start),
    async stop() {
      await halt();
      rmSync(root, { recursive: true, force: true, maxRetries: 3 });
      if (problems.length > 0) throw new Error(`GitHub's API descriptions were broken:\n${problems.join("\n")}`);
    },
  };
}
