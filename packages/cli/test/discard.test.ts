import { globSync } from "tinyglobby";
import { expect, it } from "vitest";
import { mainJob, setUp } from "./harness.js";

const fails = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

function storeHas(repo, commit) {
  const [gitDir] = globSync(".local/state/espalier/*/checkouts/*/repository.git", {
    cwd: repo.home,
    dot: true,
    onlyDirectories: true,
    expandDirectories: false,
    absolute: true,
  });
  return repo.git("--git-dir", gitDir, "cat-file", "--batch-all-objects", "--batch-check").includes(commit);
}

it("removes a run's branch and files, but not a person's commits, nor what a later run needs", async () => {
  const repo = setUp({ plan: { review: false } });
  const { espalier, git } = repo;
  await espalier(mainJob);
  const head = git("rev-parse", "espalier/one").trim();
  await espalier(["fork", "one", "--at", "proof", "--run-id", "two"]);

  git("switch", "-q", "espalier/one");
  expect(await espalier(["discard", "one"])).toMatchObject(fails("is checked out"));
  git("commit", "-q", "--allow-empty", "-m", "Mine");
  git("switch", "-q", "main");
  expect(await espalier(["discard", "one"])).toMatchObject(fails("commits that this run did not put there"));
  git("branch", "-f", "espalier/one", head);
  expect(await espalier(["discard", "one"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("espalier/one"),
  });
  expect(git("branch", "--list", "espalier/*").trim()).toBe("espalier/two");
  for (const command of ["diff", "resume", "recheck"])
    expect(await espalier([command, "one"])).toMatchObject(fails("was discarded"));
  expect((await espalier(["diff", "two"])).stdout).toContain("a + b");

  await espalier(["discard", "two"]);
  expect(storeHas(repo, head)).toBe(false);
  expect(await espalier(["discard", "two"])).toMatchObject({ code: 0, stdout: "Run two was already discarded.\n" });
  expect((await espalier(["apply"])).stderr).toContain("has no run");
});

it("refuses a live run, and removes the worktree of a killed one", async () => {
  const repo = setUp({ plan: { hang: "fix", holdWorktree: true } });
  const { child, done } = repo.start(mainJob);
  await repo.hanging();
  expect(await repo.espalier(["discard", "one"])).toMatchObject(fails("espalier cancel one"));
  child.kill("SIGKILL");
  await done;
  expect((await repo.espalier(["discard", "one"])).code).toBe(0);
  expect(globSync("*", { cwd: repo.calls().at(-1).worktree })).toEqual([]);
  expect((await repo.json("inspect", "one")).run).toMatchObject({ status: "interrupted", discarded: true });
});
