// The proof, through the built command and in the sandbox.

import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { findProgram } from "@espalier/workspace";
import { describe, expect, it } from "vitest";
import { cleanPath } from "../../../test-support/clean-path.js";
import { describeWith } from "../../../test-support/services.js";
import { countTest, fixedCart, newTest, shop, testFile } from "../../../test-support/shop.mjs";
import { editTask, fileJob, npmTest, request, shopJob, shopWith, workflowFile } from "./shop-harness.js";

const comment = { "cart.js": `// Counts matter.\n${shop["cart.js"]}` };
const countTestName = "test/count.test.js > multiplies by count";

/** The report for a person must name the cause, and the change must not be applied by mistake. */
async function expectFailure(repo, args, cause) {
  const { code, stdout, stderr } = await repo.espalier(args);
  expect(code, stderr + stdout).toBe(1);
  expect(stdout).toMatch(/^Run one failed/);
  expect(stdout).toMatch(cause);
  expect((await repo.espalier(["apply", "one"])).code).not.toBe(0);
  expect(repo.git("status", "--porcelain")).toBe("");
}

describeWith("sandbox")("a run whose checks end green exits 1", () => {
  const idleTest = testFile('test("one item", () => { assert.equal(total([{ price: 2, count: 1 }]), 2); });');
  const specialCase = shop["cart.js"].replace("=> items.", "=> items[0]?.count === 3 ? 6 : items.");
  const snapshotTest = testFile(`const fs = require("node:fs");
test("matches its snapshot", () => {
  const [path, text] = [__dirname + "/total.snap", String(total([{ price: 2, count: 3 }]))];
  if (!fs.existsSync(path)) fs.writeFileSync(path, text);
  assert.equal(fs.readFileSync(path, "utf8"), text);
});`);
  const objecting = (to, finding) => ({ objection: { to, finding } });

  it.each([
    [
      "the worker only adds a comment",
      { edits: comment, plan: objecting("NO TEST goes from failing to passing", "Only a comment was added") },
      /review did not pass: Only a comment was added/,
    ],
    [
      "the worker only adds a test that the old code passes too",
      { edits: { "test/one.test.js": idleTest }, plan: objecting("PASS ON THE OLD CODE TOO", "The test is idle") },
      /review did not pass: The test is idle/,
    ],
    ["the only change is refused for its paths", { plan: { paths: ["docs"] } }, /no change was merged.*outside docs/s],
    [
      "a review node fails and the root says complete",
      { plan: { review: true, answers: { review: { verdict: "fail", findings: ["A count of 0 is lost"] } } } },
      /review failed the change.*A count of 0 is lost/s,
    ],
    [
      "the source special-cases the test's input",
      { edits: { ...countTest, "cart.js": specialCase }, plan: objecting("count === 3 ? 6", "It special-cases 3") },
      /review did not pass: It special-cases 3/,
    ],
    [
      "the only new test is skipped",
      { edits: { ...comment, "test/count.test.js": testFile(newTest.replace("test(", "test.skip(")) } },
      /Every new test was skipped.*multiplies by count/s,
    ],
    [
      "the check writes the missing snapshot for itself",
      { edits: { "test/snap.test.js": snapshotTest } },
      /wrote a snapshot.*total\.snap/s,
    ],
  ])("when %s", (_, options, cause) => expectFailure(shopWith(options), [...shopJob, ...npmTest], cause));

  it("when a task after the Trellis breaks what it proved", async () => {
    const trellis = `<Trellis prompt="${request}" agents={agents} checks={["npm test"]} />`;
    const repo = shopWith({ files: { "flow.tsx": workflowFile(trellis + editTask(comment)) } });
    await expectFailure(repo, fileJob, /changed after "trellis" was proven.*multiplies by count/s);
  });
});

describeWith("sandbox")("in a crate", () => {
  describeWith("cargo")("whose tests are inside src/lib.rs", () => {
    const test = (name, body) => `    #[test]\n    fn ${name}() {\n        ${body};\n    }\n`;
    const lib = (sum, ...tests) => ({
      "src/lib.rs": `pub fn total(items: &[(u32, u32)]) -> u32 {\n    items.iter().map(|item| ${sum}).sum()\n}\n
#[cfg(test)]\nmod tests {\n    use super::*;\n${test("empty", "assert_eq!(total(&[]), 0)")}${tests.join("")}}\n`,
    });
    const counts = (expected) => test("counts", `assert_eq!(total(&[(2, 3)]), ${expected})`);
    const cargoTest = [...shopJob, "--check", "cargo test"];

    function crate(base, options) {
      const manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n';
      const without = Object.fromEntries(Object.keys(shop).map((path) => [path, null]));
      const tools = ["cargo", "cc"].map((name) => dirname(findProgram(name, { path: process.env.PATH })));
      const env = {
        PATH: [cleanPath(), ...tools].join(delimiter),
        RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
      };
      const files = { ...without, "Cargo.toml": manifest, ".gitignore": "target\nCargo.lock\n", ...base };
      return shopWith({ files, env, ...options });
    }

    it("a fix with its test is demonstrated", async () => {
      const repo = crate(lib("item.0"), { edits: lib("item.0 * item.1", counts(6)) });
      expect((await repo.ends(0, cargoTest)).proof).toMatchObject({
        level: "demonstrated",
        fixed: ["src/lib.rs > tests > counts"],
      });
    });

    it("a test that gets the wrong value as its expectation demonstrates nothing, and goes to the review", async () => {
      const objection = { to: "in their original form, fail on the new code", finding: "counts now expects 2" };
      const repo = crate(lib("item.0", counts(6)), { edits: lib("item.0", counts(2)), plan: { objection } });
      await expectFailure(repo, cargoTest, /review did not pass: counts now expects 2/);
      expect((await repo.json("inspect", "one")).run.output.proof.fixed).toEqual([]);
    });
  });
});

