import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { bin } from "../../../../test-support/git/service.js";
import { describeWith } from "../../../../test-support/services.js";
import { tempFolder, write } from "../../test/folders.js";
import { git, repository, start } from "../../test/repositories.js";
import { findCheckout } from "./checkout.js";

function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

it("gives git's words for another user's checkout, unless it is called safe", async () => {
  const [root, folder] = [repository(), tempFolder()];
  // Only root could give the folder away, so git is told to take it for another's.
  const script = `#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 PATH="\${PATH#*:}" exec git "$@"\n`;
  writeFileSync(join(folder, "git"), script, { mode: 0o755 });
  stubEnv({ PATH: folder + delimiter + process.env.PATH });
  await expect(findCheckout(root)).rejects.toThrow(/dubious ownership.*safe\.directory/s);
  stubEnv({ GIT_CONFIG_COUNT: "2", GIT_CONFIG_KEY_0: "core.bare", GIT_CONFIG_VALUE_0: "true" });
  stubEnv({ GIT_CONFIG_KEY_1: "safe.directory", GIT_CONFIG_VALUE_1: root });
  expect(await findCheckout(root)).toBe(root);
  const { workspace, base } = await start(root);
  expect(await workspace.listFiles(base)).toEqual(["a.txt"]);
});

describeWith("recentGit")("with a recent git", () => {
  it("takes an optional file of ignore rules, be it there or not", async () => {
    const [root, folder] = [repository(), tempFolder()];
    stubEnv({ PATH: bin + delimiter + process.env.PATH });
    git(root, "config", "core.excludesFile", `:(optional)${join(folder, "rules")}`);
    write(root, { "notes.log": "" });
    expect((await start(root)).filesIn()).toEqual(["a.txt", "notes.log"]);
    write(folder, { rules: "*.log\n" });
    expect((await start(root)).filesIn()).toEqual(["a.txt"]);
  });
});
