import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { scratch, writeFiles } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { openingsIn } from "../src/experiment/isolation.js";
import { inOrderOfTime } from "../src/mine/history.js";
import { mineCases } from "../src/mine/mine.js";
import { howItGivesAway, requestIn, saysEnough } from "../src/mine/request.js";
import { Stock } from "../src/mine/stock.js";
import { confirmed } from "../src/mine/verdict.js";
import { bench, cast } from "./harness.js";

const patch = `--- a/cart.js
+++ b/cart.js
-  return Math.floor(total * rate);
+  // Refunds were a cent short
+  if (lines.length === 0) return 0;
+  return Math.round(total * rate);
`;

it.each([
  ["Add if (lines.length === 0) return 0 to total()", /quotes a line of the fix/],
  ["Check `lines.length === 0` first", /quotes a part of the fix/],
  ["Use Math.round instead of Math.floor.", /names the edit/],
  ["Refunds: floor -> round", /names the edit/],
  ["Undo it\n\nThis reverts commit 1234abc.", /commit to revert/],
  ["Refunds were a cent short", undefined],
  ["`total * rate` should give 3 instead of 2 for an empty cart", undefined],
])("tells whether %j gives the fix away", (message, how) => {
  expect(howItGivesAway(message, patch)).toEqual(how && expect.stringMatching(how));
});

it("takes a message without its trailers, and only if it says what to do", () => {
  expect(requestIn("Round up\r\n\r\nSigned-off-by: A <a@b>\n(cherry picked from commit 12ab)\n")).toBe("Round up");
  const messages = ["Fixes #12", "fix issue 12, add tests", "Round refunds", "修复退款金额的舍入错误"];
  expect(messages.map(saysEnough)).toEqual([false, false, true, true]);
});

it("dates no commit before its parent", () => {
  const commits = inOrderOfTime(["50 a", "10 b a", "70 c a", "60 d b c"]);
  expect(commits.map(({ id, timeMs }) => `${id} ${timeMs}`)).toEqual(["d 70001", "c 70000", "b 50001", "a 50000"]);
});

it("keeps only the tests that do the same in a second run", () => {
  const run = (statuses) => {
    const tests = Object.entries(statuses).map(([name, status]) => ({ name, status }));
    return [{ command: "test", passed: false, exitCode: 1, report: { tests, notLoaded: [], endedEarly: [] } }];
  };
  const onCommit = run({ a: "passed", b: "failed", c: "passed", old: "failed" });
  const onParent = run({ a: "failed", b: "failed", c: "passed" });
  const kept = confirmed({ tests: ["a", "b", "c"], excused: [] }, { onCommit, onParent });
  expect(kept).toEqual({ tests: ["a"], excused: ["b", "old", "c"] });
  expect(confirmed({ tests: ["b", "c"], excused: [] }, { onCommit, onParent })).toMatchObject({ reason: "flaky" });
});

