import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { startGitHub } from "../../../test-support/github/server.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { services } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { eventually, nightOn } from "./night-harness.js";

describeWith(services.postgres.present() ? "github" : "postgres")("the queue with Postgres", () => {
  let github: Awaited<ReturnType<typeof startGitHub>>;
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    [github, postgres] = await Promise.all([startGitHub(), startPostgres()]);
  });
  afterAll(() => Promise.all([github?.stop(), postgres?.stop()]));

  it("feeds the workers within its budget, through a kill, and has them prove and revise pull requests", {
    timeout: 300_000,
  }, async () => {
    const repo = await nightOn(github, { env: { ESPALIER_DATABASE_URL: await postgres.createDatabase() } });
    const { remote, there } = repo;
    const clone = join(repo.base, "worker");
    await remote.clone(remote.bot, clone);
    const login = `Authorization: Basic ${btoa(`bot:${remote.bot.token}`)}`;
    repo.git("config", "--global", "http.extraHeader", login);
    await repo.add("held", "HOLD write a.txt: a", "--pr");
    await repo.add("ci", "write .github/workflows/ci.yml: x");
    await repo.add("unpaid", "write b.txt: b");
    const worker = repo.start(["worker"], { cwd: clone });
    await eventually(() => worker.seen.stderr).toContain("is ready");
    const args = ["queue", "run", "--max-usd", "0.27", "--json"];
    const first = repo.start(args);
    await eventually(() => repo.calls().length).toBe(1);
    first.child.kill("SIGKILL");
    await first.done;
    const base = await remote.commit(remote.writer, { files: { "news.txt": "news" } });
    repo.release();

    const { items } = JSON.parse((await repo.exits(3, ...args)).stdout);
    expect(items).toMatchObject([
      { runId: "held", status: "succeeded", pullRequest: expect.stringContaining("/pull/") },
      { runId: "ci", status: "succeeded" },
      { runId: "unpaid", status: "queued" },
    ]);
    expect([repo.paid().length, await there("rev-parse", "espalier/pr/held^")]).toEqual([4, base]);
    expect(worker.seen.stderr).toContain("held-pr1 succeeded");
    expect(await there("branch", "--list", "espalier/*")).toBe("espalier/pr/held");
    await repo.exits(0, "cancel", "unpaid");

    const number = await remote.file(remote.writer, { title: "Add c", body: "write c.txt: one" });
    await remote.label(remote.writer, number);
    await repo.exits(0, "watch", "--once");
    const { number: pull, branch } = (await remote.pulls()).at(-1);
    await remote.review(remote.writer, pull, { body: "write c.txt: two" });
    await repo.exits(0, "watch", "--once");
    expect([await there("show", `${branch}:c.txt`), repo.paid().length]).toEqual(["two", 8]);
  });
});
