import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { fixture, manifest, named, run, statuses, whole } from "./fixtures.js";

const runners = [
  { runner: "node", command: "node --test", head: 'const { describe, it, before } = require("node:test");' },
  { runner: "vitest", command: "vitest run --globals", head: "const before = beforeAll;" },
  { runner: "jest", command: "jest -i", head: "const before = beforeAll;" },
  { runner: "mocha", command: "mocha", head: "" },
  { runner: "mocha", command: "mocha --parallel --jobs 2", head: "" },
];

const sums = `describe("sum", () => {
  it("adds", () => {});
  it("adds", () => {});
  describe("deep", () => { it("multiplies", () => { ({}).mul(); }); });
  it.skip("waits", () => {});
});`;
const passes = 'it("passes", () => {});';
const fails = 'it("fails", () => { throw new Error("No."); });';

describeWith("runners").each(runners)("$command", ({ runner, command, head }) => {
  const project = (tests, more) =>
    fixture({
      ...manifest({ test: command }),
      ...Object.fromEntries(Object.entries(tests).map(([name, text]) => [`test/${name}.test.js`, `${head}\n${text}`])),
      ...more,
    });

  it("names each test behind npm test, and leaves no trace", async () => {
    const { cwd, run } = project({ sum: sums, other: passes });
    const result = await run("npm test");
    expect(statuses(result)).toEqual({
      "test/other.test.js > passes": "passed",
      "test/sum.test.js > sum > adds": "passed",
      "test/sum.test.js > sum > adds (2)": "passed",
      "test/sum.test.js > sum > deep > multiplies": "failed",
      "test/sum.test.js > sum > waits": "skipped",
    });
    expect(named(result, "test/sum.test.js > sum > deep > multiplies")).toMatchObject({
      runner,
      file: "test/sum.test.js",
      titles: ["sum", "deep", "multiplies"],
      message: expect.stringMatching(/^TypeError: .*mul is not a function/),
    });
    expect(result).toMatchObject({ command: "npm test", passed: false, exitCode: 1, report: whole });
    expect(JSON.stringify(result)).not.toMatch(/espalier-(test|check)-/);
    expect(readdirSync(cwd).filter((name) => name !== "node_modules")).toEqual(["package.json", "test"]);
  });

  it("tells a file that does not load from a failed test, and narrows a run", async () => {
    const { run } = project({ broken: 'require("./missing.js");', fine: passes, unwanted: fails });
    const all = await run(command);
    const broken = { file: "test/broken.test.js", message: expect.stringContaining("missing.js") };
    expect(all).toMatchObject({ passed: false, report: { notLoaded: [broken], endedEarly: [], complete: false } });
    expect(all.report.tests.filter(({ file }) => file === broken.file)).toEqual([]);
    if (command.includes("parallel")) return;
    const only = ["broken", "fine"].map((name) => ({ name, runner, file: `test/${name}.test.js`, titles: ["passes"] }));
    const narrowed = await run("npm test", { only });
    expect(narrowed).toMatchObject({ passed: false, report: { notLoaded: [broken], endedEarly: [] } });
    expect(statuses(narrowed)).toEqual({ "test/fine.test.js > passes": "passed" });
  });

  it("does not fail when narrowed to a file that is not there", async () => {
    const only = [{ name: "new", runner, file: "test/new.test.js", titles: ["new"] }];
    expect(await project({ old: passes }).run(command, { only })).toMatchObject({ passed: true });
  });

  it.each([
    ["in a test", `it("stops", () => process.exit(0)); ${fails}`],
    ["as the source loads", `require("../stop.js"); ${fails}`],
  ])("lets no exit %s pass", async (_, text) => {
    const { passed, report } = await project({ sum: text }, { "stop.js": "process.exit(0);" }).run(command);
    // vitest makes the call throw, and mocha's workers are watched by mocha itself.
    if (runner === "vitest") expect(passed).toBe(false);
    else expect(report).toMatchObject({ endedEarly: ["test/sum.test.js"], complete: false });
  });

  it("shows a failing hook as a failure", async () => {
    const text = `describe("db", () => { before(() => { throw new Error("No database."); }); ${passes} });`;
    const { report } = await project({ db: text }).run(command);
    expect(report.tests).toContainEqual(
      expect.objectContaining({
        status: "failed",
        file: "test/db.test.js",
        message: expect.stringContaining("No database."),
      }),
    );
  });

  it("leaves alone a runner that a test starts", async () => {
    const text = `it("starts another", () => {
      const { NODE_OPTIONS = "", PYTHONPATH = "", PATH } = process.env;
      require("node:assert").doesNotMatch(NODE_OPTIONS + PYTHONPATH + PATH, /espalier-check/);
      require("node:child_process").execSync("node inner.js", { env: { PATH, NODE_OPTIONS } });
    });`;
    const result = await project({ outer: text }, { "inner.js": 'require("node:test")("inner");' }).run(command);
    expect(statuses(result)).toEqual({ "test/outer.test.js > starts another": "passed" });
  });
});

