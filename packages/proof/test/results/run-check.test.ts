import { existsSync } from "node:fs";
import { runConfined } from "@espalier/workspace";
import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { executePlainly } from "../../src/results/execute.js";
import { env, fixture, manifest, run, statuses, whole } from "./fixtures.js";

const passes = 'require("node:test")("passes");';
const fails = 'require("node:test")("fails", () => { throw 1; });';

describe("runCheck", () => {
  it("gives no report where no runner took part, sets CI, and makes paths relative", async () => {
    const command = 'echo "$CI $PWD/src/a.js $PWD $PWD-2" >&2; exit 3';
    const { cwd, run } = fixture({});
    expect(await run(command)).toEqual({ command, passed: false, exitCode: 3, output: `true src/a.js . ${cwd}-2\n` });
  });

  it("hands the script to another executor, and removes its folder afterwards", async () => {
    let folder = "";
    const execute = (execution) => {
      folder = execution.scratch;
      return executePlainly(execution);
    };
    expect(statuses(await run("node --test", { "a.test.js": passes }, { execute }))).toEqual({
      "a.test.js > passes": "passed",
    });
    expect([folder, existsSync(folder)]).toEqual([expect.stringMatching(/^\//), false]);
  });

  it("ends a check on a signal, and does not call that an early end", async () => {
    const controller = new AbortController();
    const hangs = `${passes} require("node:test")("hangs", () => new Promise(() => { console.log("now"); setInterval(() => {}, 99); }));`;
    const execute = (execution) =>
      executePlainly({ ...execution, onLine: (line) => line === "now" && controller.abort() }, controller.signal);
    const result = await run("node a.test.js", { "a.test.js": hangs }, { execute });
    expect(result).toMatchObject({ passed: false, exitCode: null, report: { endedEarly: [], complete: false } });
    expect((await run("true", {}, { signal: controller.signal })).exitCode).toBeNull();
  });

  it("runs tests although it was itself started by a test", async () => {
    const result = await run("node --test", { "a.test.js": fails }, { env: { ...env, NODE_TEST_CONTEXT: "child-v8" } });
    expect(result.exitCode).toBe(1);
  });
});

describeWith("runners")("a check whose tests fail", () => {
  const test = "node --test bad.test.js";
  const project = {
    "good.test.js": passes,
    "bad.test.js": fails,
    "lint.js": "",
    "test_a.py": "def test_a(): pass",
    "last.sh": `set -e\nnode lint.js\n${test} 2>&1 | tee log\n`,
    "first.sh": `set -e\n${test}\nnode lint.js\n`,
    Makefile: `RUN := node\nlast: lint unit\nfirst: unit lint\nunit:\n\t$(RUN) --test bad.test.js\nlint:\n\tnode lint.js\n`,
    "split.mk": `all: unit lint\nunit:\n\t${test}\ninclude lint.mk\n`,
    "lint.mk": "lint:\n\tnode lint.js\n",
    ...manifest({
      pretest: "node lint.js",
      test: `NODE_OPTIONS=--no-warnings ${test}`,
      both: "npm run test && node lint.js",
      after: test,
      postafter: "node lint.js",
    }),
  };

  it.each([
    ["npm test", true],
    ["pnpm test", true],
    ["yarn test", true],
    ["make", true],
    ["sh last.sh", true],
    [`node lint.js && ${test} && echo done`, true],
    [`node --test good.test.js && ${test}`, true],
    [`pytest && ${test}`, true],
    [`${test} && node lint.js`, false],
    [`${test} && node --test good.test.js`, false],
    [`${test} && pytest`, false],
    [`${test}; node --test good.test.js --no-such-flag`, false],
    [`for file in bad good; do node --test $file.test.js || exit 1; done`, false],
    ["npm run both", false],
    ["npm run after", false],
    ["make first", false],
    ["make -k first", false],
    ["make -f split.mk", false],
    ["sh first.sh", false],
  ])("has a complete report under %s: %s", async (command, complete) => {
    const { report } = await run(command, project);
    expect(report.tests).toContainEqual(expect.objectContaining({ status: "failed" }));
    expect(report.complete).toBe(complete);
  });

  it("has none when something else fails after tests that passed", async () => {
    expect((await run("node --test good.test.js && false", project)).report.complete).toBe(false);
  });
});

describeWith("sandbox")("in the sandbox", () => {
  const execute = ({ script, cwd, env, scratch, onLine }) =>
    runConfined({
      command: "/bin/sh",
      args: ["-c", script],
      cwd,
      env,
      onLine,
      confinement: { writable: [cwd, scratch], network: false },
    });

  describeWith("runners")("Node and Python", () => {
    it("are read in one check", async () => {
      const files = {
        ...manifest({ test: "node --test" }),
        "a.test.js": passes,
        "test_a.py": "def test_a(): assert 0",
      };
      const result = await run("npm test && pytest", files, { execute });
      expect(statuses(result)).toEqual({ "a.test.js > passes": "passed", "test_a.py > test_a": "failed" });
      expect(result.report).toMatchObject(whole);
    });
  });

  describeWith("cargo")("Cargo", () => {
    it("is read through its shim", async () => {
      const files = {
        "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
        "src/lib.rs": "#[test]\nfn adds() {}",
      };
      expect(statuses(await run("cargo test -q", files, { execute }))).toEqual({ "src/lib.rs > adds": "passed" });
    });
  });
});
