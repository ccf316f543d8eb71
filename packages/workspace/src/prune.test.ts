import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../test/folders.js";
import { fingerprint, git, label, open, repository, start } from "../test/repositories.js";
import { pruneStore } from "./index.js";
import { Store } from "./store/store.js";

async function setUp({ folder = ".", init = [] } = {}) {
  const [root, stateDir] = [repository({ "sub/a.txt": "a\n" }, ...init), tempFolder()];
  const cwd = join(root, folder);
  const { workspace, base } = await start(cwd, { stateDir });
  async function work(runId) {
    const lease = await workspace.lease(base);
    write(lease.dir, { data: randomBytes(100_000) });
    const { commit } = await lease.capture({ runId, message: "Work" });
    await lease.release();
    return commit;
  }
  const has = (commit) => git(workspace.gitDir, "cat-file", "--batch-all-objects", "--batch-check").includes(commit);
  const prune = (options) => pruneStore({ stateDir, cwd, ...options });
  return { root, stateDir, workspace, base, work, has, prune };
}

describe("pruneStore", () => {
  it("drops the given runs only, as its dry run says", async () => {
    const { stateDir, workspace, work, has, prune } = await setUp();
    const [old, kept] = [await work("älter"), await work("älter-2")];
    const before = fingerprint(stateDir);
    const planned = await prune({ dropRuns: ["älter", "unknown"], dryRun: true });
    expect(fingerprint(stateDir)).toEqual(before);
    expect(planned.bytes - (await prune({ dryRun: true })).bytes).toBeGreaterThan(100_000);

    expect(await prune({ dropRuns: ["älter", "unknown"] })).toEqual({ ...planned, worktrees: 1, busy: false });
    expect([has(old), has(kept)]).toEqual([false, true]);
    expect(git(workspace.gitDir, "fsck", "--unreachable")).toBe("");
    expect(await prune({ dropRuns: ["älter-2"] })).toMatchObject({ worktrees: 0 });
    expect([has(kept), await prune()]).toEqual([false, { worktrees: 0, bytes: 0, busy: false }]);
  });

  it("keeps a live owner's worktree and the commit under it, and saves a dead owner's work", async () => {
    const { root, stateDir, workspace, base, work, prune } = await setUp();
    const commit = await work("dropped");
    const live = await workspace.lease(commit);
    const other = await open(root, { stateDir });
    const dead = await other.lease(base);
    write(dead.root, { unsaved: "work" });
    await other.close();

    const planned = await prune({ dropRuns: ["dropped"], dryRun: true });
    expect(await prune({ dropRuns: ["dropped"] })).toEqual({ ...planned, worktrees: 1 });
    const salvaged = git(workspace.gitDir, "for-each-ref", "--format=%(objectname)", "refs/salvaged");
    expect([existsSync(dead.root), await workspace.readFile(salvaged, "unsaved")]).toEqual([false, "work"]);
    write(live.root, { more: "x" });
    expect(await live.capture(label)).toMatchObject({ base: commit, files: [{ path: "more" }] });
  });

  it("keeps the work of a dead owner's attempt with its run, and finds that of an owner who seems alive", async () => {
    const { root, stateDir, workspace, base, has, prune } = await setUp();
    const attempt = { ...label, name: "task-1", base };
    const other = await open(root, { stateDir });
    const lease = await other.lease(base);
    await lease.assign(attempt);
    write(lease.root, { unsaved: "work" });
    expect(await workspace.findAttempt(attempt)).toMatchObject({ base, files: [{ path: "unsaved" }] });
    write(lease.root, { later: "work" });
    await other.close();

    await prune();
    const { commit, files } = await workspace.findAttempt(attempt);
    expect([existsSync(lease.root), files.length]).toEqual([false, 2]);
    await prune({ dropRuns: [label.runId] });
    expect([await workspace.findAttempt(attempt), has(commit)]).toEqual([null, false]);
  });

  it("leaves an open workspace usable after a commit that it has read is gone", async () => {
    const { workspace, base, work, prune } = await setUp();
    const [old, kept] = [await work("old"), await work("kept")];
    await workspace.existing(old, ["data"]);
    await prune({ dropRuns: ["old"] });
    expect(await workspace.existing(kept, ["data"])).toEqual(["data"]);
    expect(read((await workspace.lease(base)).root, "sub/a.txt")).toBe("a\n");
  });

  it("loses nothing of tasks that run meanwhile", async () => {
    const { workspace, base, work, prune } = await setUp();
    let isWorking = true;
    const pruning = (async () => {
      while (isWorking) await prune({ dropRuns: ["old"] });
    })();
    const tasks = [1, 2, 3].map(async () => {
      const commits = [];
      for (let round = 0; round < 3; round++) {
        await work("kept");
        await workspace.isApplied({ from: base, to: await work("kept") });
        commits.push(await workspace.rewrite({ ...label, commit: base, files: { a: { text: `${Math.random()}` } } }));
      }
      return commits;
    });
    const commits = await Promise.all(tasks).finally(() => {
      isWorking = false;
    });
    await pruning;
    expect(git(workspace.gitDir, "fsck", "--no-dangling", ...commits.flat())).toBe("");
    expect(git(workspace.gitDir, "for-each-ref", "refs/espalier/kept/*").split("\n")).toHaveLength(18);
  });

  it("leaves the objects of a step that is still under way", async () => {
    const { root, stateDir, has, prune } = await setUp();
    const store = Store.existing(stateDir, root);
    const id = await store.whileInUse(async () => {
      const written = await store.git.text(["hash-object", "-w", "--stdin"], { input: "no ref yet" });
      expect([(await prune()).busy, has(written)]).toEqual([true, true]);
      return written;
    });
    expect([(await prune()).busy, has(id)]).toEqual([false, false]);
  });

  it.each(["sha1", "sha256"])("works from a subfolder of a %s checkout that is gone", async (format) => {
    const { root, workspace, base, work, has, prune } = await setUp({
      folder: "sub",
      init: [`--object-format=${format}`],
    });
    const commit = await work("old");
    write((await workspace.lease(base)).root, { unsaved: "work" });
    await workspace.close();
    rmSync(root, { recursive: true });
    expect([(await prune({ dropRuns: ["old"] })).worktrees, has(commit)]).toEqual([1, false]);
    expect(git(workspace.gitDir, "for-each-ref", "refs/salvaged")).not.toBe("");
  });

  it("touches no other checkout's store, creates none, and refuses a run id that is a path", async () => {
    const { root, work, prune } = await setUp();
    await work("old");
    git(join(root, "sub"), "init", "-q");
    const empty = tempFolder();
    for (const options of [{ cwd: join(root, "sub") }, { stateDir: join(empty, "state") }]) {
      expect(await prune(options)).toEqual({ worktrees: 0, bytes: 0, busy: false });
    }
    expect(readdirSync(empty)).toEqual([]);
    await expect(prune({ dropRuns: [".."] })).rejects.toMatchObject({ code: "invalid_argument" });
  });
});

it("isApplied is true only when apply would change nothing", async () => {
  const lines = "1\n2\n3\n4\n5\n6\n7\n";
  const root = repository({ "a.txt": lines });
  const { workspace, base, change } = await start(root);
  const range = { from: base, to: (await change({ "a.txt": lines.replace("1", "one"), new: "x" })).commit };
  const before = fingerprint(root);
  expect([await workspace.isApplied(range), await workspace.isApplied({ from: base, to: base })]).toEqual([
    false,
    true,
  ]);
  expect(fingerprint(root)).toEqual(before);

  await workspace.apply(range);
  write(root, { "a.txt": read(root, "a.txt").replace("7", "seven") });
  expect(await workspace.isApplied(range)).toBe(true);
  write(root, { "a.txt": lines.replace("1", "uno") });
  expect(await workspace.isApplied(range)).toBe(false);
});