describe("node:test", () => {
  const head = 'const { test, after } = require("node:test");';

  it("reads a file that is run directly, and lists a parent only if it fails itself", async () => {
    const result = await run("node sum.test.js", {
      "sum.test.js": `${head}
        test("a", async (t) => { await t.test("one", () => {}); await t.test("two", () => { throw 1; }); });
        test("b", async (t) => { await t.test("one", () => {}); throw new Error("Own."); });
        test("c", { todo: true }, () => { throw 1; });`,
    });
    expect(statuses(result)).toEqual({
      "sum.test.js > a > one": "passed",
      "sum.test.js > a > two": "failed",
      "sum.test.js > b > one": "passed",
      "sum.test.js > b": "failed",
      "sum.test.js > c": "skipped",
    });
    expect(result.report).toMatchObject(whole);
  });

  it("counts a plain script as one test, and keeps a reporter that the command names", async () => {
    const result = await run("node --test --test-reporter=dot", {
      "fails.test.js": 'require("node:assert").equal(1, 2);',
      "passes.test.js": "process.exit(0);",
      "syntax.test.mjs": "const = 1;",
    });
    expect(statuses(result)).toEqual({ "fails.test.js": "failed", "passes.test.js": "passed" });
    expect(named(result, "fails.test.js").message).toMatch(/^AssertionError/);
    expect(result.report).toMatchObject({ notLoaded: [{ file: "syntax.test.mjs" }], endedEarly: [] });
  });

  it("reads the tests that a filter keeps", async () => {
    const result = await run("node --test --test-name-pattern=kept", {
      "a.test.js": `${head} test("left"); test("kept");`,
      "b.test.js": `${head} test("left");`,
    });
    expect(result.report).toMatchObject(whole);
    expect(result.report.tests.filter(({ status }) => status !== "skipped")).toMatchObject([{ titles: ["kept"] }]);
  });

  it("takes no forced end after the last test for an early one", async () => {
    const files = { "a.test.js": `${head} test("a", () => { setInterval(() => {}, 1000); });` };
    expect((await run("node --test --test-force-exit", files)).report).toMatchObject(whole);
    files["a.test.js"] += "after(() => process.exit(0));";
    expect((await run("node --test", files)).report).toMatchObject({ ...whole, tests: [{ status: "passed" }] });
  });

  it("shows an error that comes after the tests", async () => {
    const late = `${head} test("a", () => { setTimeout(() => { throw new Error("Late."); }, 20); });`;
    const result = await run("node --test", { "a.test.js": late });
    expect(statuses(result)).toEqual({ "a.test.js > a": "passed", "a.test.js": "failed" });
    expect(named(result, "a.test.js").message).toContain("Late.");
  });

  it("tells a crash as the file loads from an error that a test leaves uncaught", async () => {
    const result = await run("node --test", {
      "a.test.js": `${head} test("a", () => {}); require("./missing.js");`,
      "b.test.js": `${head} test("b", (t, done) => { setImmediate(() => require("./missing.js")); });`,
    });
    expect(result.report).toMatchObject({ notLoaded: [{ file: "a.test.js" }], endedEarly: [] });
    expect(result.report.tests.filter(({ status }) => status === "failed")).toMatchObject([{ name: "b.test.js > b" }]);
  });

  it("reads the files that a script starts with run(), once", async () => {
    const result = await run("node all.js", {
      "all.js": 'require("node:test").run({ files: ["a.test.js"] }).resume();',
      "a.test.js": `${head} test("a", () => {});`,
    });
    expect(statuses(result)).toEqual({ "a.test.js > a": "passed" });
  });

  it("survives a command that sets its own NODE_OPTIONS", async () => {
    const files = {
      ...manifest({ test: "NODE_OPTIONS=--no-warnings node --test" }),
      "a.test.js": `${head} test("a");`,
    };
    expect(statuses(await run("npm test", files))).toEqual({ "a.test.js > a": "passed" });
  });
});

