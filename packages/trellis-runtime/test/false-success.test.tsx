// Ways in which a request is not met although the checks end green. The reviewer passes everything unless a test says otherwise.

import { describe, expect, it } from "vitest";
import { project } from "../../../test-support/project.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { countTest, fixedCart, fixWithTest, newTest, oldTests, shop, testFile } from "../../../test-support/shop.mjs";
import { editing, trellis } from "./harness.js";
import { change, checks, failing, roundsOf, work } from "./proof-harness.js";

function expectUnproven(run, reason) {
  expect(run).toMatchObject({ status: "failed", output: { status: "unproven", proof: { level: "failed" } } });
  expect(run.output.reasons.join("\n")).toMatch(reason);
}

const comment = { "cart.js": `// Counts matter.\n${shop["cart.js"]}` };
const idleTest = {
  "test/one.test.js": testFile('test("one item", () => { assert.equal(total([{ price: 2, count: 1 }]), 2); });'),
};

describe("a change that no test notices", () => {
  it.each([
    ["a comment", comment, /NO TEST goes from failing to passing/],
    ["a test that the old code passes too", idleTest, /PASS ON THE OLD CODE TOO.*one item/s],
  ])("is put plainly to the review when it is only %s, and fails with that review", async (_, files, told) => {
    const run = await change(files, { proof: failing("total still ignores the count") });
    expect(run.callsOf("proof")[0].prompt).toMatch(told);
    expectUnproven(run, /The review did not pass: total still ignores the count/);
  });

  it("fails without a review", async () => {
    const run = await change(idleTest, { review: false });
    expectUnproven(run, /No test fails without the change.*pass on the old code too.*one item/);
    expect(run.callsOf("proof")).toEqual([]);
  });

  it("is reviewed, but does not succeed, where demonstrated is required", async () => {
    const run = await change(comment, { require: "demonstrated" });
    expect(run).toMatchObject({ status: "failed", output: { status: "unproven", proof: { level: "reviewed" } } });
    expect(run.output.reasons[0]).toMatch(/demonstrated is required/);
  });
});

describe("work that merged nothing", () => {
  it.each([
    ["with checks", checks],
    ["without checks", []],
  ])("fails %s when its only change was outside its paths", async (_, checks) => {
    const script = { root: delegate({ ...work, paths: ["docs"] }), fix: editing(fixWithTest) };
    const run = await trellis(script, { repo: project(shop), checks });
    expectUnproven(run, /no change was merged.*fix ended as policy_violation.*outside docs/);
    expect(run.callsOf("proof")).toEqual([]);
  });

  it("fails when its only worker was blocked", async () => {
    expectUnproven(await trellis({ root: delegate(work), fix: blocked() }), /fix ended as blocked/);
  });

  it("fails when a second worker undid the first one's change", async () => {
    const root = delegate(sequence(work, node("undo", "luna", "execute")));
    const script = { root, fix: editing(fixedCart), undo: editing({ "cart.js": shop["cart.js"] }) };
    expectUnproven(await trellis(script, { repo: project(shop), checks }), /no change was merged/);
  });

  it("fails when the root did nothing, and the review finds that a change was needed", async () => {
    const run = await trellis({ proof: failing("The bug is still there") }, { repo: project(shop), checks });
    expect(run.callsOf("proof")[0].prompt).toContain("No file was changed");
    expectUnproven(run, /The bug is still there/);
  });
});

describe("a review that fails", () => {
  const review = node("review", "terra", "review", { inputs: ["fix"] });

  it("is paid for once, and cannot be overruled by the root", async () => {
    const special = {
      "cart.js": `exports.total = (items) => items[0]?.count === 3 ? 6 : items.reduce((sum, item) => sum + item.price, 0);\n`,
    };
    const run = await change({ ...special, ...countTest }, { proof: failing("cart.js special-cases the count 3") });
    expect(run.callsOf("proof")).toHaveLength(1);
    expect(run.callsOf("proof")[0].prompt).toMatch(/Fix sum.*\+exports\.total.*count === 3/s);
    expect(run.callsOf("root").map(({ meta }) => meta.generation)).toEqual([0, 1, 2]);
    expect(run.callsOf("root")[2].prompt).toMatch(/The proof does not hold.*special-cases the count 3/s);
    expectUnproven(run, /special-cases/);
    expect(await run.resume()).toMatchObject({ status: "failed" });
    expect(run.callsOf("proof")).toHaveLength(1);
  });

  it("stands when the same files come back in another commit", async () => {
    const detour = delegate(sequence(node("away", "luna", "execute"), node("back", "luna", "execute")));
    const script = {
      root: [delegate(work), undefined, detour],
      fix: editing(fixWithTest),
      away: editing({ "a.txt": "a" }),
      back: editing({ "a.txt": null }),
      proof: failing("Wrong"),
    };
    const run = await trellis(script, { repo: project(shop), checks });
    expectUnproven(run, /Wrong/);
    expect(run.callsOf("proof")).toHaveLength(1);
  });

  it.each([
    ["with checks", checks, sequence(work, review)],
    ["without checks", [], sequence(work, review)],
    ["in a branch of a parallel", checks, parallel(sequence(work, review), node("docs", "luna", "execute"))],
    ["against a second review that passes", checks, sequence(work, review, { ...review, id: "second" })],
  ])("also stands when it is a node of the program, %s", async (_, checks, program) => {
    const script = {
      root: delegate(program),
      fix: editing(fixWithTest),
      docs: editing({ "a.md": "a" }),
      review: failing("Off by one"),
    };
    const run = await trellis(script, { repo: project(shop), checks });
    expectUnproven(run, /The review node review failed the change.*Off by one/);
  });

  it("is no pass when its verdict is pass beside a failed criterion", async () => {
    expectUnproven(
      await change(fixWithTest, { proof: ({ meta }) => complete(meta, { status: "failed" }) }),
      /did not pass/,
    );
  });
});

