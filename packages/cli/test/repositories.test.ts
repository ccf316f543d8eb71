import { chmodSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { buggy, fix, writeFiles } from "../../../test-support/project.js";
import { mainJob, setUp } from "./harness.js";

const crlf = (text) => text.replaceAll("\n", "\r\n");

/** Each changes the repository, and may give another folder to run in, or the text that `apply` must leave. */
const states = {
  "no commit and no identity"({ cwd, git }) {
    rmSync(join(cwd, ".git"), { recursive: true });
    git("init", "-q");
  },
  "a detached HEAD": ({ git }) => void git("checkout", "-q", "--detach"),
  "a linked worktree": ({ base, git }) =>
    git("worktree", "add", "-q", join(base, "linked")) || { cwd: join(base, "linked") },
  "spaces and non-ASCII names"({ base, cwd }) {
    writeFiles(cwd, { "naïve 文件.txt": "1" });
    renameSync(cwd, join(base, "mon dépôt 仓库"));
    return { cwd: join(base, "mon dépôt 仓库") };
  },
  "hooks that fail, and required signing"({ cwd, git }) {
    for (const hook of ["pre-commit", "post-checkout", "reference-transaction", "pre-receive"]) {
      writeFiles(cwd, { [`.git/hooks/${hook}`]: `#!/bin/sh\ntouch ${cwd}/hooked; exit 1\n` });
      chmodSync(join(cwd, ".git/hooks", hook), 0o755);
    }
    git("config", "commit.gpgsign", "true");
  },
  "CRLF by autocrlf"({ cwd, git }) {
    git("config", "core.autocrlf", "true");
    writeFiles(cwd, { "sum.js": crlf(buggy["sum.js"]) });
    return { text: crlf(fix["sum.js"]) };
  },
};

it.each(Object.entries(states))("the main job and apply work with %s", async (_, arrange) => {
  const repo = setUp();
  const { cwd = repo.cwd, text = fix["sum.js"] } = arrange(repo) ?? {};
  const { code, stdout, stderr } = await repo.espalier(mainJob, { cwd });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Files changed\n +modified +sum\.js +\+1 -1\n\nBranch\n +espalier\/one/);
  expect((await repo.espalier(["apply", "one"], { cwd })).code).toBe(0);
  expect([readFileSync(join(cwd, "sum.js"), "utf8"), existsSync(join(cwd, "hooked"))]).toEqual([text, false]);
});
