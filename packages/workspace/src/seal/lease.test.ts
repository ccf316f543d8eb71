import { existsSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { project, writeFiles } from "../../../../test-support/project.js";
import { setEnv } from "../../test/folders.js";
import { findSeal, openWorkspace } from "../index.js";

it("gives a sealed worktree no cache, no output, and no time that tells which file was changed later", async () => {
  const { cwd, stateDir, git } = project({ "a.js": "old", "b.js": "same", ".gitignore": "dist\nnode_modules\n" });
  const ignored = ["node_modules/kit/a.js", "node_modules/.package-lock.json", "node_modules/.cache/a.js", "dist/a.js"];
  writeFiles(cwd, Object.fromEntries(["a.js", ...ignored].map((path) => [path, "new"])));
  git("commit", "-qam", "Later");
  utimesSync(join(cwd, "b.js"), 1000, 1000);
  const place = { cwd, stateDir, sandbox: false };
  const workspace = await openWorkspace({ ...place, seal: await findSeal(place) });
  onTestFinished(() => workspace.close());
  const { commit } = await workspace.snapshot({ runId: "run", revision: "HEAD~" });
  const { dir, stale } = await workspace.lease(commit);
  expect(ignored.map((path) => existsSync(join(dir, path)))).toEqual([true, true, false, false]);
  expect(stale).toEqual(["dist"]);
  expect(statSync(join(dir, "b.js")).mtimeMs).toBeGreaterThan(statSync(join(cwd, "a.js")).mtimeMs);
});

it("hides the project where it is installed under an alias, and shows no folder of another clone that is on the PATH", async () => {
  const manifest = '{ "name": "cart" }';
  const { base, cwd, stateDir, git } = project({ "package.json": manifest, "bin/cart": "" });
  writeFiles(cwd, {
    "node_modules/released/package.json": manifest,
    "node_modules/kit/package.json": '{ "name": "kit" }',
  });
  writeFiles(base, { "tools/bin/tool": "" });
  git("clone", "-q", ".", join(base, "clone"));
  setEnv({ PATH: `${process.env.PATH}:${base}/clone/bin:${base}/tools/bin` });
  const { shown, hidden } = await findSeal({ cwd, stateDir, sandbox: false });
  expect(shown.filter((path) => path.startsWith(base) && path.endsWith("bin"))).toEqual([join(base, "tools/bin")]);
  expect(hidden.filter((path) => path.startsWith(cwd))).toEqual([join(cwd, "node_modules/released")]);
});
