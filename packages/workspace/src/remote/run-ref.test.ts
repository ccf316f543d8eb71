import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tempFolder, write } from "../../test/folders.js";
import { commitAll, fingerprint, git, label, open, repository } from "../../test/repositories.js";
import { fetchRemote } from "./remote.js";

const ref = "refs/espalier/runs/run";
const shared = (epoch) => ({ shared: { remote: "origin", runId: "run", epoch } });

/** A run that has been sent from a checkout which is one commit ahead of its remote, and of any clone. */
async function sentRun() {
  const [root, remote] = [repository(), tempFolder()];
  git(remote, "clone", "-q", "--bare", root, ".");
  git(root, "remote", "add", "origin", remote);
  const base = commitAll(root, { "b.txt": "b\n" });
  const sender = await open(root, shared(0));
  await sender.snapshot(label);
  await sender.send([base]);
  const machine = (epoch, ...flags) => {
    const clone = tempFolder();
    git(clone, "clone", "-q", ...flags, `file://${remote}`, ".");
    return open(clone, shared(epoch));
  };
  return { root, remote, base, machine, has: (commit) => git(remote, "rev-list", ref).includes(commit) };
}

async function edit(workspace, from, files, more = {}) {
  const lease = await workspace.lease(from);
  write(lease.dir, files);
  return (await lease.capture({ ...label, ...more }).finally(() => lease.release())).commit;
}

it("lets another machine find an attempt's work by its name", async () => {
  const { base, machine } = await sentRun();
  const attempt = { ...label, name: "task-1", base };
  const lease = await (await machine(2)).lease(base);
  await lease.assign(attempt);
  write(lease.dir, { c: "c" });
  const change = await lease.capture(label);
  const second = await machine(3);
  expect(await second.findAttempt(attempt)).toEqual(change);
  expect(await second.findAttempt({ ...attempt, name: "task-2" })).toBeNull();
});

it("has each commit on the remote when its call resolves, for another machine to go on from", async () => {
  const { root, remote, base, machine, has } = await sentRun();
  const first = await machine(2, "--depth=1");
  const [ours, theirs] = await Promise.all(["c", "d"].map((name) => edit(first, base, { [name]: name })));
  const local = await edit(first, base, { token: "secret" }, { local: true });
  expect([ours, theirs, local].map(has)).toEqual([true, true, false]);

  const second = await machine(3);
  const { commit: merged } = await second.merge({ ours, theirs, ...label });
  const rewritten = await second.rewrite({ commit: merged, files: { e: { text: "e" } }, ...label });
  expect([merged, rewritten].map(has)).toEqual([true, true]);
  expect(await second.publish({ runId: "run", commit: merged })).toBe("espalier/run");
  expect(git(remote, "ls-tree", "--name-only", "espalier/run")).toBe("a.txt\nb.txt\nc\nd");
  git(remote, "fsck", "--strict");

  const refs = git(root, "for-each-ref");
  await (await open(root, shared())).apply({ from: base, to: merged });
  expect(readFileSync(join(root, "d"), "utf8")).toBe("d");
  expect(git(root, "for-each-ref")).toBe(refs);
  git(root, "fsck", "--strict");
});

it("sends no snapshot by itself, and writes nothing in the checkout", async () => {
  const { root, has } = await sentRun();
  write(root, { "private.txt": "mine" });
  const sender = await open(root, shared(0));
  const before = fingerprint(root, { times: false });
  const { commit } = await sender.snapshot(label);
  expect(has(commit)).toBe(false);
  await sender.send([commit]);
  expect(has(commit)).toBe(true);
  expect(fingerprint(root, { times: false })).toEqual(before);
});

it("keeps sent untracked files off the branch and out of the user's repository, and sends no secret", async () => {
  const { root, remote, machine } = await sentRun();
  const secret = `API_KEY=${["q7Zp", "4mXv", "9TbK"].join("")}\n`;
  write(root, { "private.txt": "My own notes", ".env": secret });
  const sender = await open(root, shared(0));
  const snapshot = await sender.snapshot(label);
  await sender.send([snapshot.commit]);

  const first = await machine(2);
  write(first.root, { ".env": secret });
  const commit = await edit(first, snapshot.commit, { c: "c", copy: secret });
  await first.publish({ runId: "run", commit, snapshot });
  const tip = git(remote, "rev-parse", "espalier/run");
  await (await machine(3, "--depth=1")).publish({ runId: "run", commit, snapshot });
  expect(git(remote, "rev-parse", "espalier/run")).toBe(tip);
  expect(git(remote, "rev-list", "--objects", "espalier/run")).not.toContain("private.txt");
  const contents = (repository) => git(repository, "cat-file", "--batch-all-objects", "--batch");
  expect(contents(remote)).not.toContain(secret);

  await (await open(root, shared())).apply({ from: snapshot.commit, to: commit });
  expect([readFileSync(join(root, "c"), "utf8"), contents(root).includes("My own notes")]).toEqual(["c", false]);
});

