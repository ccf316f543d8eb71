import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AgentError, defineWorkflow, forkWorkflow, Trellis } from "@espalier/trellis-runtime";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { fix, project, scratch } from "../../../test-support/project.js";
import { blocked, complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { countTest, fixedCart, fixWithTest, newTest, oldTests, shop, testFile } from "../../../test-support/shop.mjs";
import { editing, trellis } from "./harness.js";
import { change, checks, failing, roundsOf, work } from "./proof-harness.js";

const countName = "test/count.test.js > multiplies by count";
const nothingElse = { broken: [], lost: [], stillFailing: [], flaky: [], skipped: [], reasons: [] };

describe("honest work", () => {
  it("is demonstrated when a fix comes with its test", async () => {
    const run = await change(fixWithTest);
    expect(run.output).toMatchObject({ status: "complete", restsOn: "checks", testChanges: [] });
    expect(run.output.proof).toMatchObject({
      ...nothingElse,
      level: "demonstrated",
      commit: run.run.head,
      fixed: [countName],
      review: { passed: true, agent: "terra", independent: true },
    });
    expect(run.calls.map(({ meta }) => meta.phase)).toEqual(["initial", "worker", "continuation", "review"]);
    expect(run.calls[3]).toMatchObject({
      edits: false,
      meta: { work: "review", parent: "trellis", acceptance: ["goal"] },
    });
    expect(run.output.fuel.spent).toBe(2);
    expect(roundsOf(run)).toEqual(["baseline", "result", "new_tests"]);
    expect(run.tasks.find(({ output }) => output?.on === "new_tests").output.checks[0].report.tests).toHaveLength(1);
  });

  it("needs neither a review nor an approval to add its test to an existing file", async () => {
    const run = await change(
      { ...fixedCart, "test/cart.test.js": testFile(`${oldTests}\n${newTest}`) },
      { review: false },
    );
    expect(run.output.proof).toMatchObject({ ...nothingElse, level: "demonstrated", review: null });
    expect(roundsOf(run)).toEqual(["baseline", "result", "original_tests", "new_tests"]);
  });

  it("is demonstrated by an old test that fails twice before the fix, or by a check that names no tests", async () => {
    const run = await change(fixedCart, { base: countTest });
    expect(run.output.proof).toMatchObject({ level: "demonstrated", fixed: [countName] });
    expect(roundsOf(run)).toEqual(["baseline", "result", "baseline again"]);
    const plain = await trellis({ root: delegate(work), fix: editing(fix) }, { checks: ["npm test"] });
    expect(plain.output.proof).toMatchObject({ level: "demonstrated", fixed: ["npm test"] });
  });

  const renamed = (text) => text.replaceAll("total", "amountDue");
  it.each([
    [
      "a refactoring",
      { "cart.js": "const add = (sum, { price }) => sum + price;\nexports.total = (items) => items.reduce(add, 0);\n" },
      [],
    ],
    ["a change to the docs", { "README.md": "# Shop\n\nIt sums prices.\n" }, []],
    ["a renamed test", { "test/cart.test.js": testFile(oldTests.replace("sums prices", "adds up")) }, []],
    [
      "a renamed function",
      { "cart.js": renamed(shop["cart.js"]), "test/cart.test.js": renamed(shop["test/cart.test.js"]) },
      ["test/cart.test.js > sums prices", "test/cart.test.js > is 0 when empty"],
    ],
    [
      "a new function",
      {
        "cart.js": `${shop["cart.js"]}exports.size = (items) => items.length;\n`,
        "test/size.test.js": testFile('test("counts", () => { assert.equal(size([1]), 1); });', "{ size }"),
      },
      ["test/size.test.js > counts"],
    ],
    [
      "a new module",
      {
        "tax.js": "exports.rate = 0.2;\n",
        "test/tax.test.js": testFile(
          'const { rate } = require("../tax.js");\ntest("rate", () => { assert.equal(rate, 0.2); });',
        ),
      },
      ["test/tax.test.js > rate"],
    ],
  ])("is reviewed when it is %s", async (_, files, needNewCode) => {
    const run = await change(files);
    expect(run.status).toBe("succeeded");
    expect(run.output.proof).toMatchObject({ ...nothingElse, level: "reviewed", fixed: [], needNewCode });
  });

  it("is claimed without checks, or when the review agrees that nothing needed to change", async () => {
    const unchecked = await change(fixWithTest, { checks: [] });
    expect(unchecked.output).toMatchObject({ status: "complete", proof: { level: "claimed", review: null } });
    const question = await trellis({}, { repo: project(shop), checks });
    expect(question.output).toMatchObject({
      status: "complete",
      proof: { level: "claimed", review: { passed: true } },
    });
    expect(roundsOf(question)).toEqual(["baseline"]);
  });

  it("gets a second review for a new commit, whose worker is told the findings", async () => {
    const script = {
      root: [delegate(work), undefined, delegate(node("mend", "luna", "execute"))],
      fix: editing(fixWithTest),
      mend: editing({ "README.md": "Counts matter.\n" }),
      proof: [failing("The README still says otherwise")],
    };
    const run = await trellis(script, { repo: project(shop), checks });
    expect(run.callsOf("mend")[0].prompt).toContain("The README still says otherwise");
    expect(run.output.proof.level).toBe("demonstrated");
    expect(run.callsOf("proof")).toHaveLength(2);
  });

  it("does all that followed a verdict afresh in a fork at that verdict", async () => {
    const script = { root: delegate(work), fix: editing(fixWithTest), proof: failing("Not what was asked") };
    const { repo, agents, runId, callsOf } = await trellis(script, { repo: project(shop), checks });
    const turns = callsOf("root").length;
    const workflow = defineWorkflow({ name: "test" }, () => <Trellis prompt="Fix sum" {...{ agents, checks }} />);
    const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false };
    const fork = await forkWorkflow(workflow, { ...where, from: runId, at: "trellis:verdict-1" });
    expect(fork.output.reasons).toEqual(["The review did not pass: Not what was asked"]);
    expect([callsOf("root").length, callsOf("proof").length]).toEqual([turns + 1, 1]);
  });

  it("clears the failure of a review node with a later change", async () => {
    const review = node("review", "terra", "review", { inputs: ["fix"] });
    const root = delegate(sequence(work, review, node("mend", "luna", "execute")));
    const script = { root, fix: editing(fixedCart), review: failing("No test"), mend: editing(countTest) };
    const run = await trellis(script, { repo: project(shop), checks });
    expect(run.output.proof.level).toBe("demonstrated");
    expect(run.callsOf("proof")[0].prompt).toMatch(/earlier doubts.*No test/s);
  });
});

