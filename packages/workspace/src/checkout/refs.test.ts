import { execFileSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { commitAll, git, label, open, repository, start } from "../../test/repositories.js";
import { HISTORY_DEPTH } from "../store/transfer.js";

const refsIn = (dir) => git(dir, "for-each-ref", "--format=%(refname)").replaceAll("refs/", "").split("\n");
const objectsIn = (dir) => git(dir, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split("\n");

function cloneOf(origin, ...flags) {
  const root = tempFolder();
  git(root, "clone", "-q", ...flags, `file://${origin}`, ".");
  return root;
}

/** The objects that git in the worktree has are exactly those that its refs lead to. */
function expectNothingElse(dir) {
  const reachable = git(dir, "rev-list", "--objects", "--no-object-names", "--all").split("\n");
  expect(objectsIn(dir).sort()).toEqual(reachable.sort());
  git(dir, "fsck", "--full");
}

describe("the refs in a worktree", () => {
  it("are the user's as of the snapshot, with all their history, also after a resume", async () => {
    const origin = repository();
    git(origin, "tag", "-am", "Release", "v1");
    const commits = "commit refs/heads/long\ncommitter U <u@example.com> 2000000000 +0000\ndata 0\n";
    const input = `${commits}from refs/heads/main\n${commits.repeat(HISTORY_DEPTH + 4)}`;
    execFileSync("git", ["fast-import", "--quiet"], { cwd: origin, input });
    git(origin, "merge", "-q", "long");
    const [root, stateDir] = [cloneOf(origin), tempFolder()];
    git(root, "remote", "set-url", "origin", "https://user:hunter2@example.invalid/project.git");
    git(root, "checkout", "-qb", "feature", "--track", "origin/main");
    commitAll(root, { "b.txt": "b\n" });
    const first = await open(root, { stateDir });
    const snapshot = await first.snapshot(label);
    git(root, "tag", "v2");

    const { dir } = await (await open(root, { stateDir, snapshot })).lease(snapshot.commit);
    expect(git(dir, "describe", "--tags", "--dirty")).toMatch(`v1-${HISTORY_DEPTH + 6}-g`);
    for (const base of ["origin/main", "origin", "main...", "@{upstream}"])
      expect(git(dir, "diff", "--name-only", base)).toBe("b.txt");
    expect(git(dir, "rev-parse", "--abbrev-ref", "HEAD", "--is-shallow-repository")).toBe("feature\nfalse");
    expect(git(dir, "remote", "get-url", "origin")).toBe("https://example.invalid/project.git");
    expectNothingElse(dir);
  });

  it("leave the trunk where it is, and cannot be pushed", async () => {
    const origin = repository();
    const { workspace, change } = await start(cloneOf(origin));
    const { dir } = await workspace.lease((await change({ "b.txt": "b\n" })).commit);
    expect([git(dir, "branch", "--show-current"), git(dir, "diff", "--name-only", "main")]).toEqual([
      "this-run",
      "b.txt",
    ]);
    expect(() => git(dir, "push", "origin", "HEAD:pushed")).toThrow("disabled-in-this-worktree");
  });

  it("lead to no run's branch, no stash and no deleted branch", async () => {
    const root = repository();
    const { workspace, change } = await start(root);
    const { commit } = await change({ "b.txt": "work of another run\n" });
    await workspace.publish({ runId: "run", commit });
    git(root, "update-ref", "refs/remotes/origin/espalier/run", commit);
    write(root, { "a.txt": "stashed\n" });
    git(root, "stash", "-q");
    git(root, "checkout", "-qb", "side");
    commitAll(root, { "c.txt": "c\n" });
    git(root, "tag", "-am", "Notes", "note", "main");
    git(root, "checkout", "-q", "main");
    const stateDir = tempFolder();
    const expectRefs = async (names) => {
      const later = await start(root, { stateDir });
      const { dir } = await later.workspace.lease(later.base);
      expect(refsIn(dir)).toEqual(names);
      expectNothingElse(dir);
    };
    await expectRefs(["heads/main", "heads/side", "heads/this-run", "tags/note"]);
    git(root, "branch", "-qD", "side");
    await expectRefs(["heads/main", "heads/this-run", "tags/note"]);
    git(root, "tag", "-d", "note");
    await expectRefs(["heads/main", "heads/this-run"]);
  });

  it("show nothing that came after a revision, whatever other runs saw", async () => {
    const origin = repository();
    git(origin, "tag", "-am", "Release", "v1");
    const old = commitAll(origin, { "b.txt": "b\n" });
    const later = commitAll(origin, { "answer.txt": "the answer\n" });
    git(origin, "tag", "v2");
    git(origin, "branch", "fix");
    const { workspace, base } = await start(cloneOf(origin));
    await (await workspace.lease(base)).release();
    await workspace.snapshot({ runId: "case", revision: old });
    const { dir } = await workspace.lease(old);
    expect(refsIn(dir)).toEqual([
      "heads/main",
      "heads/this-run",
      "remotes/origin/HEAD",
      "remotes/origin/main",
      "tags/v1",
    ]);
    expect([git(dir, "describe", "--tags", "--abbrev=0"), git(dir, "rev-parse", "origin/main")]).toEqual(["v1", old]);
    expect(objectsIn(dir)).not.toContain(later);
    expect(read(dir, ".git/config")).not.toContain(origin);
    expectNothingElse(dir);
  });

  it.each(["--depth=1", "--filter=blob:none", "--filter=tree:0"])("work in a clone made with %s", async (flag) => {
    const origin = repository();
    git(origin, "config", "uploadpack.allowFilter", "true");
    commitAll(origin, { "a.txt": "second\n" });
    git(origin, "tag", "v1");
    const { workspace, base } = await start(cloneOf(origin, flag));
    const { dir } = await workspace.lease(base);
    expect([git(dir, "describe", "--tags"), git(dir, "diff", "origin/main")]).toEqual(["v1", ""]);
    expect(git(dir, "log", "--format=%H")).toMatch(base);
  });
});
