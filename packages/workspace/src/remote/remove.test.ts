import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tempFolder, write } from "../../test/folders.js";
import { commitAll, git, open, repository } from "../../test/repositories.js";
import { pruneRemote, removeFromRemote } from "./remove.js";

const [refOf, branchOf] = [(runId) => `refs/espalier/runs/${runId}`, (runId) => `refs/heads/espalier/${runId}`];

/** A clone whose remote has a published run for each name. Each run adds a file of its name. */
async function published(...names) {
  const [root, remote, stateDir] = [repository(), tempFolder(), tempFolder()];
  git(remote, "clone", "-q", "--bare", root, ".");
  git(root, "remote", "add", "origin", remote);
  const from = git(root, "rev-parse", "HEAD");
  const runs = {};
  for (const runId of names) {
    const to = commitAll(root, { [runId]: runId });
    const workspace = await open(root, { stateDir, shared: { remote: "origin", runId, epoch: 0 } });
    await workspace.snapshot({ runId });
    await workspace.publish({ runId, commit: to });
    git(root, "reset", "-q", "--hard", from);
    runs[runId] = { runId, change: { from, to }, saved: [to] };
  }
  const refs = () => git(remote, "for-each-ref", "--format=%(refname)", "refs/espalier", "refs/heads/espalier");
  return { root, remote, runs, refs, place: { cwd: root, stateDir, remote: "origin" } };
}

function addCommit(remote, runId) {
  const commit = git(remote, "commit-tree", "-m", "Mine", "-p", branchOf(runId), `${branchOf(runId)}^{tree}`);
  git(remote, "update-ref", branchOf(runId), commit);
}

it("prunes only what is safe elsewhere", async () => {
  const names = ["merged", "squashed", "applied", "untouched", "amended", "proposed", "partial"];
  const { root, remote, runs, refs, place } = await published(...names);
  git(root, "merge", "-q", runs.merged.change.to);
  commitAll(root, Object.fromEntries(["squashed", "amended", "proposed", "partial"].map((name) => [name, name])));
  git(root, "push", "-q", "origin", "main");
  write(root, { applied: "applied" });
  addCommit(remote, "amended");
  git(remote, "update-ref", "refs/pull/7/head", branchOf("proposed"));
  git(remote, "update-ref", "refs/heads/espalier/pr/merged", branchOf("merged"));
  runs.partial.saved.push(runs.untouched.change.to);

  const before = refs().split("\n");
  const spent = [
    ...["merged", "squashed"].flatMap((name) => [refOf(name), branchOf(name)]),
    ...["applied", "amended", "proposed"].map(refOf),
  ];
  const all = Object.values(runs);
  expect((await pruneRemote([{ ...runs.applied, inReview: true }], place)).deleted).toEqual([]);
  expect(await pruneRemote(all, { ...place, dryRun: true })).toMatchObject({ deleted: spent, kept: 5 });
  expect(refs().split("\n")).toEqual(before);
  expect(await pruneRemote(all, place)).toMatchObject({ deleted: spent, kept: 5 });
  expect(refs().split("\n")).toEqual(before.filter((ref) => !spent.includes(ref)));

  commitAll(root);
  git(root, "push", "-q", "origin", "main");
  const blobless = tempFolder();
  git(remote, "config", "uploadpack.allowFilter", "true");
  git(blobless, "clone", "-q", "--filter=blob:none", "--single-branch", `file://${remote}`, ".");
  expect((await pruneRemote(all, { ...place, cwd: blobless })).deleted).toEqual([branchOf("applied")]);
});

it("leaves a branch that gains a commit after it was looked at", async () => {
  const { root, remote, runs, refs, place } = await published("one");
  git(remote, "update-ref", "refs/heads/main", branchOf("one"));
  const late = git(remote, "commit-tree", "-m", "Late", "-p", "main", "main^{tree}");
  const script = join(tempFolder(), "receive");
  const moveFirst = `git -C "$1" update-ref ${branchOf("one")} ${late}`;
  writeFileSync(script, `#!/bin/sh\n${moveFirst}\nexec git receive-pack "$1"\n`, { mode: 0o755 });
  git(root, "config", "remote.origin.receivepack", script);

  const before = refs();
  await expect(removeFromRemote({ runId: "one", base: runs.one.change.from }, place)).rejects.toThrow("stale info");
  expect(refs()).toBe(before);
  git(remote, "update-ref", branchOf("one"), "main");
  expect([...(await pruneRemote([runs.one], place)).refused.keys()]).toEqual([branchOf("one")]);
  expect(git(remote, "rev-parse", branchOf("one"))).toBe(late);
});

it("removes a run, but not a person's commits or a pull request's branch", async () => {
  const { remote, runs, refs, place } = await published("plain", "amended", "proposed");
  addCommit(remote, "amended");
  git(remote, "update-ref", "refs/merge-requests/7/head", branchOf("proposed"));
  const remove = (runId, base = runs[runId].change.from) => removeFromRemote({ runId, base }, place);
  await expect(remove("plain", runs.amended.change.to)).rejects.toThrow("another of that name");
  expect([await remove("plain"), await remove("plain"), await remove("proposed")]).toEqual([
    "deleted",
    "none",
    "proposed",
  ]);
  await expect(remove("amended")).rejects.toMatchObject({ code: "branch_in_use" });
  expect(refs().split("\n")).toEqual([refOf("amended"), branchOf("amended"), branchOf("proposed")]);
});