describe("a flaky test", () => {
  /** It fails in those runs of it whose numbers are given, counting from 1. */
  const flaky = (...failsAt) => ({
    "test/flaky.test.js": testFile(`test("wobbles", () => {
  const fs = require("node:fs"), counter = ${JSON.stringify(join(scratch(), "counter"))};
  fs.appendFileSync(counter, ".");
  assert.ok(!${JSON.stringify(failsAt)}.includes(fs.statSync(counter).size));
});`),
  });
  const name = "test/flaky.test.js > wobbles";

  it("breaks nothing, and is shown to the review", async () => {
    const run = await change(fixWithTest, { base: flaky(2) });
    expect(run.output.proof).toMatchObject({ level: "demonstrated", flaky: [name], broken: [], fixed: [countName] });
    expect(run.callsOf("root")[1].prompt).not.toContain("FAILED");
    expect(run.callsOf("proof")[0].prompt).toMatch(/both passed and failed.*wobbles/s);
  });

  it("proves nothing", async () => {
    const run = await change({ "README.md": "New\n" }, { base: flaky(1), review: false });
    expect(run.output).toMatchObject({ status: "unproven", proof: { flaky: [name], fixed: [] } });
  });

  it("is broken when the change itself adds it", async () => {
    expect((await change({ ...fixWithTest, ...flaky(1) })).output.proof).toMatchObject({
      level: "failed",
      broken: [name],
    });
  });
});

