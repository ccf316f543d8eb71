import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { otherProcess } from "../../test/processes.js";
import { commitAll, git, label, repository, start, summary } from "../../test/repositories.js";
import { ABANDONED, createHeld, isGone, thisProcess, withLock } from "./ownership.js";

const lines = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;

it("squashes a line of commits into one, with the same id whenever it is asked", async () => {
  const { workspace, base, change } = await start(repository());
  const to = (await change({ second: "2" }, (await change({ first: "1" })).commit)).commit;
  const squash = () => workspace.squash({ from: base, to }, { runId: "run", message: "Both\n\nFixes #4" });
  const commit = await squash();
  const shown = git(workspace.gitDir, "log", "-1", "--format=%P %T %B", commit);
  expect(shown).toBe(`${base} ${await workspace.treeOf(to)} Both\n\nFixes #4`);
  expect(git(workspace.gitDir, "for-each-ref", "--points-at", commit, "refs/espalier/run")).not.toBe("");
  vi.setSystemTime(Date.now() + 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await squash()).toBe(commit);
});

describe("merge", () => {
  it("fast-forwards, and otherwise gives the same commit whenever it runs", async () => {
    const { workspace, base, change } = await start(repository({ f: lines(1, 6) }));
    const merge = (ours, theirs) => workspace.merge({ ours, theirs, ...label });
    const [a, b] = [(await change({ f: lines("a", 6) })).commit, (await change({ f: lines(1, "b") })).commit];
    expect([await merge(base, a), await merge(a, base), await merge(a, a)]).toEqual(Array(3).fill({ commit: a }));
    const { commit } = await merge(a, b);
    expect(await workspace.readFile(commit, "f")).toBe(lines("a", "b"));
    expect(git(workspace.gitDir, "for-each-ref", "--points-at", commit, "refs/espalier/run")).not.toBe("");

    vi.setSystemTime(Date.now() + 3_600_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await merge(a, b)).toEqual({ commit });
    expect(await workspace.measure({ from: commit, to: (await merge(b, a)).commit })).toEqual([]);
  });

  it("follows merge=union, in a move and in apply too, and runs no driver of the user's", async () => {
    const root = repository({ "docs/.gitattributes": "log merge=union\nown merge=own\n", "docs/log": "0\n" });
    git(root, "config", "merge.own.driver", "true");
    const { workspace, base, change } = await start(root);
    const append = async (line, path = "docs/log") => (await change({ [path]: `0\n${line}\n` })).commit;
    const [ours, theirs] = [await append("a"), await append("b")];
    const merged = await workspace.merge({ ours, theirs, ...label });
    const moved = await workspace.move({ from: base, to: theirs }, { onto: ours, ...label });
    for (const { commit } of [merged, moved]) expect(await workspace.readFile(commit, "docs/log")).toBe("0\na\nb\n");
    write(root, { "docs/log": "0\nmine\n" });
    await workspace.apply({ from: base, to: ours });
    expect(read(root, "docs/log")).toBe("0\nmine\na\n");
    const range = { from: base, to: ours };
    expect([await workspace.isApplied(range), await workspace.apply(range)]).toEqual([true, []]);

    const sides = { ours: await append("a", "docs/own"), theirs: await append("b", "docs/own") };
    expect(await workspace.merge({ ...sides, ...label })).toEqual({ conflicts: ["docs/own"] });
  });

  it("names each conflicting file once", async () => {
    const { workspace, change } = await start(repository({ "both é": "0", gone: "0", fine: "0" }));
    const ours = await change({ "both é": "1", gone: "1", fine: "1", clash: "file" });
    const theirs = await change((dir) => {
      write(dir, { "both é": "2", "clash/x": "folder" });
      rmSync(join(dir, "gone"));
    });
    const { conflicts } = await workspace.merge({ ours: ours.commit, theirs: theirs.commit, ...label });
    expect(conflicts.sort()).toEqual(["both é", "clash", "gone"]);
  });

  it("names the folder when its files went two ways", async () => {
    const { workspace, change } = await start(repository({ "d/a": lines("a", "a"), "d/b": "other\n" }));
    const ours = await change((dir) => {
      write(dir, { "x/a": read(dir, "d/a"), "y/b": read(dir, "d/b") });
      rmSync(join(dir, "d"), { recursive: true });
    });
    const theirs = await change({ "d/c": "c" });
    expect(await workspace.merge({ ours: ours.commit, theirs: theirs.commit, ...label })).toEqual({ conflicts: ["d"] });
  });
});

