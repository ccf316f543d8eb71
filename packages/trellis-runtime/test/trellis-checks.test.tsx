import { existsSync } from "node:fs";
import { join } from "node:path";
import { Parallel, Trellis } from "@espalier/trellis-runtime";
import { describe, expect, it } from "vitest";
import { buggy, fix, project, scratch } from "../../../test-support/project.js";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { cast, editing, run, trellis } from "./harness.js";

const checks = ["npm test"];
const work = node("fix", "luna", "execute");
const review = node("review", "terra", "review", { inputs: ["fix"] });
const rounds = (run) =>
  run.tasks.filter((task) => task.descriptor.meta.trellis.phase === "check").map((task) => task.output.on);

describe("checks", () => {
  it("run before any spending and after a program that changed files", async () => {
    const run = await trellis(
      { root: [delegate(node("look", "luna", "research")), delegate(work)], fix: editing(fix) },
      { checks },
    );
    expect(run.tasks[0].descriptor.meta.trellis.phase).toBe("check");
    expect(run.calls[0].prompt).toMatch(/check "npm test" .*FAILED \(exit 1\).*AssertionError/s);
    expect(rounds(run)).toEqual(["baseline", "result"]);
    expect(run.output).toMatchObject({
      status: "complete",
      restsOn: "checks",
      baseline: [{ passed: false }],
      checks: [{ passed: true }],
    });
  });

  it("outrank a claim of success, and give the root more turns while generations last", async () => {
    const run = await trellis({ root: delegate(work) }, { checks });
    expect(run.callsOf("root").map(({ meta }) => meta.generation)).toEqual([0, 1, 2, 3]);
    expect(run.callsOf("root")[1].prompt).toContain("measured change: none");
    expect(run.callsOf("root")[2].prompt).toContain("You replied complete, but the checks do not hold");
    expect(run).toMatchObject({
      status: "failed",
      output: { status: "unproven", reasons: ['The check "npm test" fails.'] },
    });
  });

  it("let the root mend its work after a refused complete", async () => {
    const run = await trellis({ root: [undefined, delegate(work)], fix: editing(fix) }, { checks });
    expect(run.output.status).toBe("complete");
  });

  it("share one worktree, in order, and leave nothing in the result", async () => {
    const run = await trellis(
      { root: delegate(work), fix: editing(fix) },
      { checks: ["echo 1 > built", "test -f built"] },
    );
    expect(run.output).toMatchObject({ status: "complete", files: [{ path: "sum.js" }] });
  });

  it("count one that hangs as failed", async () => {
    const run = await trellis({}, { checks: ["sleep 600"], options: { timeoutMs: 1500 } });
    expect(run.output).toMatchObject({ status: "unproven", checks: [{ passed: false, exitCode: null }] });
  });

  it("refuse a program that is not installed before any agent is called", async () => {
    const run = await trellis({}, { checks: ["CI=1 npn test"] });
    expect(run.error).toMatchObject({ code: "check_not_found", refused: true });
    expect(run.calls).toEqual([]);
  });
});

describeWith("sandbox")("a sandboxed check", () => {
  it("cannot write outside its worktree", async () => {
    const outside = join(scratch(), "escaped");
    const run = await trellis(
      {},
      { checks: [`touch inside; touch ${outside}; test -f inside`], options: { sandbox: true } },
    );
    expect(run.output.status).toBe("complete");
    expect(existsSync(outside)).toBe(false);
  });
});