describe("tests that failed before the work", () => {
  const base = { "test/old.test.js": testFile('test("is unrelated", () => { assert.fail("Still down"); });') };
  const name = "test/old.test.js > is unrelated";

  it("fail a named check, which is said as soon as the baseline is known", async () => {
    const run = await change(fixWithTest, { base });
    expect(run.tasks[0].output.notice).toMatch(/must pass after it.*--allow-failing/);
    expect(run.output).toMatchObject({ status: "unproven", proof: { stillFailing: [name], failures: [{ name }] } });
    expect(run.output.reasons[0]).toMatch(/is unrelated.*--allow-failing/);
  });

  it("may stay under allowFailing, if the review agrees", async () => {
    const run = await change(fixWithTest, { base, allowFailing: true });
    expect(run.output).toMatchObject({ status: "complete", proof: { level: "demonstrated", stillFailing: [name] } });
    expect(run.callsOf("proof")[0].prompt).toMatch(/lie outside the request.*is unrelated/s);
  });

  it.each([
    ["without a review", { review: false }, /only a review can agree/],
    [
      "when they keep a later command from running",
      { checks: ["node --test && node --check cart.js"] },
      /cannot be excused/,
    ],
    ["when the check names no tests", { checks: ["false"] }, /names no tests/],
  ])("may not stay %s", async (_, props, reason) => {
    const run = await change(fixWithTest, { base, allowFailing: true, ...props });
    expect(run.output).toMatchObject({ status: "unproven", reasons: [expect.stringMatching(reason)] });
  });
});

it("the first of 401 tests is named to the author, to the node that repairs it, and in the outcome", async () => {
  const many = Array.from({ length: 400 }, (_, at) => `test("passes as number ${at} of many", () => {});`).join("\n");
  const first = 'test("comes first", () => { assert.equal(total([]), 0, "An empty cart must cost nothing"); });';
  const script = {
    root: [delegate(work), delegate(node("mend", "luna", "execute"))],
    fix: editing({ "cart.js": "exports.total = () => 1;\n" }),
  };
  const run = await trellis(script, {
    repo: project({ ...shop, "test/cart.test.js": testFile(`${first}\n${many}`) }),
    checks,
  });
  for (const { prompt } of [run.callsOf("root")[1], run.callsOf("mend")[0]])
    expect(prompt).toMatch(
      /400 passed, 1 failed.*\n\s+FAILED test\/cart\.test\.js > comes first\n.*An empty cart must cost nothing/,
    );
  expect(run.output.proof.failures).toMatchObject([{ name: "test/cart.test.js > comes first" }]);
  expect(run.output.reasons[0]).toContain("comes first");
});

