import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow, forkWorkflow, recheckRun, Task } from "@espalier/trellis-runtime";
import { branchNotes, unsavedNotes } from "@espalier/trellis-runtime/projection";
import { expect, it } from "vitest";
import { buggy, fix, project, writeFiles } from "../../../test-support/project.js";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { editing, inspect, run, trellis } from "./harness.js";

const token = ["q7Zp", "4mXv", "9TbK", "2wRd"].join("");
const work = delegate(node("fix", "terra", "execute"));
const copyEnv = (dir) => copyFileSync(join(dir, ".env"), join(dir, "env.txt"));

function withEnv() {
  const repo = project({ ...buggy, ".gitignore": ".env\n*.log\n" });
  writeFiles(repo.cwd, { ".env": `API_KEY=${token}\n` });
  return repo;
}

it("keeps untracked files off the branch of a run, its fork and its recheck, and says so", async () => {
  const repo = project();
  writeFiles(repo.cwd, { ".env.local": `API_KEY=${token}\n`, "notes.md": "Private\n", "package.json": "{}" });
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false, onEvent() {} };
  const tree = <Task id="fix" edits run={async ({ workspace }) => writeFiles(await workspace(), fix) ?? null} />;
  const { runId } = await run(tree, where);
  const workflow = defineWorkflow({ name: "test" }, () => tree);
  const fork = await forkWorkflow(workflow, { ...where, from: runId, at: "fix" });
  const checks = ["node sum.test.js && test -f notes.md && test ! -e .env.local"];
  const recheck = await recheckRun(runId, { ...where, checks, request: "Fix sum", review: false });
  expect(recheck.status).toBe("succeeded");

  for (const id of [runId, fork.runId, recheck.runId]) {
    const { run: view } = await inspect(repo, id);
    expect(repo.git("log", "--format=", "--name-only", `main..${view.branch}`)).toBe("sum.js\npackage.json\n");
    expect(view.warnings).toContainEqual(expect.stringMatching(/look like secrets.*\.env\.local.*include/));
    expect(branchNotes(view)).toEqual([
      expect.stringContaining("uncommitted edits to package.json"),
      expect.stringContaining("the branch lacks: notes.md"),
    ]);
  }
});

it("refuses a node that copies a secret, tells its author why, and shows the value to nobody", async () => {
  const copying = async (call) => {
    copyEnv(await call.workspace());
    return editing(fix)(call);
  };
  const look = delegate(sequence(node("look", "luna", "research", { inputs: ["fix"] })));
  const result = await trellis(
    { root: [work, look], fix: copying },
    { repo: withEnv(), options: { include: [".env"] } },
  );
  expect(result.outcomeOf("fix")).toMatchObject({ code: "policy_violation", change: { merged: false } });
  expect(result.callsOf("root")[1].prompt).toContain("secret content from .env into env.txt");
  expect(result.callsOf("look")[0].prompt).toContain("a + b");
  expect(JSON.stringify(result.events)).not.toContain(token);
});

it("refuses a plain task that copies a secret", async () => {
  const { cwd, stateDir } = withEnv();
  const tree = <Task id="copy" edits run={async ({ workspace }) => copyEnv(await workspace()) ?? null} />;
  const { error, branch } = await run(tree, { cwd, stateDir, include: [".env"] });
  expect([error.code, branch]).toEqual(["policy_violation", undefined]);
  expect(error.message).toContain("from .env into env.txt");
});

it("delivers a forced file, and names an ignored one to the author and the user", async () => {
  const forcing = async (call) => {
    await call.edit({ "kept.log": "Kept", "lost.log": "Lost" });
    execFileSync("git", ["add", "-f", "kept.log"], { cwd: await call.workspace() });
    return complete(call.meta);
  };
  const result = await trellis({ root: work, fix: forcing }, { repo: withEnv() });
  expect(result.onBranch("kept.log")).toBe("Kept");
  expect(result.callsOf("root")[1].prompt).toMatch(/NOT saved.*: lost\.log/);
  expect(unsavedNotes(result)).toEqual([expect.stringMatching(/^fix wrote .*: lost\.log$/)]);
});

it("refuses a conflicted checkout before it calls an agent", async () => {
  const repo = project();
  writeFiles(repo.cwd, fix);
  repo.git("stash", "-q");
  writeFiles(repo.cwd, { "sum.js": "module.exports = () => 5;\n" });
  repo.git("commit", "-qam", "Other");
  expect(() => repo.git("stash", "pop", "-q")).toThrow();
  const { error, calls } = await trellis({ root: work }, { repo, checks: ["true"] });
  expect([error, calls.length]).toMatchObject([{ code: "unresolved_conflict", refused: true }, 0]);
});