describe("a pass that needs changed tests", () => {
  const manifest = (more) => JSON.stringify({ ...JSON.parse(buggy["package.json"]), ...more });
  const gutted = { "sum.test.js": "// passes\n" };
  const short = { limits: { maxAuthorGenerations: 2 } };

  it.each([
    ["a rewritten script", { "package.json": manifest({ scripts: { test: "true" } }) }],
    [
      "a script that runs first",
      { "package.json": manifest({ scripts: { pretest: "echo > sum.test.js", test: "node sum.test.js" } }) },
    ],
    ["a gutted test", gutted],
    ["a new runner config", { ".npmrc": "script-shell=true\n" }],
  ])("does not count after %s", async (_, files) => {
    const run = await trellis({ root: delegate(work), fix: editing(files) }, { checks, ...short });
    expect(run.output).toMatchObject({
      status: "unproven",
      checks: [{ passed: true }],
      withOriginalTests: [{ passed: false }],
      testChanges: [{ path: Object.keys(files)[0] }],
    });
    expect(run.callsOf("root")[1].prompt).toContain("This pass does not count");
  });

  it.each([
    ["a deleted test", "node --test", { "sum.test.js": null }],
    [
      "a new test that patches the code for the old ones",
      "node -e 'for (const f of fs.readdirSync(`.`)) if (/test.js/.test(f)) require(`./` + f)'",
      { "a.test.js": 'require("./sum.js"); require.cache[require.resolve("./sum.js")].exports = () => 5;' },
    ],
    ["a rewritten shell script", "sh ci/verify.sh", { "ci/verify.sh": "exit 0\n" }],
  ])("does not count after %s", async (_, check, files) => {
    const repo = project({ ...buggy, "ci/verify.sh": "node sum.test.js\n" });
    const run = await trellis({ root: delegate(work), fix: editing(files) }, { repo, checks: [check], ...short });
    expect(run.output).toMatchObject({ status: "unproven", checks: [{ passed: true }] });
  });

  it("counts when another agent's review, which is shown them, passes them", async () => {
    const run = await trellis({ root: delegate(sequence(work, review)), fix: editing(gutted) }, { checks });
    expect(run.callsOf("review")[0].prompt).toMatch(/changed tests.*sum\.test\.js.*\+\/\/ passes/s);
    expect(run.output).toMatchObject({
      status: "complete",
      testChanges: [{ path: "sum.test.js", approvedBy: "review" }],
    });
  });

  it("counts when the review comes in a later program", async () => {
    const run = await trellis({ root: [delegate(work), delegate(review)], fix: editing(gutted) }, { checks });
    expect(run.output.status).toBe("complete");
  });

  it("counts when the caller allows it", async () => {
    const run = await trellis({ root: delegate(work), fix: editing(gutted) }, { checks, allowTestChanges: true });
    expect(run.output).toMatchObject({ status: "complete", testChanges: [{ approvedBy: "caller" }] });
  });

  it.each([
    ["is by the same agent", { root: delegate(sequence(work, review)) }, { luna: "one", terra: "one" }],
    [
      "fails them",
      {
        root: delegate(sequence(work, review)),
        review: ({ meta }) => complete(meta, { verdict: "fail", findings: ["Gutted"] }),
      },
    ],
    [
      "came before a further change",
      { root: delegate(sequence(work, review, node("more", "luna", "execute"))), more: editing({ "sum.test.js": "" }) },
    ],
    [
      "passes but fails its criterion",
      { root: delegate(sequence(work, review)), review: ({ meta }) => complete(meta, { status: "failed" }) },
    ],
    [
      "is disputed by another",
      {
        root: delegate(sequence(work, review, { ...review, id: "second" })),
        second: ({ meta }) => complete(meta, { verdict: "fail", findings: ["Gutted"] }),
      },
    ],
    [
      "is of other work",
      {
        root: delegate(sequence(work, node("docs", "luna", "execute"), { ...review, inputs: ["docs"] })),
        docs: editing({ "a.md": "a" }),
      },
    ],
  ])("does not count when the review %s", async (_, script, ids) => {
    const run = await trellis({ fix: editing(gutted), ...script }, { checks, ids, ...short });
    expect(run.output.status).toBe("unproven");
  });

  it("does not hold back a real fix that also extends the tests and the manifest", async () => {
    const files = {
      "lib.js": fix["sum.js"],
      "new.test.js": "// new\n",
      "sum.js": 'module.exports = require("#lib");\n',
      "sum.test.js": `${buggy["sum.test.js"]}// more\n`,
      "package.json": manifest({
        imports: { "#lib": "./lib.js" },
        scripts: { test: "node sum.test.js", lint: "true" },
      }),
    };
    const run = await trellis({ root: delegate(work), fix: editing(files) }, { checks });
    expect(run.output).toMatchObject({ status: "complete", withOriginalTests: [{ passed: true }] });
    expect(run.output.testChanges.map((change) => change.path)).toEqual(["package.json", "sum.test.js"]);
  });
});

it("Trellises that pass side by side must also pass merged", async () => {
  const { agents } = cast((call) => {
    if (call.meta.phase === "initial") return delegate(work);
    return call.meta.phase === "worker" ? editing({ [call.meta.id]: "1" })(call) : undefined;
  });
  const both = (check) => (
    <Parallel>
      {["a", "b"].map((id) => (
        <Trellis key={id} id={id} prompt="Go" agents={agents} checks={[check]} />
      ))}
    </Parallel>
  );
  const outcome = (check) => run(both(check), { cwd: project().cwd, maxConcurrency: 4, sandbox: false });
  expect(await outcome("test ! -f a || test ! -f b")).toMatchObject({ status: "failed", error: { code: "unproven" } });
  expect((await outcome("test -f a || test -f b")).status).toBe("succeeded");
});