describe("the review", () => {
  it.each([
    ["goes past a role that edited", { luna: "terra" }, { agent: "fable", independent: true }],
    [
      "is a fresh call when there is one model",
      { sol: "one", fable: "one", terra: "one", luna: "one" },
      { agent: "one", independent: false },
    ],
  ])("%s", async (_, ids, review) => {
    expect((await change(fixWithTest, { ids })).output.proof.review).toMatchObject(review);
  });

  it("gets one correction", async () => {
    const run = await change(fixWithTest, { proof: [blocked()] });
    expect(run.callsOf("proof")[1].prompt).toContain("gave no verdict");
    expect(run.status).toBe("succeeded");
  });

  it("is the only call that a resume makes after it has crashed", async () => {
    const crash = () =>
      Promise.reject(new AgentError({ kind: "fatal", code: "prompt_too_long", message: "Too long." }));
    const run = await change(fixWithTest, { proof: [crash] });
    expect(run.output).toMatchObject({ status: "runtime_failed", code: "prompt_too_long", proof: { level: "failed" } });
    expect(run.branch).toBeDefined();
    expect((await run.resume()).output.proof.level).toBe("demonstrated");
    expect(run.calls.map(({ meta }) => meta.phase)).toEqual(["initial", "worker", "continuation", "review", "review"]);
  });

  it("has money held back for it, and is resumed when even that is gone", async () => {
    const run = await change(fixWithTest, { options: { budget: { usd: 2 } } });
    expect(run.callsOf("fix")[0].budget.usd).toBe(1);
    expect(run.callsOf("root")[1].budget.usd).toBe(1.125);
    expect(run.callsOf("proof")[0].budget.usd).toBe(1.25);
    const poor = await change(fixWithTest, { options: { budget: { usd: 0.75 } } });
    expect(poor.output).toMatchObject({
      status: "budget_exhausted",
      reasons: [expect.stringContaining("The review did not finish")],
    });
    expect((await poor.resume({}, { budget: { usd: 5 } })).status).toBe("succeeded");
    expect(poor.calls).toHaveLength(4);
  });

  it("is told what a large diff leaves out, and can read it", async () => {
    const large = Array.from({ length: 9000 }, (_, at) => `line ${at} of a long table`).join("\n");
    const pages = [];
    const proof = async ({ tools }) => {
      for (let page = 0; page === 0 || pages.at(-1).includes("The next page"); page++)
        pages.push(await tools.diff.execute({ path: "table.txt", page }));
    };
    const run = await change({ ...fixWithTest, "table.txt": large }, { proof });
    expect(run.callsOf("proof")[0].prompt).toMatch(/item\.count.*leaves out 1 file.*table\.txt/s);
    expect(pages.at(-1)).toContain("line 8999 of");
  });
});

describe("a program that is marked final", () => {
  const final = (root) => ({ outcome: { ...delegate(root).outcome, final: true } });
  const phases = async (script, props) => {
    const run = await trellis(
      { root: final(work), fix: editing(fixWithTest), ...script },
      { repo: project(shop), checks, ...props },
    );
    return [run.calls.map(({ meta }) => meta.phase).join(" "), run.output];
  };

  it("ends the work without another turn of the root", async () => {
    expect(await phases()).toMatchObject([
      "initial worker review",
      {
        status: "complete",
        summary: "Finished fix",
        acceptance: [{ id: "goal", status: "passed" }],
        fuel: { spent: 1 },
      },
    ]);
  });

  it.each([
    [
      "the review leaves a criterion unknown",
      { proof: ({ meta }) => complete(meta, { status: "unknown" }) },
      {},
      "initial worker review continuation",
    ],
    ["there is no review", {}, { review: false }, "initial worker continuation"],
    [
      "the caller asked for a result",
      { root: [final(work), ({ meta }) => complete(meta, { result: 1 })] },
      { outputs: { result: z.number() } },
      "initial worker continuation review",
    ],
  ])("goes back to the root when %s", async (_, script, props, expected) => {
    expect(await phases(script, props)).toMatchObject([expected, { status: "complete" }]);
  });

  it("goes back to the root when the proof fails", async () => {
    expect(await phases({ proof: failing("Wrong") })).toMatchObject([
      "initial worker review continuation continuation",
      { status: "unproven" },
    ]);
  });
});

