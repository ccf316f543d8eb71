import { randomBytes } from "node:crypto";
import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { commitAll, git, open, repository, start } from "../../test/repositories.js";
import { pruneStore } from "../index.js";
import { worktreeAround } from "../worktree/slot.js";
import { CACHED_COMMITS } from "./history.js";

const sorted = (text) => text.split("\n").sort();
const packsOf = ({ root }) => {
  const folder = join(worktreeAround(root).slot.objects, "pack");
  const names = readdirSync(folder).filter((name) => name.endsWith(".pack"));
  return names.map((name) => statSync(join(folder, name)).ino);
};
const cacheOf = ({ gitDir }) => readdirSync(join(gitDir, "../packs"));

/** Git in a lease of the commit has every object that the commit leads to, and no other. */
async function expectExact(workspace, commit) {
  const lease = await workspace.lease(commit);
  const present = git(lease.root, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)");
  expect(sorted(present)).toEqual(sorted(git(workspace.gitDir, "rev-list", "--objects", "--no-object-names", commit)));
  git(lease.root, "fsck", "--full");
  const packs = packsOf(lease);
  await lease.release();
  return packs;
}

describe("git in a worktree", () => {
  it.each(["sha1", "sha256"])("reaches the leased commit's history and nothing else, with %s", async (format) => {
    const root = repository({ "a.txt": "one\n" }, `--object-format=${format}`);
    const old = git(root, "rev-parse", "HEAD");
    commitAll(root, { "a.txt": "one\ntwo\n" });
    write(root, { "a.txt": "uncommitted work of an earlier run\n" });
    const { workspace, base, change } = await start(root);
    const small = (await change({ small: "work of an earlier run" })).commit;
    const large = (await change({ large: randomBytes(300_000) })).commit;
    const { commit: merged } = await workspace.merge({ ours: small, theirs: large, runId: "run", message: "Merge" });
    git(root, "checkout", "-q", ".");
    const { commit: clean } = await workspace.snapshot({ runId: "later" });
    const { commit: revision } = await workspace.snapshot({ runId: "case", revision: old });

    // One worktree serves them all in turn, with an empty cache and with a full one.
    const commits = [merged, clean, revision, large, small, base];
    for (const commit of [...commits, ...commits.toReversed()]) await expectExact(workspace, commit);

    const { root: tree } = await workspace.lease((await change({ "a.txt": "one\ntwo\nthree\n" }, clean)).commit);
    expect(git(tree, "log", "--format=%s")).toBe("Change\nCommit\nCommit");
    expect(git(tree, "diff", "HEAD~1")).toContain("+three");
    expect(git(tree, "diff", revision)).toContain("+two");
    expect(git(tree, "blame", "-l", "a.txt")).toContain(`${clean} (User`);
  });

  it("knows where its own history is cut off, and not where another's is", async () => {
    const origin = repository();
    const [first, second] = [commitAll(origin, { b: "b" }), commitAll(origin, { c: "c" })];
    git(origin, "branch", "first", first);
    const root = tempFolder();
    git(root, "clone", "-q", "--depth=1", "--no-single-branch", `file://${origin}`, ".");
    const workspace = await open(root);
    for (const revision of [second, first]) await workspace.snapshot({ runId: "run", revision });
    await expectExact(workspace, first);
    const lease = await workspace.lease(first);
    expect([git(lease.root, "log", "--format=%H"), read(lease.root, ".git/shallow")]).toEqual([first, `${first}\n`]);
  });
});

describe("the cache of packs", () => {
  it("packs the user's history once for all runs, and then only what is new", async () => {
    const root = repository();
    const { workspace, base } = await start(root);
    const [history] = await expectExact(workspace, base);
    for (const step of [() => write(root, { "a.txt": "edited" }), () => commitAll(root, { b: "b" })]) {
      step();
      const packs = await expectExact(workspace, (await workspace.snapshot({ runId: "run" })).commit);
      expect([packs.length, packs.includes(history)]).toEqual([2, true]);
    }
  });

  it("stays small as the user goes on committing", async () => {
    const root = repository();
    const workspace = await open(root);
    const counts = [];
    for (let round = 0; round < 26; round++) {
      commitAll(root, { round: `${round}` });
      const lease = await workspace.lease((await workspace.snapshot({ runId: "run" })).commit);
      counts.push(packsOf(lease).length);
      await lease.release();
    }
    expect([cacheOf(workspace).length, counts.slice(-3)]).toEqual([CACHED_COMMITS, [24, 1, 2]]);
    await expectExact(workspace, git(root, "rev-parse", "HEAD"));
  });

  it("is freed by a prune, which counts each pack once and leaves a live lease its history", async () => {
    const [root, stateDir] = [repository({ data: randomBytes(1_000_000) }), tempFolder()];
    rmSync(join(root, "data"));
    commitAll(root, { "a.txt": "a\n" });
    const { workspace, base } = await start(root, { stateDir });
    const [live, idle] = [await workspace.lease(base), await workspace.lease(base)];
    await idle.release();
    const { bytes } = await pruneStore({ stateDir, cwd: root });
    // One pack is the commit's, and one is that of the user's refs.
    expect([Math.floor(bytes / 1e6), cacheOf(workspace)]).toEqual([2, []]);
    expect(git(live.root, "cat-file", "-s", "HEAD~1:data")).toBe("1000000");
    await expectExact(workspace, base);
  });
});
