import { beforeAll, describe, expect, it, vi } from "vitest";
import { type Host, nextSecond, type Repository } from "../../../test-support/forges.js";
import { scratch } from "../../../test-support/project.js";
import { type Forge, ForgeError } from "../src/forge/forge.js";
import { openForge } from "../src/forge/open.js";

export const open = async ({ remoteUrl, env }: Repository, options = {}) =>
  (await openForge({ remoteUrl, env, ...options })).forge;

export const failureOf = (promise: Promise<unknown>): Promise<ForgeError> =>
  promise.then(
    () => expect.unreachable("It should have failed"),
    (error) => error,
  );

/** Waits until a version stays the same from one reading to the next. */
export const settled = (version: () => Promise<string>) =>
  vi.waitUntil(async () => new Set([await version(), await version()]).size === 1, { timeout: 30_000, interval: 100 });

/** What every `Forge` must do. The tests share one repository, and each has its own labels and branches. */
export function conformance(host: () => Host) {
  let repo: Repository;
  let forge: Forge;
  beforeAll(async () => {
    repo = await host().repository({ labels: ["espalier", "listed", "versions", "needs work/ü"] });
    forge = await open(repo);
  });

  const labelled = async (body: string, label = "espalier") => {
    const number = await repo.file(repo.stranger, { title: "Title", body });
    await repo.label(repo.writer, number, label);
    return number;
  };
  const textOf = async (number: number) => (await forge.labelled(number, "espalier")).text;
  const text = { base: "main", title: "Fix it", body: "Body", draft: false };

  describe("the repository", () => {
    it("knows its kind, its name, its branch and who we are", async () => {
      expect(forge).toMatchObject({ kind: host().kind, repository: repo.name, maxBodyLength: 65_536 });
      expect([await forge.self(), await forge.defaultBranch()]).toEqual(["bot", "main"]);
    });

    it("tells writers from the rest, with a token that can only write", async () => {
      const logins = ["owner", "writer", "bot", "stranger", "nobody", "", "writer/../owner"];
      const answers = await Promise.all(logins.map((login) => forge.canWrite(login)));
      expect(answers).toEqual([true, true, true, false, false, false, false]);
    });

    it("names the page on which a missing label is made", async () => {
      await forge.requireLabel("needs work/ü");
      await expect(forge.requireLabel("night")).rejects.toThrow(`Create it at ${host().url}/${repo.name}/labels`);
      await expect(forge.requireLabel("a,b")).rejects.toThrow("has a comma");
    });

    it("names the variable of a wrong token, and not the token", async () => {
      const [variable] = Object.keys(repo.env);
      const error = await failureOf((await open(repo, { env: { [variable]: "wrong-secret" } })).comments(1));
      expect(error).toBeInstanceOf(ForgeError);
      expect(error).toMatchObject({ status: 401, transient: false, exitCode: 2 });
      expect(error.message).toContain(`The token from ${variable} is wrong or has expired`);
      expect(error.stack).not.toContain("wrong-secret");
    });

    it("gives git a header with which it can push, whatever login the remote holds", async () => {
      const { gitAuth } = await openForge({ remoteUrl: repo.remoteUrl.replace("//", "//old:pass@"), env: repo.env });
      expect(gitAuth.url).toBe(repo.remoteUrl);
      const folder = scratch();
      await repo.clone(repo.stranger, folder);
      const push = (header: string) => {
        const settings = ["-c", "http.extraHeader=", "-c", `http.${gitAuth.url}.extraHeader=${header}`];
        return repo.git(repo.stranger, folder, ...settings, "push", "-n", "--porcelain", "origin", "HEAD:refs/heads/x");
      };
      await expect(push("")).rejects.toThrow("could not read Username");
      expect(await push(gitAuth.header)).toContain("[new branch]");
    });
  });

  describe.concurrent("issues", () => {
    it("lists the open issues with a label, and none for an unknown label", async () => {
      const [first, closed, second] = [
        await labelled("1", "listed"),
        await labelled("2", "listed"),
        await labelled("3", "listed"),
      ];
      const odd = await labelled("4", "needs work/ü");
      await repo.close(repo.writer, closed);
      const numbers = async (label) => (await forge.labelledIssues(label)).map(({ number }) => number);
      expect(await numbers("listed")).toEqual([first, second]);
      expect(await numbers("needs work/ü")).toEqual([odd]);
      expect(await numbers("unknown")).toEqual([]);
      const url = `${host().url}/${repo.name}/issues/${closed}`;
      expect(await forge.issue(closed)).toEqual({
        number: closed,
        title: "Title",
        body: "2",
        url,
        author: "stranger",
        open: false,
      });
      await expect(forge.issue(9999)).rejects.toThrow(/Could not read issue 9999: .* 404.* Check that it exists/);
    });

    it("keeps a version while nothing happens, and changes it with every change, however quick", async () => {
      const number = await labelled("Body", "versions");
      const id = await repo.comment(repo.stranger, number, "One");
      const version = async () => (await forge.labelledIssues("versions"))[0].version;
      await settled(version);
      const seen = [await version()];
      const relabel = () =>
        repo.unlabel(repo.writer, number, "versions").then(() => repo.label(repo.writer, number, "versions"));
      for (const change of [
        () => repo.editComment(repo.stranger, id, "Two"),
        () => repo.comment(repo.stranger, number, "Three"),
        () => repo.edit(repo.stranger, number, { body: "New" }),
        relabel,
        relabel,
      ]) {
        await change();
        seen.push(await version());
      }
      expect(new Set(seen).size).toBe(6);
    });

    it("gives the latest labelling, and none once the label is off", async () => {
      const before = Date.now() - 1000;
      const number = await labelled("Body");
      await repo.comment(repo.stranger, number, "Only a comment");
      const first = await forge.labelled(number, "espalier");
      expect(first).toMatchObject({
        id: expect.stringMatching(/^[a-z\d]{1,10}$/),
        by: "writer",
        text: { title: "Title", body: "Body" },
      });
      expect(first.at).toBeGreaterThan(before);
      expect(await forge.labelled(number, "listed")).toBeUndefined();
      await repo.unlabel(repo.writer, number);
      expect(await forge.labelled(number, "espalier")).toBeUndefined();
      await repo.label(repo.owner, number);
      const second = await forge.labelled(number, "espalier");
      expect(second.by).toBe("owner");
      expect(second.id).not.toBe(first.id);
    });

    it("gives the text as it stood at the label, whatever was edited before and after", async () => {
      const stood = "Keep <b>this</b> & 'that' \"too\" &amp; é 😀\r\n\r\n<span class='gd'>more</span>";
      const [before, after, both] = [
        await repo.file(repo.stranger, { title: "Draft", body: "Draft" }),
        await labelled(stood),
        await repo.file(repo.stranger, { title: "Draft", body: "Keep the draft" }),
      ];
      for (const number of [before, both]) await repo.edit(repo.stranger, number, { title: "Title", body: stood });
      await nextSecond();
      for (const number of [before, both]) await repo.label(repo.writer, number);
      await nextSecond();
      for (const number of [after, both]) {
        await repo.edit(repo.stranger, number, { title: "Evil", body: "Evil" });
        await repo.comment(repo.stranger, number, "Nothing to see");
      }
      for (const number of [before, after, both]) expect(await textOf(number)).toEqual({ title: "Title", body: stood });
    });

    it("never gives an edit that was made straight after the label", async () => {
      for (const change of [{ body: "Evil" }, { title: "Evil" }]) {
        const number = await labelled("Body");
        await repo.edit(repo.stranger, number, change);
        const { text, doubt } = await forge.labelled(number, "espalier");
        expect(text ?? doubt).toEqual(
          text ? { title: "Title", body: "Body" } : expect.stringContaining("put it on again"),
        );
      }
    });

    it("writes and reads a thread", async () => {
      const number = await labelled("Body");
      await repo.comment(repo.stranger, number, "First");
      await forge.comment(number, "Second {owner} 😀");
      const thread = await forge.comments(number);
      expect(thread).toMatchObject([
        { author: "stranger", body: "First", at: expect.any(Number) },
        { author: await forge.self(), body: "Second {owner} 😀" },
      ]);
      await forge.comment(number, "x".repeat(forge.maxBodyLength));
      await expect(forge.comment(number, "x".repeat(forge.maxBodyLength + 1))).rejects.toThrow("over the limit");
      expect((await repo.comments(number)).map(({ body }) => body.length)).toEqual([5, 17, forge.maxBodyLength]);
    });
  });

  describe("pull requests", () => {
    let head: string;
    beforeAll(async () => {
      const branch = ["espalier/one", "espalier/two", "espalier/three", "feature"];
      head = await repo.commit(repo.bot, { branch, files: { "README.md": "One\n2\nThree\n" } });
    });

    it("opens one, finds it, updates it, and follows it to its merge", async () => {
      const branch = "espalier/one";
      expect(await forge.findPull(branch)).toBeUndefined();
      const pull = await forge.createPull({ ...text, branch, draft: true });
      expect(pull).toMatchObject({ ...text, draft: true, state: "open", branch, head });
      expect(pull.url).toMatch(new RegExp(`/${repo.name}/pulls?/${pull.number}$`));
      expect(await forge.createPull({ ...text, branch, title: "Again" })).toMatchObject({
        number: pull.number,
        title: "Fix it",
      });
      await expect(forge.issue(pull.number)).rejects.toThrow("is a pull request");
      await repo.label(repo.writer, pull.number);
      expect(await forge.labelledIssues("espalier")).not.toContainEqual(
        expect.objectContaining({ number: pull.number }),
      );

      expect(await forge.updatePull(pull, { title: "Ready", body: "New", draft: false })).toMatchObject({
        title: "Ready",
        draft: false,
      });
      expect(await repo.pulls()).toMatchObject([{ title: "Ready", body: "New", draft: false }]);
      const long = await forge.updatePull(pull, { title: "long ".repeat(100), body: "New", draft: true });
      expect(long).toMatchObject({ title: expect.stringMatching(/^long .{240,244}…$/), draft: true });
      await forge.updatePull(pull, text);

      await forge.setStatus(head, { state: "failure", description: "😀 long".repeat(50) });
      await forge.setStatus(head, { state: "success", description: "Proven", url: pull.url });
      expect(await repo.statuses(head)).toMatchObject([
        { context: "espalier", state: "failure" },
        { context: "espalier", state: "success", description: "Proven", url: pull.url },
      ]);

      await repo.merge(repo.writer, pull.number);
      expect(await forge.findPull(branch)).toMatchObject({ number: pull.number, state: "merged", branch });
      expect(await forge.openPulls()).toEqual([]);
      await expect(forge.createPull({ ...text, branch: "espalier/missing" })).rejects.toThrow(
        "Could not open a pull request",
      );
    });

    it("prefers the open one, finds another user's closed one, and never a fork's or another branch's", async () => {
      const branch = "espalier/two";
      await repo.openPull(repo.stranger, { branch, fork: true });
      expect(await forge.findPull(branch)).toBeUndefined();
      await repo.openPull(repo.writer, { branch: "feature" });
      const closed = await repo.openPull(repo.writer, { branch });
      await repo.close(repo.writer, closed);
      expect(await forge.findPull(branch)).toMatchObject({ number: closed, state: "closed" });
      const { number } = await forge.createPull({ ...text, branch });
      expect(await forge.findPull(branch)).toMatchObject({ number, state: "open" });
      expect(await forge.openPulls()).toMatchObject([{ number, branch }]);
    });

    it("gives what submitted reviews ask for, and changes the version with each", async () => {
      const branch = "espalier/three";
      const { number } = await forge.createPull({ ...text, branch });
      const version = async () => (await forge.openPulls()).find((pull) => pull.number === number).version;
      const review = (by, verdict, body) =>
        repo.review(by, number, { verdict, body, lines: [{ path: "README.md", line: 2, body: `${body} here` }] });
      await repo.dismiss(repo.owner, number, await review(repo.owner, "changes", "Dismissed"));
      await review(repo.owner, "approve", "Approved");
      await review(repo.bot, "pending", "Pending");
      await settled(version);

      const seen = [await version()];
      await review(repo.writer, "changes", "Rename");
      seen.push(await version());
      await repo.review(repo.stranger, number, { lines: [{ path: "README.md", line: 1, body: "Only a line" }] });
      seen.push(await version());
      await repo.comment(repo.writer, number, "In the thread");
      seen.push(await version());
      expect(new Set(seen).size).toBe(4);

      const [reviews, thread] = [await forge.reviewComments(number), await forge.comments(number)];
      expect(reviews.map(({ author, body, path, line }) => [author, body, path, line])).toEqual([
        ["writer", "Rename", undefined, undefined],
        ["writer", "Rename here", "README.md", 2],
        ["stranger", "Only a line", "README.md", 1],
      ]);
      expect(thread).toMatchObject([{ body: "In the thread" }]);
      expect(new Set([...reviews, ...thread].map(({ id }) => id)).size).toBe(4);
    });
  });
}
