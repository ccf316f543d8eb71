import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that is removed when the test ends. */
export function scratch() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "espalier-test-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}

/** A null deletes the file. */
export function writeFiles(dir, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    if (text === null) rmSync(join(dir, path));
    else writeFileSync(join(dir, path), text);
  }
}

export const buggy = {
  "package.json": JSON.stringify({ name: "sums", scripts: { test: "node sum.test.js" } }, null, 2),
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.js": 'require("node:assert").equal(require("./sum.js")(2, 3), 5);\n',
};
export const fix = { "sum.js": "module.exports = (a, b) => a + b;\n" };

/** A real repository with one commit, beside an empty home and state folder. */
export function project(files = buggy) {
  const base = scratch();
  const [cwd, home, stateDir] = ["repo", "home", "state"].map((name) => join(base, name));
  for (const dir of [cwd, home]) mkdirSync(dir);
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: home },
      encoding: "utf8",
    });
  writeFiles(cwd, files);
  git("init", "-qb", "main");
  git("add", ".");
  git("commit", "-qm", "Start", "--allow-empty");
  return { base, cwd, home, stateDir, git };
}