it("adds cases in the order of time, keeps the user's edits, and reads a log that a kill cut short", async () => {
  const dir = scratch();
  const paths = { file: join(dir, "cases.jsonl"), log: join(dir, "log") };
  const found = (digit) => {
    const fix = { commit: digit.repeat(40), tests: ["t"] };
    const one = { id: digit, prompt: "Mined", time: `202${digit}-01-01`, revision: "r", checks: ["c"], fix };
    return { commit: fix.commit, subject: "Mined", case: one };
  };
  const prompts = () => readFileSync(paths.file, "utf8").match(/(?<="prompt": ?")\w+/g);
  await (await Stock.open(paths)).add(found("3"));
  writeFileSync(paths.file, `${readFileSync(paths.file, "utf8").replace("Mined", "Edited")}{ "prompt": "Own" }\n`);
  writeFileSync(paths.log, '\n{"commit":"2', { flag: "a" });
  await (await Stock.open(paths)).add(found("1"));
  expect(prompts()).toEqual(["Own", "Mined", "Edited"]);
  await Stock.open({ ...paths, fresh: true });
  expect(prompts()).toEqual(["Own"]);
});

it.runIf(process.platform === "linux").each([
  [{}, undefined],
  [{ sandbox: false }, /sandbox: false/],
  [{ sandbox: { network: true } }, /have the network/],
  [{ isRemote: true }, /on workers/],
  [{ laterBank: "shop" }, /"shop" has memories from after/],
  [{ agents: [{ id: "own" }] }, /Nothing confines the agent own/],
  [{ agents: [{ id: "cli", enforcement: () => ({ enforced: ["writes"] }) }] }, /cli has the network/],
])("names the way to an answer that %j leaves open", (setting, opening) => {
  const found = openingsIn({ sandbox: { network: false }, agents: [], isRemote: false, ...setting });
  expect(found).toEqual(opening ? [expect.stringMatching(opening)] : []);
});

const fixed = "module.exports = (one, other) => one + other;\n";

async function history() {
  const files = { "sum.js": "minus", "check.sh": "sh test/sum.sh", "test/sum.sh": "true", ".gitignore": "dist" };
  const repo = await bench({ files });
  writeFiles(repo.cwd, { "sum.js": fixed, "test/sum.sh": "grep -F ' + ' sum.js", "dist/sum.js": fixed });
  repo.git("commit", "-qam", "Add");
  const fix = { commit: repo.git("rev-parse", "HEAD").trim(), tests: ["sh check.sh"] };
  return { ...repo, mined: { prompt: "Add", revision: "HEAD~", checks: ["sh check.sh"], fix, time: "2020-01-02" } };
}

it("scores a trial by the fix's tests, whatever it did to the tests and their script", async () => {
  const { run, mined } = await history();
  const edits = {
    own: { "sum.js": "a + b", "test/sum.sh": "false" },
    weakened: { "test/sum.sh": "exit 0", "check.sh": "exit 0" },
  };
  const { agents } = cast(async (request) =>
    writeFiles(await request.workspace(), edits[/Do it: (\w+)/.exec(request.prompt)[1]]),
  );
  const { trials, notes } = await run({
    agents,
    arms: { alone: { strategy: "agent" } },
    cases: Object.keys(edits).map((id) => ({ ...mined, id, prompt: `Do it: ${id}` })),
  });
  const scores = Object.fromEntries(trials.map((trial) => [trial.case, [trial.outcome, trial.scores["hidden tests"]]]));
  expect(scores).toEqual({ own: ["complete", 1], weakened: ["complete", 0] });
  expect(notes).toEqual([expect.stringMatching(/trusted not to look.*sandbox: false/)]);
});

it("mines nothing until the tests run, and gives each case the folder and the leniency that it was mined with", async () => {
  const { cwd, stateDir, base, git, run } = await bench({
    files: { "app/sum.js": "module.exports = 0;", "app/test/sum.test.js": "" },
  });
  const test = 'require("node:test")("adds", () => require("node:assert").ok(require("../sum.js")));';
  writeFiles(cwd, { "app/sum.js": "module.exports = 1;", "app/test/sum.test.js": test });
  git("commit", "-qam", "Add two numbers");
  const check = `test -f ${base}/installed && node --test`;
  const options = { cwd: join(cwd, "app"), stateDir, sandbox: false, checks: [check], allowFailing: true };
  await expect(mineCases(options)).rejects.toThrow(/No test passes.*Install/);
  writeFiles(base, { installed: "" });
  const { findings } = await mineCases(options);
  expect(findings[0]).toMatchObject({ case: { checks: [{ run: check, detected: "test" }] } });
  await expect(mineCases({ ...options, cwd })).rejects.toThrow(/mined in the folder app.*--out/);
  await expect(run({ agents: cast().agents, cases: undefined })).rejects.toThrow(/mined in the folder app/);
});

it("refuses, before any call, an experiment whose agents could come by a fix", async () => {
  const { run, mined, cwd } = await history();
  const { agent, agents } = cast();
  const refused = (experiment, options?) => expect(run({ agents, cases: [mined], ...experiment }, options)).rejects;
  await refused({ trustAgents: false }).toThrow(/could read the answers.*sandbox: false.*trustAgents: true/s);
  await refused({ trustAgents: false, cases: [{ prompt: "Add", revision: "HEAD~" }] }).toThrow(
    /could read the answers/,
  );
  await refused({ cases: [{ ...mined, revision: "HEAD" }] }).toThrow(/revision that has its fix/);
  await refused({}, { include: ["dist"] }).toThrow(/fix of the case "case-1" is quoted in the included file dist/);
  const cases = [mined, { prompt: "Later", time: "2020-01-01" }];
  await refused({ cases, arms: { a: { memory: true } } }).toThrow(/could learn the fix of the case "case-1"/);
  mkdirSync(join(cwd, "inside"));
  await refused({ readable: ["inside"] }).toThrow(/cannot be made readable/);
  expect(agent.calls).toEqual([]);
});

describeWith("sandbox")("a check that needs a folder beside the project", () => {
  it.runIf(process.platform === "linux")("refuses a sealed experiment until that folder is readable", async () => {
    const { run, base } = await history();
    writeFiles(base, { "kit/tool": "" });
    const cases = [{ prompt: "Add", revision: "HEAD~", checks: ["cat ../kit/tool"] }];
    const experiment = { agents: cast().agents, arms: { alone: { strategy: "agent" } }, cases };
    await expect(run(experiment, { sandbox: true })).rejects.toThrow(/fails only because.*"readable".*No such file/s);
    expect((await run({ ...experiment, readable: ["../kit"] }, { sandbox: true })).status).toBe("succeeded");
  });
});
