import { chmodSync, existsSync, readdirSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { commitAll, fingerprint, git, repository, start, summary } from "../../test/repositories.js";
import { replaceFiles } from "./replace-files.js";

const lines = (first, middle, last) => `${first}\n2\n3\n4\n${middle}\n6\n7\n8\n${last}\n`;

async function finishedRun(files, edit) {
  const root = repository(files);
  const { workspace, base, change } = await start(root);
  const { commit } = await change(edit);
  return { root, workspace, change, commit, apply: () => workspace.apply({ from: base, to: commit }) };
}

describe("apply", () => {
  it("merges with later commits and edits, leaves .git alone, and is safe to repeat", async () => {
    const { root, apply } = await finishedRun({ f: lines(1, 5, 9), "old/x": "x" }, (dir) => {
      write(dir, { f: lines(1, "run", 9), "new/y": "y" });
      rmSync(join(dir, "old"), { recursive: true });
    });
    commitAll(root, { f: lines("committed", 5, 9) });
    write(root, { f: lines("committed", 5, "edited") });
    chmodSync(join(root, "f"), 0o600);
    const before = fingerprint(join(root, ".git"));

    expect(summary(await apply())).toEqual(["modified f", "added new/y", "deleted old/x"]);
    expect([read(root, "f"), statSync(join(root, "f")).mode & 0o777]).toEqual([
      lines("committed", "run", "edited"),
      0o600,
    ]);
    expect([readdirSync(root).sort(), fingerprint(join(root, ".git"))]).toEqual([[".git", "f", "new"], before]);
    const after = fingerprint(root);
    expect([await apply(), fingerprint(root)]).toEqual([[], after]);
  });

  it("carries the user's edit along with a rename", async () => {
    const { root, apply } = await finishedRun({ f: lines(1, 5, 9) }, (dir) =>
      renameSync(join(dir, "f"), join(dir, "g")),
    );
    write(root, { f: lines(1, "edited", 9) });
    await apply();
    expect([read(root, "g"), existsSync(join(root, "f")), await apply()]).toEqual([lines(1, "edited", 9), false, []]);
  });

  it("swaps files and folders", async () => {
    const { root, apply } = await finishedRun({ file: "1", "folder/deep/x": "2" }, (dir) => {
      for (const path of ["file", "folder"]) rmSync(join(dir, path), { recursive: true });
      write(dir, { "file/x": "3", folder: "4" });
    });
    await apply();
    expect([read(root, "file/x"), read(root, "folder"), readdirSync(root).sort(), await apply()]).toEqual([
      "3",
      "4",
      [".git", "file", "folder"],
      [],
    ]);
  });

  it.each([
    ["the same line", "f", (root) => write(root, { f: "user\n" })],
    ["a deleted file", "f", (root) => rmSync(join(root, "f"))],
    ["an edit to a file that the run deletes", "doomed", (root) => write(root, { doomed: "user\n" })],
    ["an untracked file", "sub/new", (root) => write(root, { "sub/new": "user\n" })],
    ["an empty untracked file", "sub/new", (root) => write(root, { "sub/new": "" })],
    ["an ignored file", "sub/new", (root) => write(root, { "sub/new": "user\n", ".gitignore": "new" })],
    ["a folder in place of the file", "sub/new/mine", (root) => write(root, { "sub/new/mine": "user\n" })],
    ["a file in place of the folder", "sub", (root) => write(root, { sub: "user\n" })],
    ["a link in place of the folder", "sub", (root) => symlinkSync(tempFolder(), join(root, "sub"))],
  ])("changes nothing when it meets %s", async (_, path, meddle) => {
    const { root, apply } = await finishedRun({ a: "a\n", f: "f\n", doomed: "d\n" }, (dir) => {
      write(dir, { a: "run a\n", f: "run f\n", "sub/new": "run new\n" });
      rmSync(join(dir, "doomed"));
    });
    meddle(root);
    const before = fingerprint(root);
    await expect(apply()).rejects.toMatchObject({
      code: "apply_conflict",
      paths: [path],
      message: expect.stringContaining(path),
    });
    expect(fingerprint(root)).toEqual(before);
  });

  it("puts everything back when a write fails", () => {
    const [root, staged] = [tempFolder(), tempFolder()];
    write(root, { edited: "old", "deleted/x": "old" });
    write(staged, { edited: "new", "deep/added": "new" });
    const file = { mode: "100644", id: "" };
    const changes = [
      { path: "deleted/x", before: file, after: null },
      { path: "edited", before: file, after: file },
      { path: "deep/added", before: null, after: file },
      { path: "not-staged", before: null, after: file },
    ];
    const before = fingerprint(root, { times: false });
    expect(() => replaceFiles({ root, staged, changes, keepFolder: "" })).toThrow(/Nothing was applied/);
    expect(fingerprint(root, { times: false })).toEqual(before);
  });
});

describe("publish", () => {
  it("adds only the branch and its objects, and moves it on request", async () => {
    const many = Object.fromEntries(Array.from({ length: 120 }, (_, n) => [`many/${n}`, String(n)]));
    const { root, workspace, change, commit } = await finishedRun({ a: "a" }, many);
    const others = () =>
      Object.entries(fingerprint(root, { times: false })).filter(([path]) => !/^\.git\/objects|espalier/.test(path));
    const before = others();
    for (const next of [commit, commit, (await change({ b: "b" })).commit]) {
      expect(await workspace.publish({ runId: "run", commit: next })).toBe("espalier/run");
      expect(git(root, "rev-parse", "espalier/run")).toBe(next);
    }
    expect(others()).toEqual(before);
    git(root, "fsck", "--full");
  });

  it("does not move a branch that the user has checked out or added to", async () => {
    const { root, workspace, change, commit } = await finishedRun({ a: "a" }, { b: "b" });
    const next = (await change({ c: "c" }, commit)).commit;
    const publish = (commit) => workspace.publish({ runId: "run", commit });
    await publish(commit);
    const linked = join(tempFolder(), "linked");
    git(root, "worktree", "add", "-q", linked, "espalier/run");
    expect(await publish(commit)).toBe("espalier/run");
    await expect(publish(next)).rejects.toThrow(`checked out in ${linked}`);
    const theirs = commitAll(linked, { mine: "mine" });
    git(root, "worktree", "remove", linked);
    await expect(publish(next)).rejects.toMatchObject({ code: "branch_in_use" });
    expect(git(root, "rev-parse", "espalier/run")).toBe(theirs);
  });

  it("says when a branch called espalier is in the way", async () => {
    const { root, workspace, commit } = await finishedRun({ a: "a" }, { b: "b" });
    git(root, "branch", "espalier");
    await expect(workspace.publish({ runId: "run", commit })).rejects.toThrow("git branch -m espalier");
  });
});
