import assert from "node:assert/strict";
import { findChecks, sortChange } from "@espalier/proof";
import { oneLine, plain } from "../../packages/cli/src/display/terminal.js";
import { parseJson } from "../../packages/cli/src/input/json.js";
import { digestOf, learningFrom } from "../../packages/memory-core/src/learning/digest.js";
import { redact } from "../../packages/memory-core/src/learning/redact.js";
import { fitQuery } from "../../packages/memory-hindsight/src/query.js";
import { followChecks } from "../../packages/proof/src/checks/check-scripts.js";
import { publicMavenSettings, publicNpmrc } from "../../packages/workspace/src/sandbox/registry-settings.js";
import { withoutSecrets } from "../../packages/workspace/src/sandbox/secrets.js";
import { damaged, text } from "./inputs.js";

const keyWords = ["sk-", "eyJ", "Bearer ", "://", "@", "password", "token=", "-----BEGIN ", "PRIVATE KEY-----", "ghp_"];
const shellWords = ["sh ", "-c ", "cd a;", "npm test", "make ", "test:", "\n\t", "#", "&&", "(", "./check.sh", "$("];
const secret = "Zq7Xw9Lk2Mn4Pv6Rt8Ys";
const credentials = ["sk-?", "ghp_?", "Bearer ?", "https://me:?@host", "--token ?", 'password: "?"', "API_KEY=?"];
const scriptLines = ["# it's a comment", 'echo "a; b"', "echo it\\'s", "X='\"'", "", 'true && true # "', "echo a#b"];
const manifest = { scripts: { test: "sh run.sh", pretest: "make" }, workspaces: ["a"], name: "x" };

const sortedPaths = `a.test.ts test_a.py conftest.py a_test.go src/lib.rs src/tests.rs ATest.java a.snap package.json
  pyproject.toml setup.cfg Cargo.toml pom.xml build.gradle CMakeLists.txt Makefile`.split(/\s+/);
const codeWords = [
  'it("a", () => {',
  "}",
  ")",
  "def test_a():",
  "\n  ",
  "func TestA() {",
  "#[cfg(test)] mod a {",
  "#[test] fn a() {}",
  "@Test ",
  "class A",
  "import ",
  "[tool.pytest]",
  "<a>",
  "/// ```",
];

const inFiles = (files) => ({ paths: Object.keys(files), read: async (path) => files[path] ?? null });

export const textTargets = {
  redaction(random, size) {
    const around = () => text(random, keyWords, size / 4);
    const planted = random.pick(credentials).replace("?", secret);
    assert(!redact(`${around()}\n.\n${planted}\n${around()}`).includes(secret), planted);
    assert(!redact(`${around()}${secret}${around()}`, [secret.slice(0, 9), secret]).includes(secret.slice(9)));
  },

  digests(random, size) {
    const words = [...keyWords, "<memory_context>", "- (", "Goal: ", ". "];
    const json = damaged(random, { summary: "Done", lessons: ["a"], findings: ["b"], more: { a: 1 } }, { words, size });
    const learning = { goal: text(random, words, size), ...learningFrom(json) };
    const digest = digestOf(learning, { config: { bank: "b", tags: [] }, origin: {} });
    assert(!(digest?.text.length > 10_000));
  },

  "Hindsight's query"(random, size) {
    const tokenizer = { count: (part) => part.length, truncate: (part, most) => part.slice(0, Math.max(0, most)) };
    assert(fitQuery(text(random, ["word ", ". ", "。"], size), 450, tokenizer).length <= 450);
  },

  async "check scripts"(random, size) {
    const files = {
      "package.json": damaged(random, manifest, { words: shellWords, size, changes: 0.5 }),
      Makefile: text(random, shellWords, size),
      "run.sh": text(random, shellWords, size),
    };
    await followChecks(["npm test", "make test", "sh run.sh"], inFiles(files));

    const lines = () => Array.from({ length: random.int(0, 4) }, () => random.pick(scriptLines));
    const call = random.pick(["sh check.sh", "sh \\\n  check.sh", ". check.sh", "X=$(sh check.sh)", "sh 'check.sh'"]);
    const script = [...lines(), call, ...lines()].join("\n");
    const recipe = `test:\n${[...lines(), call].map((line) => (line ? `\t${line}` : "")).join("\n")}`;
    for (const check of ["sh run.sh", "make test"]) {
      const found = await followChecks([check], inFiles({ "run.sh": script, Makefile: recipe }));
      assert(found.programs.has("check.sh"), `${check} runs check.sh in ${JSON.stringify([script, recipe])}`);
    }
  },

  async "sorting a change"(random, size) {
    const path = random.pick(sortedPaths);
    const [base, result] = [0, 1].map(() => inFiles({ [path]: text(random, codeWords, Math.min(size, 2000)) }));
    const sorted = await sortChange({ base, result, changed: [{ path, status: "modified" }], checks: ["npm test"] });
    assert([...sorted.code, ...sorted.tests, ...sorted.settings].some((file) => file.path === path));
    await findChecks(result);
  },

  "registry settings and the environment"(random, size) {
    const words = ["registry=", "//", "@", ";", "<!--", "<servers>", "<mirrors>", "://a:", "?token="];
    const noise = text(random, words, size);
    assert(!publicNpmrc(`${noise}\n//host/:_authToken=${secret}\n`).includes(secret));
    publicMavenSettings(noise);
    withoutSecrets({ NAME: noise });
  },

  "typed JSON"(random, size) {
    const json = random.chance(0.5) ? damaged(random, manifest, { size }) : text(random, ["{", "[", "/*", "//"], size);
    let value = null;
    try {
      value = parseJson({ name: "input", text: json });
    } catch (error) {
      return assert.match(error.message, /^input, line \d+, column \d+: /);
    }
    if (!/\/[*/]|,\s*[\]}]/.test(json)) assert.deepEqual(value, JSON.parse(json));
  },

  "terminal text"(random, size) {
    const given = text(random, ["\x1b", "\x1b]", "\x9b", ";", "#", "\x07", "0;", "\u202e"], size);
    assert(!/(?![\n\t])[\p{Cc}\u202e]/u.test(plain(given)));
    assert(/^[^\n]{0,200}$/.test(oneLine(given)));
  },
};