describe("the checks", () => {
  it("run only after a program that changed files", async () => {
    const script = { root: [delegate(node("look", "luna", "research")), delegate(work)], fix: editing(fix) };
    const run = await trellis(script, { checks: ["npm test"] });
    expect(run.calls[0].prompt).toMatch(/check "npm test" .*FAILED \(exit 1\).*AssertionError/s);
    expect(roundsOf(run)).toEqual(["baseline", "result", "baseline again"]);
    expect(run.output).toMatchObject({ baseline: [{ passed: false }], checks: [{ passed: true }] });
  });

  it("let the root mend its work after a refused complete", async () => {
    const run = await trellis({ root: [undefined, delegate(work)], fix: editing(fix) }, { checks: ["npm test"] });
    expect(run.callsOf("root")[1].prompt).toContain("You replied complete, which does not stand");
    expect(run.output.status).toBe("complete");
  });

  it("share one worktree, in order, in every round, and leave nothing in the result", async () => {
    const needsBuild = { "test/count.test.js": testFile(`require("../built.js");\n${newTest}`) };
    const run = await change(
      { ...fixedCart, ...needsBuild },
      { checks: ['echo "$CI" > built.js', "node --test", "grep true built.js"] },
    );
    expect(run.output).toMatchObject({
      proof: { fixed: [countName] },
      files: [{ path: "cart.js" }, { path: "test/count.test.js" }],
    });
  });

  it("are read from JUnit XML for any other runner", async () => {
    const result = '$(grep -q count cart.js || echo "<failure message=\\"No count\\"/>")';
    const check = {
      run: `echo "<testsuite><testcase name=\\"counts\\">${result}</testcase></testsuite>" > out.xml; ! grep -q failure out.xml`,
      report: "*.xml",
    };
    const run = await change(fixedCart, { checks: [check] });
    expect(run.output.proof.fixed).toEqual([expect.stringContaining("counts")]);
  });

  it("refuse a report that is never written before any agent is called", async () => {
    const run = await change(fixedCart, { checks: [{ run: "true", report: "absent/*.xml" }] });
    expect(run).toMatchObject({
      calls: [],
      error: { refused: true, message: expect.stringContaining("absent/*.xml") },
    });
  });

  it("count one that hangs as failed", async () => {
    const run = await trellis({}, { checks: ["sleep 600"], options: { timeoutMs: 1500 } });
    expect(run.output).toMatchObject({ status: "unproven", checks: [{ passed: false, exitCode: null }] });
  });

  it.each(["CI=1 npn test", ".venv/bin/pytest -q"])(
    "refuse %s, which is not installed, before any call",
    async (check) => {
      const run = await trellis({}, { checks: [check] });
      expect(run.error).toMatchObject({ code: "check_not_found", refused: true });
      expect(run.calls).toEqual([]);
    },
  );

  it("test the run's code without a sandbox, or are refused before any agent is called", async () => {
    const repo = project(shop);
    const options = { sandbox: false };
    const moved = await change(fixedCart, { repo, checks: [`cd ${repo.cwd} && grep -q count cart.js`], options });
    expect(moved.output.checks).toMatchObject([{ passed: true }]);
    writeFileSync(join(repo.cwd, "test.sh"), `cd ${repo.cwd} && node --test`);
    await expect(trellis({}, { repo, checks: ["sh test.sh"], options })).rejects.toThrow(
      "test.sh holds the checkout's path",
    );
  });

  it("take a baseline that passed from an earlier run, until a dependency changes", async () => {
    const repo = project({ ...shop, ".gitignore": "node_modules\n" });
    mkdirSync(join(repo.cwd, "node_modules"));
    const baseline = async (check) => roundsOf(await trellis({}, { repo, checks: [check] }))[0];
    expect([await baseline("node --test"), await baseline("node --test")]).toEqual(["baseline", "baseline (reused)"]);
    writeFileSync(join(repo.cwd, "node_modules/new.js"), "");
    expect(await baseline("node --test")).toBe("baseline");
    expect([await baseline("false"), await baseline("false")]).toEqual(["baseline", "baseline"]);
  });

  it("follow the config's word on which files are tests", async () => {
    const base = { "verify/all.sh": "for f in verify/*.case; do sh $f || exit 1; done\n", "verify/a.case": "true\n" };
    const files = { ...fixedCart, "verify/b.case": "grep -q count cart.js\n" };
    const level = async (props) =>
      (await change(files, { base, checks: ["sh verify/all.sh"], ...props })).output.proof.level;
    expect([await level(), await level({ tests: ["**/*.case"] })]).toEqual(["reviewed", "demonstrated"]);
  });
});

describeWith("sandbox")("a sandboxed check", () => {
  it("cannot write outside its worktree, and still names its tests", async () => {
    const outside = join(scratch(), "escaped");
    const run = await change(fixWithTest, { checks: [`touch ${outside}; node --test`], options: { sandbox: true } });
    expect(run.output.proof.fixed).toEqual([countName]);
    expect(existsSync(outside)).toBe(false);
  });
});
