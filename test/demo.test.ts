import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";
import { cleanPath } from "../test-support/clean-path.js";
import { scratch } from "../test-support/project.js";

it("the demo runs with no key, says that it is scripted, catches a first try, and prints a next command that works", () => {
  const env = { PATH: cleanPath(), HOME: scratch(), TMPDIR: scratch() };
  const node = (...args) => spawnSync(process.execPath, args, { env, encoding: "utf8" });
  const { status, stdout, stderr } = node("examples/demo/run.mjs");
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(
    /are scripted.*\$ espalier run ".*succeeded: complete.*demonstrated.*no cent of 1000 is lost/s,
  );
  expect(stderr).toMatch(/Checks: npm test \(found: test\).*nobody pays more.*terra-again/s);
  expect(node("bin/espalier.js", "diff", stdout.match(/espalier diff (\S+)/)[1]).stdout).toContain("cents % people");
});
