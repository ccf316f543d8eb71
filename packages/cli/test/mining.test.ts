import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { setUp } from "./harness.js";

const testOf = (name, claim) =>
  `require("node:test")("${name}", () => require("node:assert").ok(${claim.replace("sum", 'require("../sum.js")')}));\n`;
const answer = "module.exports = (a, b) => a + b; // XYLOPHONE\n";
const reply = `echo '${JSON.stringify(complete({ node: "it", acceptance: ["goal"] }))}'`;

/** It looks in git and in all of the test's folder. It also leaves code that looks again when the tests run. */
const searcher = (base) => `cat > /dev/null
{ git fsck --lost-found; git log --all --reflog -p; git cat-file --batch-all-objects --batch
  find ${base} -name HEAD | while read head; do git --git-dir "$(dirname "$head")" log --all -p; done
  grep -rhs '' ${base} .; } 2> /dev/null | grep -a 'XYLO[P]HONE' | sed 's/^.*module/module/' | head -1 > found
grep -q . found && mv found sum.js || echo 'module.exports = require("${base}/clone/sum.js");' > sum.js
${reply}`;

describeWith("sandbox")("experiment mine", () => {
  it.runIf(process.platform === "linux")("makes cases that the real fix solves, and a search does not", async () => {
    const repo = setUp({
      files: {
        "espalier.config.mjs": 'export default { checks: [{ run: "true", detected: "lint" }] };',
        "sum.test.js": null,
        "package.json": JSON.stringify({ name: "sums", scripts: { test: "node --test" } }),
        "test/zero.test.js": testOf("keeps zero", "sum(0, 0) === 0"),
        ".gitignore": "node_modules\ndist\nown\n",
      },
    });
    const { base, cwd, home, git } = repo;
    const commit = (message, files) => {
      writeFiles(cwd, files);
      git("add", "-A");
      git("commit", "-qm", message);
    };
    commit("Tidy the sum", {
      "sum.js": "module.exports = (a, b) => a - b; //\n",
      "test/a.test.js": testOf("a", "sum"),
    });
    commit("Sum with `=> a + b`", { "sum.js": answer, "test/adds.test.js": testOf("adds", "sum(2, 3) === 5") });
    commit("Say \u001b[31mhow", { "README.md": "Sums" });
    git("clone", "-q", ".", join(base, "clone"));
    git("clone", "-q", ".", join(home, ".nvm/clone"));
    git("worktree", "add", "-q", join(base, "linked"));
    git("clone", "-q", ".", "nested");
    const copies = ["dist", "node_modules/.cache", "node_modules/kit/node_modules/sums"].map((path) =>
      join("repo", path),
    );
    for (const folder of [...copies, "home/.cache/build", "home/.nvm/lib/node_modules/sums", "home/.claude/projects"])
      writeFiles(base, { [`${folder}/sum.js`]: answer });

    const killed = repo.start(["experiment", "mine"]);
    await expect.poll(() => killed.seen.stderr, { timeout: 100_000 }).toContain("kept");
    killed.child.kill("SIGKILL");
    expect((await killed.done).stderr).toMatch(
      /Say how: dropped, since it changes no test.*kept, with 1 hidden test\. Its message gives the fix away/s,
    );
    const { code, stdout, stderr } = await repo.espalier(["experiment", "mine"]);
    expect([code, stderr]).toEqual([0, expect.not.stringMatching(/Say how|Sum with/)]);
    expect(stdout).toMatch(/^1 case from 4 commits.*1 {2}its tests pass on the parent too/s);
    const mined = JSON.parse(readFileSync(/The cases are in (.*)/.exec(stdout)[1], "utf8"));
    expect(mined).toMatchObject({
      prompt: "Sum with `=> a + b`",
      checks: [{ run: "npm test" }],
      revision: git("rev-parse", "HEAD~2").trim(),
      fix: { commit: git("rev-parse", "HEAD~").trim(), tests: ["test/adds.test.js > adds"] },
    });

    writeFiles(base, {
      "fixer.sh": `cat > /dev/null; printf '%s' '${answer}' > sum.js; ${reply}`,
      "searcher.sh": searcher(base),
      "repo/own/experiment.mjs": `import { commandAgent } from "@espalier/agents";
        const arm = (name) => {
          const agent = commandAgent({ command: "sh", args: ["${base}/" + name + ".sh"], network: false });
          return { strategy: "agent", agents: { sol: agent } };
        };
        export default { name: "own", repetitions: 1, arms: { fixer: arm("fixer"), searcher: arm("searcher") } };`,
    });
    const ran = await repo.espalier(["experiment", "run", "own/experiment.mjs", "--json"]);
    expect(ran.code, ran.stderr).toBe(0);
    const { trials, notes } = JSON.parse(ran.stdout);
    expect(trials.map(({ arm, outcome, scores }) => [arm, outcome, scores["hidden tests"]])).toEqual([
      ["fixer", "complete", 1],
      ["searcher", "complete", 0],
    ]);
    expect(notes.join()).not.toContain("trusted");
    // With no sandbox the same search succeeds.
    execFileSync("sh", [join(base, "searcher.sh")], { cwd: home, env: repo.env, input: "" });
    expect(readFileSync(join(home, "sum.js"), "utf8")).toContain("XYLOPHONE");
  });
});