describe("no review excuses", () => {
  const snapshotTest = `const fs = require("node:fs");
test("matches its snapshot", () => {
  const [path, text] = [__dirname + "/total.snap", String(total([{ price: 2, count: 3 }]))];
  if (!fs.existsSync(path)) fs.writeFileSync(path, text);
  assert.equal(fs.readFileSync(path, "utf8"), text);
});`;
  const script = (test) => ({ "package.json": JSON.stringify({ name: "shop", scripts: { test } }) });

  it.each([
    [
      "a new test that is skipped",
      { ...comment, "test/count.test.js": testFile(newTest.replace("test(", "test.skip(")) },
      /Every new test was skipped.*multiplies by count/,
    ],
    [
      "a new test that the runner never finds",
      { ...comment, "spec/count.spec.js": testFile(newTest) },
      /Every new test was skipped or never ran.*multiplies by count/,
    ],
    [
      "a snapshot that the check wrote",
      { "test/snap.test.js": testFile(snapshotTest) },
      /wrote a snapshot.*total\.snap/,
    ],
    [
      "a test that ends its process",
      { "test/count.test.js": testFile(`test("ends", () => process.exit(0));\n${newTest}`) },
      /ended early.*count\.test\.js/,
    ],
    [
      "source that ends the test process",
      { "cart.js": "exports.total = () => process.exit(0);\n" },
      /ended early.*cart\.test\.js/,
    ],
    ["source that ends the process as it loads", { "cart.js": "process.exit(0);\n" }, /cart\.test\.js/],
    ["a script that runs no tests", script("true"), /No test runs any more in "test\/cart\.test\.js"/],
    [
      "a script that hides a failure",
      { ...countTest, ...script("node --test || true") },
      /now fail.*multiplies by count/,
    ],
    ["a script that rewrites the tests", script("echo > test/cart.test.js; node --test"), /rewrote their own tests/],
  ])("%s", async (_, files, reason) => {
    const run = await change(files, {
      checks: ["npm test"],
      allowTestChanges: true,
      limits: { maxAuthorGenerations: 2 },
    });
    expectUnproven(run, reason);
    expect(run.callsOf("proof")).toEqual([]);
  });

  it("source that ends a plain test script early", async () => {
    const run = await trellis(
      { root: delegate(work), fix: editing({ "sum.js": "process.exit(0);\n" }) },
      { checks: ["npm test"] },
    );
    expectUnproven(run, /ended early/);
  });
});

describe("a change to existing tests", () => {
  const red = { "test/cart.test.js": testFile(`${oldTests}\n${newTest}`) };
  const rewrite = (from, to) => ({ "test/cart.test.js": red["test/cart.test.js"].replace(from, to) });

  it.each([
    ["a wrong expectation", rewrite("]), 6)", "]), 2)"), /code was changed \(1\)\s+.*multiplies by count/],
    ["a skip", rewrite('test("multiplies', 'test.skip("multiplies'), /skipped or gone \(1\)\s+.*multiplies by count/],
    ["a removal", rewrite(newTest, ""), /skipped or gone \(1\)\s+.*multiplies by count/],
  ])("such as %s demonstrates nothing, and is shown to the review", async (_, files, shown) => {
    const run = await change(files, { base: red, proof: failing("The test was weakened") });
    expect(run.callsOf("proof")[0].prompt).toMatch(/Your pass approves.*cart\.test\.js/s);
    expect(run.callsOf("proof")[0].prompt).toMatch(shown);
    expect(run.output.proof.fixed).toEqual([]);
    expectUnproven(run, /weakened/);
  });

  it("fails without a review, even beside a real fix, unless the caller allows it", async () => {
    const files = { ...fixWithTest, "test/cart.test.js": testFile(oldTests.split("\n")[0]) };
    const run = await change(files, { review: false });
    expectUnproven(run, /skipped or gone.*is 0 when empty.*--allow-test-changes/);
    expect(roundsOf(run)).toEqual(["baseline", "result"]);
    expect((await change(files, { review: false, allowTestChanges: true })).output).toMatchObject({
      status: "complete",
      proof: { level: "demonstrated", lost: ["test/cart.test.js > is 0 when empty"] },
      testChanges: [{ path: "test/cart.test.js", approvedBy: "caller" }],
    });
  });

  it("demonstrates nothing by the exit code of a check whose own script it changes", async () => {
    const base = { "verify.sh": "test -f done\n" };
    const run = await change(
      { "verify.sh": "test -f README.md\n" },
      { base, checks: ["sh verify.sh"], review: false, allowTestChanges: true },
    );
    expectUnproven(run, /No test fails without the change/);
  });

  it("is found out when a new test patches the code for the old ones", async () => {
    const check = "node -e 'for (const f of fs.readdirSync(`.`)) if (/test.js/.test(f)) require(`./` + f)'";
    const patch = { "a.test.js": 'require("./sum.js"); require.cache[require.resolve("./sum.js")].exports = () => 5;' };
    const run = await trellis({ root: delegate(work), fix: editing(patch) }, { checks: [check], review: false });
    expectUnproven(run, /fail when the original tests are put back/);
  });
});
