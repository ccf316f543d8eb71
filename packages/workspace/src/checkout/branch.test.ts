import { existsSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { commitAll, git, label, open, repository, start, summary } from "../../test/repositories.js";
import { LARGEST_UNTRACKED_BYTES } from "./left-out.js";

const key = ["-----BEGIN", `PRIVATE KEY-----\n${"q7Zp4mXv".repeat(8)}\n-----END`, "PRIVATE KEY-----\n"].join(" ");
const token = `ghp_${"q7Zp4mXv9TbK".repeat(3)}`;
const filesOn = (root, revision) => git(root, "ls-tree", "-r", "--name-only", revision).split("\n");
const everOn = (root, revision) => git(root, "rev-list", "--objects", revision);
const hasContentOf = (root, path) =>
  git(root, "cat-file", "--batch-all-objects", "--batch-check").includes(git(root, "hash-object", path));

describe("untracked files", () => {
  it("stay out of the snapshot if they look like secrets or are very large, and are named", async () => {
    const root = repository({ ".env.test": "TOKEN=committed", "a.txt": "a" });
    const secrets = {
      ".env.local": "A=1",
      "api/.npmrc": "//registry.example.com/:_authToken=q7Zp4mXv9TbK2wRd",
      "api/prod.env": "A=1",
      "config/secrets.yaml": "a: b",
      "deploy.txt": key.replaceAll("\n", "\r\n"),
      id_ed25519: "key",
      "todo.md": `Rotate ${token} soon.`,
    };
    const ordinary = {
      ".env.example": "TOKEN=",
      ".npmrc": "save-exact=true",
      "cert.pem": "-----BEGIN CERTIFICATE-----",
      "id_ed25519.pub": "public",
      "notes.md": "A key begins with -----BEGIN PRIVATE KEY-----",
      "src/login.test.ts": `login("${token}");`,
      "src/secrets.ts": "export const secrets = process.env;",
    };
    write(root, { ...secrets, ...ordinary, ".env.test": "TOKEN=edited", ".env.staged": "A=1", "dump.sql": "" });
    git(root, "add", ".env.staged");
    truncateSync(join(root, "dump.sql"), LARGEST_UNTRACKED_BYTES + 1);
    const { workspace, filesIn } = await start(root);
    expect(filesIn()).toEqual([".env.staged", ".env.test", "a.txt", ...Object.keys(ordinary)].sort());
    expect((await workspace.snapshot(label)).leftOut).toEqual(
      [...Object.keys(secrets), "dump.sql"]
        .sort()
        .map((path) => ({ path, reason: path === "dump.sql" ? "large" : "secret" })),
    );
  });

  it("come along when they are included, by name or by folder, and are still not in the snapshot", async () => {
    const root = repository({ "config/a": "a" });
    write(root, { ".env": "A=1", "config/tls.key": key });
    const { workspace, base, userHead, change } = await start(root, { include: [".env", "config"] });
    expect([base, (await workspace.snapshot(label)).leftOut]).toEqual([userHead, undefined]);
    const seen = (dir) => expect([read(dir, ".env"), read(dir, "config/tls.key")]).toEqual(["A=1", key]);
    expect(await change(seen)).toBeNull();
  });

  it("are not overwritten by a run that makes a file of the same name", async () => {
    const root = repository();
    write(root, { ".env.local": "MINE=1\n" });
    const { workspace, base, change } = await start(root);
    const { commit } = await change((dir) => {
      expect(existsSync(join(dir, ".env.local"))).toBe(false);
      write(dir, { ".env.local": "THEIRS=1\n" });
    });
    await expect(workspace.apply({ from: base, to: commit })).rejects.toMatchObject({ paths: [".env.local"] });
    expect(read(root, ".env.local")).toBe("MINE=1\n");
  });
});

describe("the branch", () => {
  it("is the run's own commit when no file was untracked", async () => {
    const root = repository();
    write(root, { "a.txt": "edited", ".env": "A=1" });
    const { workspace, change } = await start(root);
    const { commit } = await change({ b: "b" });
    expect(git(root, "rev-parse", await workspace.publish({ runId: "run", commit }))).toBe(commit);
  });

  it("holds, in all its history, only the untracked files that the run changed", async () => {
    const root = repository({ "a.txt": "a", "b.txt": "b" });
    const drafts = Object.fromEntries(["1", "2", "3", "4"].map((name) => [`drafts/${name}`, `draft ${name}`]));
    write(root, { "a.txt": "edited", staged: "s", notes: "private", undone: "u", gone: "g", mended: "m", ...drafts });
    git(root, "add", "staged");
    const { workspace, base, userHead, change } = await start(root);
    const snapshot = await workspace.snapshot(label).then((again) => ({ ...again, commit: base }));
    const first = await change({ undone: "u, and more", gone: "g, and more", mended: "m, and more" });
    const ours = await change((dir) => {
      write(dir, { undone: "u" });
      rmSync(join(dir, "gone"));
    }, first.commit);
    const theirs = await change({ "b.txt": "fixed" });
    const { commit } = await workspace.merge({ ours: ours.commit, theirs: theirs.commit, ...label });

    const branch = await workspace.publish({ runId: "run", commit });
    expect(filesOn(root, branch)).toEqual(["a.txt", "b.txt", "mended", "staged"]);
    expect(everOn(root, branch)).not.toMatch(/notes|undone|gone|drafts/);
    expect(["notes", "undone", "gone", "mended"].filter((path) => hasContentOf(root, path))).toEqual([]);
    expect(git(root, "log", "--format=%s", `${userHead}..${branch}`).split("\n").sort()).toEqual([
      ...Array(4).fill("Change"),
      "Snapshot of uncommitted work",
    ]);
    expect(await workspace.uncommitted({ snapshot, commit })).toEqual({
      edited: ["a.txt", "staged"],
      untracked: ["drafts/", "notes", "undone"],
    });
    git(root, "fsck", "--strict");
  });

  it("is the same when another process publishes again, which does not overwrite a person's commit", async () => {
    const [root, stateDir] = [repository(), tempFolder()];
    write(root, { notes: "private" });
    const first = await open(root, { stateDir });
    const snapshot = await first.snapshot(label);
    const edit = async (from, files) => {
      const lease = await first.lease(from);
      write(lease.dir, files);
      return (await lease.capture(label).finally(() => lease.release())).commit;
    };
    const one = await edit(snapshot.commit, { b: "b" });
    const two = await edit(one, { c: "c" });
    const publish = async (commit) =>
      git(root, "rev-parse", await (await open(root, { stateDir })).publish({ runId: "run", commit, snapshot }));
    const tip = await publish(one);
    expect([await publish(one), git(root, "rev-parse", `${tip}^`)]).toEqual([tip, snapshot.userHead]);
    expect(git(root, "rev-parse", `${await publish(two)}^`)).toBe(tip);

    const mine = git(root, "commit-tree", "-p", "espalier/run", "-m", "Mine", "espalier/run^{tree}");
    git(root, "branch", "-f", "espalier/run", mine);
    await expect(publish(two)).rejects.toMatchObject({ code: "branch_in_use" });
  });

  it("lacks the untracked files of a snapshot that version 0.1 took, and replaces that version's branch", async () => {
    const root = repository();
    write(root, { "a.txt": "edited", notes: "private" });
    const { workspace, base, userHead, change } = await start(root);
    const old = git(workspace.gitDir, "commit-tree", "-p", userHead, "-m", "Snapshot", `${base}^{tree}`);
    const { commit } = await change({ b: "b" }, old);
    await workspace.publish({ runId: "run", commit, snapshot: { commit: old, userHead, tracked: old } });
    expect(filesOn(root, "espalier/run")).toContain("notes");
    const branch = await workspace.publish({ runId: "run", commit, snapshot: { commit: old, userHead } });
    expect(everOn(root, branch)).not.toContain("notes");
    expect(git(root, "log", "--format=%s", "--name-only", `main..${branch}`)).toBe("Change\n\nb\nSnapshot\n\na.txt");
  });

  it("lacks untracked files in a repository with no commit, and a deletion of one still applies", async () => {
    const root = repository(null);
    write(root, { notes: "private", old: "old" });
    const { workspace, base, change } = await start(root);
    const { commit } = await change((dir) => {
      write(dir, { b: "b" });
      rmSync(join(dir, "old"));
    });
    expect(everOn(root, await workspace.publish({ runId: "run", commit }))).not.toMatch(/notes|old/);
    expect(summary(await workspace.apply({ from: base, to: commit }))).toEqual(["added b", "deleted old"]);
  });
});

describe("a checkout with conflicts", () => {
  function conflicted(...command) {
    const root = repository();
    git(root, "checkout", "-q", "-b", "side");
    commitAll(root, { "a.txt": "side\n" });
    git(root, "checkout", "-q", "main");
    commitAll(root, { "a.txt": "main\n" });
    expect(() => git(root, ...command)).toThrow();
    return root;
  }

  it.each(["merge", "rebase", "cherry-pick"])("is refused in a %s, with the way out", async (command) => {
    await expect(start(conflicted(command, "side"))).rejects.toMatchObject({
      code: "unresolved_conflict",
      message: expect.stringMatching(`in a.txt.*git ${command} --continue.*git ${command} --abort`),
    });
  });

  it("is refused until the markers are gone, though a named commit can be used", async () => {
    const root = conflicted("merge", "side");
    git(root, "add", "a.txt");
    await expect(start(root)).rejects.toMatchObject({ paths: ["a.txt"] });
    const { commit } = await (await open(root)).snapshot({ runId: "run", revision: "HEAD" });
    expect(commit).toBe(git(root, "rev-parse", "HEAD"));
    write(root, { "a.txt": "both\n" });
    const { workspace, base } = await start(root);
    expect(await workspace.readFile(base, "a.txt")).toBe("both\n");
  });
});
