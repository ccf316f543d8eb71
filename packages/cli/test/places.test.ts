import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buggy, fix, project, scratch, writeFiles } from "../../../test-support/project.js";
import { asReleased } from "../../../test-support/released-state.js";
import { mainJob, setUp } from "./harness.js";

const isFixed = (root) => readFileSync(join(root, "sum.js"), "utf8") === fix["sum.js"];
const clone = (from, to) => execFileSync("git", ["clone", "-q", from, to]);

async function succeed(repo, args, cwd) {
  const result = await repo.espalier(args, { cwd });
  expect(result.code, result.stdout + result.stderr).toBe(0);
  return result;
}

it("apply changes the checkout that it is typed in, and no other", async () => {
  const repo = setUp();
  const [linked, copy, moved] = ["linked", "copy", "moved"].map((name) => join(repo.base, name));
  for (const command of ["ps", "doctor"]) await repo.espalier([command]);
  expect(repo.read(".git/config")).not.toContain("espalier");
  await succeed(repo, mainJob);
  repo.git("worktree", "add", "-q", linked);
  cpSync(repo.cwd, copy, { recursive: true });
  for (const root of [linked, copy]) {
    expect((await succeed(repo, ["apply", "one"], root)).stdout).toContain(`1 file in ${root}.`);
    expect([isFixed(root), isFixed(repo.cwd)]).toEqual([true, false]);
  }

  renameSync(repo.cwd, moved);
  clone(moved, repo.cwd);
  for (const cwd of [repo.cwd, project().cwd]) {
    const refused = await repo.espalier(["apply", "one", "--force"], { cwd });
    expect([refused.code, refused.stderr, isFixed(cwd)]).toEqual([1, expect.stringContaining("is another one"), false]);
  }
  expect((await repo.espalier(["apply", "one"], { cwd: repo.home })).stderr).toContain("no longer there");
  expect((await succeed(repo, ["diff", "one"], repo.home)).stdout).toContain("+module.exports");

  expect([isFixed(moved), isFixed(repo.cwd)]).toEqual([false, false]);

  rmSync(repo.cwd, { recursive: true });
  renameSync(moved, repo.cwd);
  expect((await succeed(repo, ["apply", "one"], repo.home)).stdout).toContain(`1 file in ${repo.cwd}.`);
});

it("apply refuses a branch that lacks the run's base, unless its files are the same or it is forced", async () => {
  const repo = setUp();
  const commit = (files) => {
    writeFiles(repo.cwd, files);
    repo.git("add", ".");
    repo.git("commit", "-qm", "More");
  };
  const applied = async (...flags) => {
    const { stderr } = await succeed(repo, ["apply", "one", ...flags]);
    expect(isFixed(repo.cwd)).toBe(true);
    repo.git("checkout", "-q", "sum.js");
    return stderr;
  };
  repo.git("branch", "old");
  commit({ "base.txt": "base\n" });
  await succeed(repo, mainJob);
  expect(await applied()).toBe("");
  commit({ "later.txt": "later\n" });
  expect(await applied()).toMatch(/^main has moved on[^\n]*\n$/);

  repo.git("checkout", "-q", "old");
  const { code, stderr } = await repo.espalier(["apply", "one"]);
  expect([code, repo.git("status", "--porcelain")]).toEqual([1, ""]);
  expect(stderr).toMatch(/made on another base.*espalier recheck one --onto old/s);
  expect(await applied("--force")).toContain("made on another base");
  await succeed(repo, ["recheck", "one", "--onto", "old", "--run-id", "two"]);
  expect((await succeed(repo, ["apply", "two"])).stderr).toBe("");
  repo.git("checkout", "-q", "sum.js");

  writeFiles(repo.cwd, { "base.txt": "base\n" });
  repo.git("add", ".");
  repo.git("commit", "-qm", "The same files");
  expect(await applied()).toContain("files are the same");
});

const workflow = `
import { existsSync, writeFileSync } from "node:fs";
import { defineWorkflow, Sequence, Task } from "@espalier/trellis-runtime";
const agent = { id: "editor", async generate({ workspace }) {
  writeFileSync((await workspace()) + "/new.txt", "new");
  return { text: "Done" };
} };
const reader = { id: "reader", generate: async () => ({ text: "Learned" }) };
const gate = () => { if (!existsSync(process.env.SCRIPT_DIR + "/open")) throw new Error("Closed"); return null; };
export default defineWorkflow({ name: "edit" }, () => Sequence({ children: [
  Task({ id: "look", agent: reader, memory: { bank: "shop", retain: "on-complete" }, children: "Look" }),
  Task({ id: "edit", agent, edits: true, children: "Edit" }),
  Task({ id: "gate", run: gate }),
] }));
`;

describe.each([
  ["the project's state folder", false],
  ["ESPALIER_HOME", true],
])("after a rename, with %s", (_, isShared) => {
  it.each(["this version", "version 0.1"])("every command works on a run of %s from a subfolder", async (version) => {
    const home = join(scratch(), "state");
    const repo = setUp({ files: { ...buggy, "sub/flow.mjs": workflow }, env: isShared ? { ESPALIER_HOME: home } : {} });
    const begun = await repo.espalier(["workflow", "run", "flow.mjs", "--run-id", "one"], {
      cwd: join(repo.cwd, "sub"),
    });
    expect(begun.stdout).toContain("Closed");
    const states = join(repo.home, ".local/state/espalier");
    if (version === "version 0.1") asReleased(repo.cwd, isShared ? home : join(states, readdirSync(states)[0]));
    const moved = join(repo.base, "moved");
    renameSync(repo.cwd, moved);
    clone(moved, repo.cwd);
    writeFiles(repo.cwd, { "sub/flow.mjs": 'throw new Error("The clone\'s workflow was loaded");' });
    writeFiles(repo.base, { open: "" });
    const inMoved = async (...args) => (await succeed(repo, args, moved)).stdout;

    expect(await inMoved("ps")).toMatch(/one +failed/);
    if (!isShared) expect(await repo.json("ps")).toEqual([]);
    expect(await inMoved("memory", "list", "--bank", "shop")).toContain("Learned");
    expect(await inMoved("diff", "one", "--stat")).toMatch(/added +new\.txt/);
    await inMoved("fork", "one", "--at", "gate", "--run-id", "fork");
    await succeed(repo, ["resume", "one"], isShared && version === "version 0.1" ? moved : repo.home);
    const checks = ["--check", "test -f new.txt", "--request", "Add a file", "--no-review"];
    await inMoved("recheck", "fork", ...checks, "--run-id", "again");
    expect((await repo.espalier(["apply", "one"])).code).toBe(1);
    await inMoved("apply", "again");
    expect([moved, repo.cwd].map((root) => existsSync(join(root, "sub/new.txt")))).toEqual([true, false]);
    expect(repo.git("branch", "--list", "espalier/*")).toBe("");
    expect(await inMoved("prune")).toMatch(/^Freed .* 1 idle worktree, and the commits of applied runs\.\n$/);
  });
});