describe("a plain Node script", () => {
  it.each([
    ["sum.test.js", 'require("./sum.js"); throw 1;'],
    ["sum.test.mjs", 'await import("./sum.js"); throw 1;'],
  ])("is not ended by the source unnoticed: %s", async (name, text) => {
    const result = await run(`node ${name}`, { [name]: text, "sum.js": "process.exit(0);" });
    expect(result).toMatchObject({ passed: true, report: { tests: [], endedEarly: [name], complete: false } });
  });

  it("still runs where Node may read nothing but the project", async () => {
    const flag = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";
    const result = await run(`node ${flag} --allow-fs-read="$PWD/*" "$PWD/a.test.js"`, { "a.test.js": "" });
    expect(result).toMatchObject({ passed: true });
  });

  it("may end itself, and may start a program that exits", async () => {
    const result = await run("node cli.test.js && node cli.js", {
      "cli.test.js": 'require("node:child_process").execSync("node cli.js"); process.exit(0);',
      "cli.js": "process.exit(0);",
    });
    expect(result).toEqual({ command: "node cli.test.js && node cli.js", passed: true, exitCode: 0, output: "" });
  });
});

describeWith("runners")("the other JavaScript runners", () => {
  const files = { ...manifest(), "test/a.test.js": `${passes} ${fails} it("later", () => {});` };

  it.each(["mocha --exit", "jest --forceExit"])("raise no alarm for %s", async (command) => {
    expect((await run(command, files)).report).toMatchObject(whole);
  });

  it.each(["mocha --bail", "jest -i --bail", "vitest run --globals --bail 1"])(
    "are not complete after %s",
    async (command) => {
      const { report } = await run(command, { ...files, "test/b.test.js": fails });
      expect(report).toMatchObject({ endedEarly: [], complete: false });
      expect(report.tests.map(({ status }) => status)).toContain("failed");
      expect(report.tests.map(({ status }) => status)).not.toContain("skipped");
    },
  );

  it.each(["jest", "vitest run --globals"])("tell of the snapshots that %s writes", async (command) => {
    const { run } = fixture({ ...manifest(), "a.test.js": 'it("a", () => expect(1).toMatchSnapshot());' });
    expect(await run(command)).toMatchObject({ passed: false, report: { snapshotsWritten: [] } });
    expect(await run(`${command} -u`)).toMatchObject({ passed: true, report: { snapshotsWritten: ["a.test.js"] } });
  });

  it("keep vitest's configured reporters, and count no test twice", async () => {
    const config = 'export default { test: { globals: true, reporters: [["junit", { outputFile: "out.xml" }]] } };';
    const { cwd, run } = fixture({ ...files, "vitest.config.mjs": config });
    const result = await run({ run: "vitest run", report: "out.xml" });
    expect(existsSync(join(cwd, "out.xml"))).toBe(true);
    expect(result.report).toMatchObject({ ...whole, tests: Array(3).fill({ runner: "vitest" }) });
  });

  it.each([
    ["vitest run --globals", { "vitest.config.mjs": 'export default { test: { globalSetup: "./stop.js" } };' }],
    ["jest --globalSetup ./stop.js", {}],
    ["mocha --require ./stop.js", {}],
  ])("notice an exit while %s sets up", async (command, more) => {
    const { report } = await run(command, { ...files, ...more, "stop.js": "process.exit(0);" });
    expect(report.endedEarly).toHaveLength(1);
  });

  it("notice a worker that dies", async () => {
    const dies = { ...manifest(), "a.test.js": 'it("a", () => process.reallyExit(0));', "b.test.js": passes };
    expect((await run("vitest run --globals", dies)).report.endedEarly).toEqual(["a.test.js"]);
    dies["a.test.js"] = 'it("a", () => process.exit(0));';
    expect((await run("jest -w 2 --no-cache", dies)).report.endedEarly).toEqual(["a.test.js"]);
  });
});
