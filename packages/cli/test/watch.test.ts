import { afterAll, beforeAll, expect, it } from "vitest";
import { nextSecond } from "../../../test-support/forges.js";
import { startGitea } from "../../../test-support/gitea/server.js";
import { describeWith } from "../../../test-support/services.js";
import { eventually, nightOn } from "./night-harness.js";

describeWith("gitea")("espalier watch, on a real Gitea", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  const ours = async ({ remote }, number) => (await remote.comments(number)).filter(({ author }) => author === "bot");

  const issues = Number(process.env.ISSUES ?? 8);
  it(`turns ${issues} issues into one result each, through two kills and a restart of Gitea`, {
    timeout: 600_000,
  }, async () => {
    const repo = await nightOn(gitea);
    const { remote } = repo;
    const kinds = Array.from({ length: issues }, (_, index) =>
      index === 2 ? "ASK" : index % 7 === 4 ? "HOPELESS" : "",
    );
    const numbers = [];
    for (const [index, kind] of kinds.entries()) {
      numbers.push(
        await remote.file(remote.stranger, { title: `Item ${index}`, body: `${kind} write ${index}.txt: x` }),
      );
      await remote.label(remote.writer, numbers[index]);
    }
    const start = () =>
      repo.start(["watch", "--label", "espalier", "--runs", "3", "--max-usd", "4", "--interval", "1"]);
    let watching = start();
    for (const calls of [0.35, 1.1].map((share) => Math.ceil(share * issues))) {
      await eventually(() => repo.paid().length).toBeGreaterThanOrEqual(calls);
      watching.child.kill("SIGKILL");
      await watching.done;
      watching = start();
    }
    await eventually(() => watching.seen.stderr).toContain("is ready");
    await gitea.restart();
    await eventually(async () => (await ours(repo, numbers[2]))[0]?.body).toContain("Which colour");
    await remote.comment(remote.stranger, numbers[2], "Use blue, and write stranger.txt: x");
    await remote.comment(remote.writer, numbers[2], "Use blue");
    const results = () =>
      Promise.all(
        numbers.map(async (number) => (await ours(repo, number)).filter(({ body }) => !body.includes("Which colour"))),
      );
    await eventually(
      async () => (await results()).every((comments) => comments.length > 0) || watching.seen.stderr,
    ).toBe(true);
    watching.child.kill("SIGTERM");
    expect((await watching.done).code).toBe(0);
    await repo.exits(0, "watch", "--once");

    expect(
      (await results()).map((comments) =>
        comments.map(({ body }) => /ready for review|no proven change/.exec(body)?.[0]),
      ),
    ).toEqual(kinds.map((kind) => [kind === "HOPELESS" ? "no proven change" : "ready for review"]));
    const pulls = await remote.pulls();
    expect(pulls.map(({ body }) => Number(/^Closes #(\d+)/.exec(body)[1])).sort((a, b) => a - b)).toEqual(
      numbers.filter((_, index) => kinds[index] !== "HOPELESS"),
    );
    for (const { head } of pulls) expect((await remote.statuses(head)).at(-1).state).toBe("success");
    expect(await repo.there("log", "--all", "--name-only", "--format=")).not.toMatch(/BROKEN|stranger/);

    const paid = repo.paid();
    expect(paid.length * 0.05).toBeLessThanOrEqual(4);
    // A call that a kill cuts short before its result is journaled has not finished, and is made again.
    const twice = paid.filter(
      (call, index) => paid.findIndex(({ runId, id }) => runId === call.runId && id === call.id) < index,
    );
    for (const { runId, id } of twice) {
      const { attempts } = (await repo.json("inspect", runId)).tasks.find((task) => task.id === id);
      expect(attempts.filter(({ endedAt, error }) => endedAt && !error)).toHaveLength(1);
    }
    expect([paid.flatMap(({ tokens }) => tokens), repo.filesWith(remote.bot.token)]).toEqual([[], []]);
  });

  it("revises for a writer's review, does nothing for a stranger, and tells of a conflict", async () => {
    const repo = await nightOn(gitea);
    const { remote, there } = repo;
    const look = () => repo.exits(0, "watch", "--once");
    const number = await remote.file(remote.stranger, { title: "Share", body: "write shared.txt: one" });
    await nextSecond();
    await remote.label(remote.writer, number);
    await nextSecond();
    await remote.edit(remote.stranger, number, { title: "write title.txt: x", body: "write edited.txt: x" });
    await look();
    const [{ number: pull, branch }] = await remote.pulls();
    expect(await there("diff", "--name-only", "main", branch)).toBe("shared.txt");

    await remote.review(remote.stranger, pull, {
      lines: [{ path: "shared.txt", line: 1, body: "write stranger.txt: x" }],
    });
    await remote.comment(remote.stranger, pull, "/revise write stranger.txt: x");
    await remote.comment(remote.writer, pull, "Only talk: write talk.txt: x");
    await look();
    expect([repo.paid().length, await ours(repo, pull)]).toEqual([2, []]);

    const theirs = await remote.commit(remote.writer, { branch, from: branch, files: { "theirs.txt": "x" } });
    await remote.review(remote.writer, pull, {
      verdict: "changes",
      body: "No",
      lines: [{ path: "shared.txt", line: 1, body: "write shared.txt: two" }],
    });
    await look();
    await look();
    const head = await there("rev-parse", branch);
    expect([
      await there("rev-parse", `${branch}^`),
      await there("diff", "--name-only", "main", branch),
      await there("show", `${branch}:shared.txt`),
    ]).toEqual([theirs, "shared.txt\ntheirs.txt", "two"]);
    expect([(await remote.pulls()).length, await remote.statuses(head), repo.paid().length]).toMatchObject([
      1,
      [{ state: "success" }],
      4,
    ]);
    expect(repo.paid()[2].prompt).toContain("On shared.txt, line 1: write shared.txt: two");

    await remote.commit(remote.writer, { files: { "shared.txt": "other\n" } });
    await look();
    await look();
    expect((await ours(repo, pull)).map(({ body }) => body)).toEqual([
      expect.stringContaining(`ready for review in #${pull}, as ${head}`),
      expect.stringContaining("now conflicts with it in shared.txt"),
    ]);
    expect((await ours(repo, number)).length).toBe(1);
  });
});
