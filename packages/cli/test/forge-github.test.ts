import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { cleanPath } from "../../../test-support/clean-path.js";
import { nextSecond } from "../../../test-support/forges.js";
import { HOURLY_LIMIT } from "../../../test-support/github/limits.js";
import { startGitHub } from "../../../test-support/github/server.js";
import { describeWith } from "../../../test-support/services.js";
import type { Forge, Wait } from "../src/forge/forge.js";
import { conformance, failureOf, open } from "./forge-conformance.js";

/** Another server on loopback, which answers 404 and notes each request's token. */
async function bystander() {
  const tokens: (string | undefined)[] = [];
  const server = createServer((request, response) => {
    tokens.push(request.headers.authorization);
    response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, tokens, url: `http://127.0.0.1:${server.address().port}` };
}

describeWith("github")("the mock of GitHub", () => {
  let github: Awaited<ReturnType<typeof startGitHub>>;
  beforeAll(async () => {
    github = await startGitHub();
  });
  afterAll(() => github?.stop());

  conformance(() => github);

  let repo: Awaited<ReturnType<typeof github.repository>>;
  let forge: Forge;
  const waits: Wait[] = [];
  beforeAll(async () => {
    repo = await github.repository({ private: true, labels: [...Array(120).keys(), "espalier"].map(String) });
    forge = await open(repo, { onWait: (wait) => waits.push(wait) });
  });
  const file = async (body = "Body") => {
    const number = await repo.file(repo.stranger, { title: "Title", body });
    await repo.label(repo.writer, number);
    return number;
  };
  const statusesDuring = async (work: () => Promise<unknown>) => {
    const from = github.requests.length;
    await work();
    return github.requests.slice(from).map(({ status }) => status);
  };

  it("refuses what the published descriptions do not allow, and what is too long", async () => {
    const number = await file();
    const send = async (method, path, body?) => {
      const headers = { authorization: `Bearer ${repo.bot.token}` };
      return (await fetch(`${github.url}/api/${path}`, { method, headers, body: JSON.stringify(body) })).status;
    };
    const issues = `v3/repos/${repo.name}/issues`;
    expect(await send("POST", `${issues}/${number}/comments`, { body: "x".repeat(65_537) })).toBe(422);
    await send("GET", `${issues}?limit=50`);
    await send("GET", `${issues}?state=merged`);
    await send("POST", `${issues}/${number}/comments`, { body: "Hello", draft: true });
    await send("POST", "graphql", { query: "{ viewer { nickname } }" });
    repo.state.thread(number).title = 7;
    await send("GET", `${issues}/${number}`);
    repo.state.thread(number).title = "Title";
    const problems = github.problems.splice(0).filter((problem) => !problem.includes("ghes-"));
    expect(problems).toEqual(
      ["unknown parameter limit", "allowed values", "additional properties", "nickname", "must be string"].map(
        (words) => expect.stringContaining(words),
      ),
    );
  });

  describe("paging", () => {
    it("reads every page, and sees an item that starts a new page behind an unchanged one", async () => {
      await forge.requireLabel("espalier");
      const number = await file();
      for (let count = 0; count < 200; count++) await repo.comment(repo.stranger, number, `${count}`);
      expect(await forge.comments(number)).toHaveLength(200);
      await repo.comment(repo.writer, number, "Last");
      expect(await statusesDuring(async () => expect((await forge.comments(number))[200].body).toBe("Last"))).toEqual([
        304, 304, 200,
      ]);
    });

    it("finds a labelling behind many renames, and distrusts a history that many edits have thinned", async () => {
      const [renamed, thinned, deleted] = [
        await file(),
        await repo.file(repo.stranger, { title: "Title", body: "Evil" }),
        await file(),
      ];
      await repo.edit(repo.stranger, thinned, { body: "Harmless" });
      await nextSecond();
      await repo.label(repo.writer, thinned);
      await nextSecond();
      for (let count = 0; count < 110; count++) {
        await repo.edit(repo.stranger, renamed, { title: `Evil ${count}` });
        await repo.edit(repo.stranger, thinned, { body: `Evil ${count}` });
      }
      await repo.edit(repo.stranger, deleted, { body: "Evil" });
      Object.assign(repo.state.thread(deleted).revisions[0], { diff: "deleted", deletedAt: new Date().toISOString() });
      const labelling = await forge.labelled(renamed, "espalier");
      expect([labelling.by, labelling.text?.title ?? "Title"]).toEqual(["writer", "Title"]);
      for (const number of [thinned, deleted]) expect((await forge.labelled(number, "espalier")).text).toBeUndefined();
    });

    it("spends nothing of the hourly limit on an idle hour", async () => {
      for (let count = 0; count < 120; count++) await file();
      await repo.commit(repo.bot, { branch: "espalier/idle", files: { "new.txt": "New\n" } });
      await repo.openPull(repo.bot, { branch: "espalier/idle" });
      const { used } = github.limits;
      const statuses = await statusesDuring(async () => {
        for (let minute = 0; minute < 60; minute++) {
          expect((await forge.labelledIssues("espalier")).length).toBeGreaterThanOrEqual(120);
          expect(await forge.openPulls()).toHaveLength(1);
        }
      });
      expect(statuses).toEqual([200, 200, 200, ...Array(177).fill(304)]);
      expect(github.limits.used - used).toBeLessThan(HOURLY_LIMIT * 0.02);
    });
  });

  describe("limits and faults", () => {
    it("waits out both kinds of rate limit, on REST and GraphQL, and writes once", async () => {
      const number = await file();
      waits.length = 0;
      github.limits.throttle({ retryAfter: 1, status: 429 });
      expect(await statusesDuring(() => forge.comment(number, "Once"))).toEqual([429, 201]);
      github.limits.exhaust(1);
      expect((await forge.labelled(number, "espalier")).by).toBe("writer");
      expect(waits).toMatchObject(Array(2).fill({ reason: "rate-limit", ms: 1000 }));
      expect(await repo.comments(number)).toHaveLength(1);
    });

    it("says how long a limit lasts, and stops waiting when it is aborted", async () => {
      const waitAfter = async (arrange: () => void) => {
        const stop = new AbortController();
        const waiting = await open(repo, {
          signal: stop.signal,
          onWait: (wait) => setImmediate(() => stop.abort(wait)),
        });
        arrange();
        return (await failureOf(waiting.defaultBranch())) as unknown as Wait;
      };
      expect((await waitAfter(() => github.limits.throttle())).ms).toBe(60_000);
      const hourly = await waitAfter(() => github.limits.exhaust(1800));
      github.limits.exhaust(0);
      expect(hourly.message).toMatch(/^A rate limit of 127\.0\.0\.1:\d+ was reached\. Waiting (1799|1800) s\.$/);
    });

    it("repeats a read and a new pull request, and never a comment that may have arrived", async () => {
      const number = await file();
      github.faults.push({ status: 502 });
      expect(await statusesDuring(() => forge.issue(number))).toEqual([502, 200]);
      github.faults.push("drop");
      expect(await failureOf(forge.comment(number, "Once"))).toMatchObject({ transient: true, exitCode: 1 });
      expect(await repo.comments(number)).toHaveLength(1);

      const branch = "espalier/dropped";
      await repo.commit(repo.bot, { branch, files: { "new.txt": "New\n" } });
      github.faults.push("drop");
      const pull = await forge.createPull({ branch, base: "main", title: "Title", body: "", draft: false });
      expect((await repo.pulls()).filter((each) => each.branch === branch)).toMatchObject([{ number: pull.number }]);
    });

    it("names the permission that is missing, and keeps an echoed token and control characters out of it", async () => {
      const headers = { "x-accepted-github-permissions": "statuses=write" };
      github.faults.push({ status: 403, headers, body: { message: `No \u001b[2J${repo.bot.token}` } });
      const { message, transient } = await failureOf(
        forge.setStatus("a".repeat(40), { state: "success", description: "" }),
      );
      expect(transient).toBe(false);
      expect(message).toMatch(
        /answered 403 \(No \[token\]\)\. Give the token from GH_ENTERPRISE_TOKEN .* needs statuses=write\.$/,
      );
      await expect(forge.labelled(9999, "espalier")).rejects.toThrow("404 (Could not resolve to an Issue");
    });

    it("follows neither a redirect nor a link to another host", async () => {
      const other = await bystander();
      github.faults.push({ status: 307, headers: { location: `${other.url}/x` } });
      await expect(forge.defaultBranch()).rejects.toThrow("Put the host's present address in the git remote");
      github.faults.push({ status: 200, headers: { link: `<${other.url}/x>; rel="next"` }, body: [{ name: "first" }] });
      await forge.requireLabel("espalier");
      expect(other.tokens).toEqual([]);
    });
  });

  describe("opening", () => {
    it("sends no token before it knows the host, and none to a host that is neither kind", async () => {
      const from = github.requests.length;
      await open(repo);
      expect(github.requests.slice(from).map(({ login }) => login)).toEqual([undefined, undefined]);
      const other = await bystander();
      const stranger = { ...repo, remoteUrl: `${other.url}/a/b.git` };
      await expect(open(stranger)).rejects.toThrow("does not answer as GitHub or Gitea does");
      expect(other.tokens).toEqual([undefined, undefined]);
    });

    it("takes the login of `gh`, which it shows no token of github.com", async () => {
      const PATH = cleanPath();
      const env = { PATH, GH_TOKEN: "for-github.com", GITHUB_TOKEN: "for-github.com" };
      const host = new URL(github.url).host;
      await expect(open(repo, { env })).rejects.toThrow(
        `Run \`gh auth login --hostname ${host}\`, or set GH_ENTERPRISE_TOKEN`,
      );
      const script = `[ "$*" = "auth token --hostname ${host}" ] && echo "$GH_TOKEN$GITHUB_TOKEN"${repo.writer.token}`;
      writeFileSync(join(PATH, "gh"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
      expect(await (await open(repo, { env })).self()).toBe("writer");
      const broken = await failureOf(open(repo, { env: { GH_ENTERPRISE_TOKEN: "two\nlines" } }));
      expect(broken.message).toMatch(/^The token from GH_ENTERPRISE_TOKEN holds a space(?!.*lines)/s);
    });

    it("works with a workflow's token, and tells an app from a user of the same name", async () => {
      const app = await github.user("writer[bot]");
      repo.state.access[app.login] = "read";
      const env = { GITHUB_ACTIONS: "true", GITHUB_SERVER_URL: github.url, GITHUB_TOKEN: app.token };
      const inWorkflow = await open(repo, { env });
      const number = await repo.file(repo.stranger, { title: "Title" });
      await repo.label(app, number);
      await inWorkflow.comment(number, "Hello");
      const logins = [
        await inWorkflow.self(),
        (await forge.comments(number))[0].author,
        (await forge.labelled(number, "espalier")).by,
      ];
      expect(logins).toEqual(Array(3).fill("writer[bot]"));
      expect(await forge.canWrite(app.login)).toBe(false);
    });

    it("reaches the host of an SSH alias at the configured address, through a proxy", async () => {
      const proxy = await bystander();
      let tunnels = 0;
      proxy.server.on("connect", (_request, client) => {
        tunnels++;
        const host = connect(Number(new URL(github.url).port), "127.0.0.1");
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        client.pipe(host).pipe(client);
        onTestFinished(() => [client, host].forEach((socket) => void socket.destroy()));
      });
      const options = { remoteUrl: `work:${repo.name}.git`, settings: { url: github.url } };
      const through = (more) => open(repo, { ...options, env: { ...repo.env, HTTP_PROXY: proxy.url, ...more } });
      expect([await (await through({ NO_PROXY: "127.0.0.1" })).defaultBranch(), tunnels]).toEqual(["main", 0]);
      expect(await (await through({})).defaultBranch()).toBe("main");
      expect(tunnels).toBeGreaterThan(0);
      await expect(through({ HTTPS_PROXY: "not an address" })).rejects.toThrow("HTTPS_PROXY is not an address");
    });
  });
});