describe("move", () => {
  /** A change to the first line of `f`, made on top of an uncommitted draft, and a branch with `files`. */
  async function moveOnto(files) {
    const root = repository({ f: lines(1, 6), notes: "Notes" });
    git(root, "checkout", "-qb", "next");
    commitAll(root, files);
    git(root, "checkout", "-q", "main");
    write(root, { notes: "A draft" });
    const { workspace, base, change } = await start(root);
    const range = {
      from: base,
      to: (await change({ added: "1" }, (await change({ f: lines("a", 6) })).commit)).commit,
    };
    const { commit: onto } = await workspace.snapshot({ runId: "moved", revision: "next" });
    return { workspace, range, onto, moved: await workspace.move(range, { onto, ...label, runId: "moved" }) };
  }

  it("makes one commit on the other base, which holds the change and nothing else of its first base", async () => {
    const { workspace, onto, moved } = await moveOnto({ f: lines(1, "b") });
    expect(summary(await workspace.measure({ from: onto, to: moved.commit }))).toEqual(["added added", "modified f"]);
    expect(await workspace.readFile(moved.commit, "f")).toBe(lines("a", "b"));
    expect(git(workspace.gitDir, "log", "-1", "--format=%P", moved.commit)).toBe(onto);
    expect(git(workspace.gitDir, "for-each-ref", "--points-at", moved.commit, "refs/espalier/moved")).not.toBe("");
  });

  it("names the files that conflict, and leaves a change on its own base as it is", async () => {
    const { workspace, range, moved } = await moveOnto({ f: lines("b", 6) });
    expect(moved).toEqual({ conflicts: ["f"] });
    expect(await workspace.move(range, { onto: range.from, ...label })).toEqual({ commit: range.to });
  });
});

describe("reading and rewriting commits", () => {
  it("finds files and folders, and nothing outside the checkout", async () => {
    const { workspace, base } = await start(repository({ "src/a": "é" }));
    const paths = ["src", "src/", "./src/a", "src/ab", "sr", "src/*", "../x", "/src/a", "", ".git"];
    expect(await workspace.existing(base, paths)).toEqual(["src", "src/", "./src/a"]);
    const texts = await Promise.all(["src/a", "src", "../x"].map((path) => workspace.readFile(base, path)));
    expect(texts).toEqual(["é", null, null]);
    await expect(workspace.readFile("--all", "a")).rejects.toMatchObject({ code: "unknown_commit" });
  });

  it("sets text, restores and removes", async () => {
    const { workspace, base, change } = await start(repository({ run: "#!old", test: "old", gone: "old" }));
    const work = await change((dir) => {
      write(dir, { test: "new" });
      renameSync(join(dir, "gone"), join(dir, "added"));
    });
    const asIn = { asIn: base };
    const files = { run: { text: "#!é" }, test: asIn, gone: asIn, added: asIn };
    const commit = await workspace.rewrite({ commit: work.commit, files, ...label });
    expect(summary(await workspace.measure({ from: base, to: commit }))).toEqual(["modified run"]);
    expect(git(workspace.gitDir, "ls-tree", commit, "run")).toMatch(/^100755/);
    expect([await workspace.readFile(commit, "run"), git(workspace.gitDir, "rev-parse", `${commit}^`)]).toEqual([
      "#!é",
      work.commit,
    ]);
    await expect(workspace.rewrite({ commit, files: { ".git/config": { text: "" } }, ...label })).rejects.toMatchObject(
      {
        code: "invalid_argument",
      },
    );
  });

  it("writes a binary patch that git applies", async () => {
    const root = repository();
    const { workspace, base, change } = await start(root);
    const range = { from: base, to: (await change({ image: "\0\u0001" })).commit };
    expect(String(await workspace.patch(range))).toContain("Binary files");
    write(root, { patch: await workspace.patch(range, { binary: true }) });
    git(root, "apply", "patch");
    expect(read(root, "image")).toBe("\0\u0001");
  });
});

describe("ownership", () => {
  it("tells a live holder from one whose process id was reused", async () => {
    const self = await thisProcess();
    const [place, pid] = self.split("-");
    const holders = [self, `elsewhere-${pid}-0`, `${place}-${pid}-0`, ABANDONED];
    expect(await Promise.all(holders.map(isGone))).toEqual([false, false, true, true]);
  });

  it("lets one caller at a time take over a dead holder's lock", async () => {
    const other = otherProcess("console.log(process.pid)");
    const pid = await other.nextLine();
    await other.exited;
    const lock = await createHeld(join(tempFolder(), "lock"), `${(await thisProcess()).split("-")[0]}-${pid}-0`);
    const events = [];
    const work = async () => {
      events.push("in");
      await new Promise((resolve) => setTimeout(resolve, 5));
      events.push("out");
    };
    await Promise.all([1, 2, 3].map(() => withLock(lock, work)));
    expect(events.join(" ")).toBe("in out in out in out");
  });
});