it("leaves the clone that pushes the branch whole, and able to fetch it", async () => {
  const { base, machine } = await sentRun();
  const owner = await machine(2);
  const refs = git(owner.root, "for-each-ref");
  const commit = await edit(owner, base, { c: "c" });
  await owner.publish({ runId: "run", commit });
  expect(git(owner.root, "for-each-ref")).toBe(refs);
  git(owner.root, "fsck", "--strict");
  git(owner.root, "fetch", "-q");
  expect(git(owner.root, "rev-parse", "origin/espalier/run")).toBe(commit);
});

it("mends a clone whose tracking branch names a commit that it lacks", async () => {
  const { root, base, machine } = await sentRun();
  const owner = await machine(2);
  const commit = await edit(owner, base, { c: "c" });
  await owner.publish({ runId: "run", commit });
  write(owner.root, { ".git/refs/remotes/origin/espalier/run": `${commit}\n` });
  git(root, "push", "-q", "origin", "main");
  expect(() => git(owner.root, "fetch", "-q")).toThrow("bad object");
  await fetchRemote({ cwd: owner.root, remote: "origin" });
  expect(git(owner.root, "rev-parse", "origin/main", "origin/espalier/run")).toBe(`${base}\n${commit}`);
  git(owner.root, "fsck", "--strict");
});

it.each(["blob:none", "tree:0"])("lets a clone with the filter %s go on with a run", async (filter) => {
  const { root, remote, base, machine } = await sentRun();
  git(remote, "config", "uploadpack.allowFilter", "true");
  const clone = tempFolder();
  git(clone, "clone", "-q", `--filter=${filter}`, `file://${remote}`, ".");
  git(root, "push", "-q", "origin", "main");
  const first = await edit(await machine(2), base, { "deep/er/c": "c" });
  await fetchRemote({ cwd: clone, remote: "origin" });

  const before = fingerprint(clone, { times: false });
  const partial = await open(clone, shared(3));
  await partial.publish({ runId: "run", commit: await edit(partial, first, { d: "d" }) });
  expect(git(remote, "ls-tree", "-r", "--name-only", "espalier/run")).toBe("a.txt\nb.txt\nd\ndeep/er/c");
  expect(fingerprint(clone, { times: false })).toEqual(before);
});

it("fences an earlier owner out of the run's ref and its branch", async () => {
  const { root, remote, base, machine } = await sentRun();
  const old = await machine(2);
  const commit = await edit(old, base, { c: "c" });
  await machine(3);
  const refs = git(remote, "for-each-ref");
  await expect(old.publish({ runId: "run", commit })).rejects.toMatchObject({ code: "fenced_out" });
  await expect(edit(old, base, { d: "d" })).rejects.toMatchObject({ code: "fenced_out" });
  await expect(machine(2)).rejects.toMatchObject({ code: "fenced_out" });
  await expect(open(root, shared(0))).rejects.toThrow(/already has a run named run/);
  expect(git(remote, "for-each-ref")).toBe(refs);
});

it("moves the branch away from its own commits, but not from a person's", async () => {
  const { root, remote, base, machine } = await sentRun();
  const owner = await machine(2);
  const [one, other] = [await edit(owner, base, { c: "c" }), await edit(owner, base, { d: "d" })];
  for (const commit of [one, other, other]) await owner.publish({ runId: "run", commit });
  expect(git(remote, "rev-parse", "espalier/run")).toBe(other);
  const theirs = commitAll(root, { mine: "mine" });
  git(root, "push", "-qf", "origin", "HEAD:refs/heads/espalier/run");
  await expect(owner.publish({ runId: "run", commit: one })).rejects.toMatchObject({ code: "branch_in_use" });
  expect(git(remote, "rev-parse", "espalier/run")).toBe(theirs);
});

it("waits for a remote that is down, and goes on after a commit that it declines", async () => {
  const { remote, base, machine, has } = await sentRun();
  const owner = await machine(2);
  const lease = await owner.lease(base);
  write(lease.dir, { c: "c" });
  renameSync(join(remote, "HEAD"), join(remote, "away"));
  setTimeout(() => renameSync(join(remote, "away"), join(remote, "HEAD")), 2000);
  expect(has((await lease.capture(label)).commit)).toBe(true);

  const hook =
    '#!/bin/sh\nread old new ref\ngit cat-file -e "$new^2:huge" 2>/dev/null || exit 0\necho Too large\nexit 1\n';
  write(remote, { "hooks/.keep": "" });
  writeFileSync(join(remote, "hooks/pre-receive"), hook, { mode: 0o755 });
  await expect(edit(owner, base, { huge: "x" })).rejects.toMatchObject({
    code: "remote_refused",
    message: expect.stringContaining("Too large"),
  });
  expect(has(await edit(owner, base, { d: "d" }))).toBe(true);
});

it("names a missing remote or run, and shows no password", async () => {
  const { root, remote } = await sentRun();
  git(remote, "update-ref", "-d", ref);
  await expect(open(root, shared())).rejects.toThrow(/does not have run run/);
  git(root, "remote", "set-url", "origin", `file://user:hunter2@${remote}/gone`);
  await expect(open(root, shared())).rejects.toThrow(/^Cannot use the git remote "origin"(?!.*hunter2)/s);
  git(root, "remote", "rename", "origin", "upstream");
  await expect(open(root, shared())).rejects.toThrow(/has no "origin". Set ESPALIER_REMOTE to one of: upstream/);
});