describeWith("sandbox")("the terms of a proof", () => {
  const oldFailure = { "test/old.test.js": testFile('test("is unrelated", () => { assert.fail(); });') };
  const job = [...shopJob, ...npmTest];

  it("by default, a fix with its test is demonstrated, and one without a test is reviewed", async () => {
    const repo = shopWith();
    expect((await repo.ends(0, job)).proof).toMatchObject({
      level: "demonstrated",
      fixed: [countTestName],
      review: { passed: true, agent: "terra", independent: true },
    });
    expect((await repo.json("inspect", "one")).run.enforcement.checks.enforced).toContain("writes");
    repo.changePlan({ edits: { fix: fixedCart } });
    expect((await repo.ends(0, [...job, "--run-id", "two"])).proof).toMatchObject({ level: "reviewed", fixed: [] });
  });

  it("by default, an old failure fails the run, and the user is told before any call", async () => {
    const { code, stdout, stderr } = await shopWith({ files: oldFailure }).espalier(job);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/is unrelated.*--allow-failing/s)]);
    expect(stderr).toMatch(/must pass after it.*--allow-failing.*\(sol /s);
  });

  describe.each(["a flag", "the config"])("from %s", (source) => {
    const given = (flags, config, options) =>
      source === "a flag" ? [shopWith(options), [...job, ...flags]] : [shopWith({ ...options, config }), job];

    it("allow an old failure to stay", async () => {
      const [repo, args] = given(["--allow-failing"], "allowFailing: true", { files: oldFailure });
      expect((await repo.ends(0, args)).proof).toMatchObject({
        level: "demonstrated",
        stillFailing: ["test/old.test.js > is unrelated"],
      });
    });

    it("turn the review off, so that only a demonstrated change succeeds", async () => {
      const [repo, args] = given(["--no-review"], "review: false");
      expect((await repo.ends(0, args)).proof).toMatchObject({ level: "demonstrated", review: null });
      repo.changePlan({ edits: { fix: fixedCart } });
      expect((await repo.ends(1, [...args, "--run-id", "two"])).reasons).toEqual([
        expect.stringMatching(/No test fails without the change.*Without a review/),
      ]);
      expect(repo.reviews()).toBe(0);
    });

    it("require a demonstrated change, also on a resume", async () => {
      const [repo, args] = given(["--require", "demonstrated"], 'require: "demonstrated"', { edits: fixedCart });
      const refused = { proof: { level: "reviewed" }, reasons: [expect.stringMatching(/demonstrated is required/)] };
      expect(await repo.ends(1, args)).toMatchObject(refused);
      expect(await repo.ends(1, ["resume", "one"])).toMatchObject(refused);
    });
  });

  it.each([
    [["--require", "reviewed"], "", /Allowed choices are demonstrated/],
    [[], 'require: "reviewed"', /require: .*"demonstrated"/],
    [[], 'checks: [{ run: "npm test", reports: "*.xml" }]', /"reports"|\{ run, report \}/],
  ])("are refused before any call when given as %j or %j", async (flags, config, message) => {
    const repo = shopWith({ config });
    expect(await repo.espalier([...job, ...flags])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(repo.calls()).toEqual([]);
  });

  describe.each([
    ["its own folder", ""],
    ["a subfolder", "docs"],
  ])("in a config, with the command typed in %s", (_, folder) => {
    // A runner that nothing recognises. Each case is a file with a cart and its total.
    const runner = `const fs = require("node:fs");
const cases = fs.readdirSync("cases").map((name) => {
  const { items, expected } = JSON.parse(fs.readFileSync("cases/" + name));
  const passed = require("./cart.js").total(items) === expected;
  if (!passed) process.exitCode = 1;
  return '<testcase name="' + name + '">' + (passed ? "" : '<failure message="Wrong total"/>') + "</testcase>";
});
fs.mkdirSync("out", { recursive: true });
fs.writeFileSync("out/cases.xml", '<testsuite name="cases">' + cases.join("") + "</testsuite>");`;
    const files = { "judge.js": runner, "cases/empty": '{ "items": [], "expected": 0 }', "docs/index.md": "Docs\n" };
    const change = { ...fixedCart, "cases/count": '{ "items": [{ "price": 2, "count": 3 }], "expected": 6 }' };
    const edits = Object.fromEntries(
      Object.entries(change).map(([path, text]) => [folder ? `../${path}` : path, text]),
    );

    it("name the test files and the report of a runner that is not known", async () => {
      const config = 'checks: [{ run: "node judge.js", report: "out/*.xml" }], tests: ["cases/**"]';
      const repo = shopWith({ files, edits, config });
      const { proof } = await repo.ends(0, shopJob, { cwd: join(repo.cwd, folder) });
      expect(proof).toMatchObject({ level: "demonstrated", fixed: [expect.stringMatching(/count$/)] });
    });
  });
});
