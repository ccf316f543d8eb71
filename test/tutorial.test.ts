import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { bin, setUp } from "../packages/cli/test/harness.js";
import { startGitHub } from "../test-support/github/server.js";
import { describeWith } from "../test-support/services.js";

const blocksOf = (text, language) =>
  [...text.matchAll(/^```(\w+)\n(.*?)^```/gms)].filter(([, each]) => each === language).map(([, , code]) => code);
/** The test installs the command and makes the repository in its own way. */
const commandsOf = (text) => blocksOf(text, "sh").filter((code) => !/npm link|apt-get|YOUR-NAME/.test(code));

describeWith("github")("the tutorial", () => {
  it("leads to a merged pull request, and prints the reports that it and the README show", async () => {
    const github = await startGitHub();
    onTestFinished(() => github.stop());
    const remote = await github.repository();
    const { base, home, env, espalier } = setUp({
      env: { ...remote.env, ESPALIER_CLONE: resolve("."), PRACTICE_URL: remote.remoteUrl },
    });
    mkdirSync(join(base, "linked"));
    symlinkSync(bin, join(base, "linked/espalier"));
    env.PATH += delimiter + join(base, "linked");
    writeFileSync(
      join(home, ".gitconfig"),
      "[user]\nname=Reader\nemail=reader@example.invalid\n[credential]\nhelper=store\n",
    );
    writeFileSync(join(home, ".git-credentials"), remote.remoteUrl.replace("//", `//bot:${remote.bot.token}@`));
    async function follow(text, cwd) {
      const { code, stdout, stderr } = await espalier([commandsOf(text).join("")], { cwd, command: ["sh", "-ec"] });
      expect(code, stderr + stdout).toBe(0);
      return stdout;
    }

    const [before, after] = readFileSync("docs/tutorial.md", "utf8").split("## 7. Merge it");
    const printed = await follow(before, home);
    const reports = [before, readFileSync("README.md", "utf8")].flatMap((text) => blocksOf(text, "text"));
    expect(reports).toHaveLength(2);
    for (const part of reports.flatMap((report) => report.trim().split("\n\n"))) expect(printed).toContain(part);

    const [{ number, body }] = await remote.pulls();
    expect(body).toContain("## Proof: demonstrated");
    await remote.merge(remote.owner, number);
    expect(await follow(after, join(home, "bill"))).toMatch(/a bill among nobody is refused.*pass 4\n/s);
  });
});
