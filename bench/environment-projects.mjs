// Generates the projects of the environment benchmark. Each has some modules with ten tests apiece, and a bug in
// the last module that no test shows. Its `fix` mends the bug and adds the test.

import { readFileSync } from "node:fs";
import { inRepository } from "./measure.mjs";

const runners = inRepository("test-support/runners");
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const lines = (count, make) => times(count, make).join("\n");

/** Each language gives the path and text of a module and of its tests. A module's `extra` is wrong until it is 1. */
const languages = {
  go: {
    modules: { small: 2, large: 30 },
    check: "go test ./...",
    // A second run would otherwise print the first one's results, and run nothing.
    byHand: "go test -count=1 ./...",
    files: () => ({ "go.mod": "module example.test/sums\n\ngo 1.19\n" }),
    code: (m, extra) => [
      `m${m}/m.go`,
      `package m${m}\n\nfunc Add(a int) int { return a + ${m} }\n\nfunc Extra() int { return ${extra} }\n`,
    ],
    tests: (m, name, cases) => [
      `m${m}/${name}_test.go`,
      `package m${m}\n\nimport "testing"\n\n${cases(
        (id, call, want) =>
          `func Test_${id}(t *testing.T) { if ${call.replace(/^./, (c) => c.toUpperCase())} != ${want} { t.Fatal("wrong") } }`,
      )}\n`,
    ],
  },
  cargo: {
    modules: { small: 2, large: 12 },
    check: "cargo test",
    files: (count) => ({
      "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
      "src/lib.rs": lines(count, (m) => `pub mod m${m};`),
      ".gitignore": "target\n",
    }),
    code: (m, extra) => [
      `src/m${m}.rs`,
      `pub fn add(a: i32) -> i32 { a + ${m} }\npub fn extra() -> i32 { ${extra} }\n`,
    ],
    tests: (m, name, cases) => [
      `tests/m${m}_${name}.rs`,
      cases((id, call, want) => `#[test]\nfn ${id}() { assert_eq!(sums::m${m}::${call}, ${want}); }`),
    ],
  },
  maven: {
    modules: { small: 2, large: 200 },
    check: `mvn -B -o -Dmaven.repo.local='${runners}/.maven' test`,
    files: () => ({ "pom.xml": readFileSync(`${runners}/pom.xml`, "utf8"), ".gitignore": "target\n" }),
    code: (m, extra) => [
      `src/main/java/M${m}.java`,
      `class M${m} {\n  static int add(int a) { return a + ${m}; }\n  static int extra() { return ${extra}; }\n}\n`,
    ],
    tests: (m, name, cases) => [
      `src/test/java/M${m}${name}Test.java`,
      `import org.junit.jupiter.api.*;\nclass M${m}${name}Test {\n${cases(
        (id, call, want) => `  @Test void ${id}() { Assertions.assertEquals(${want}, M${m}.${call}); }`,
      )}\n}\n`,
    ],
  },
  pytest: {
    modules: { small: 2, large: 300 },
    check: `'${runners}/.venv/bin/python' -m pytest`,
    files: () => ({ "pytest.ini": "[pytest]\n", "sums/__init__.py": "", ".gitignore": "__pycache__\n.pytest_cache\n" }),
    code: (m, extra) => [`sums/m${m}.py`, `def add(a):\n    return a + ${m}\n\ndef extra():\n    return ${extra}\n`],
    tests: (m, name, cases) => [
      `tests/test_m${m}_${name}.py`,
      `from sums import m${m}\n\n${cases((id, call, want) => `def test_${id}():\n    assert m${m}.${call} == ${want}\n`)}`,
    ],
  },
  vitest: {
    modules: { small: 2, large: 30 },
    check: "npm test",
    /** It is copied from this repository, with all that it needs. */
    packages: ["vitest"],
    files: () => ({
      "package.json": JSON.stringify({ name: "sums", type: "module", scripts: { test: "vitest run" } }),
      ".gitignore": "node_modules\n",
    }),
    code: (m, extra) => [`src/m${m}.js`, `export const add = (a) => a + ${m};\nexport const extra = () => ${extra};\n`],
    tests: (m, name, cases) => [
      `test/m${m}-${name}.test.js`,
      `import { expect, it } from "vitest";\nimport * as m from "../src/m${m}.js";\n\n${cases(
        (id, call, want) => `it("${id}", () => expect(m.${call}).toBe(${want}));`,
      )}\n`,
    ],
  },
};

export const languageNames = Object.keys(languages);

export function generate(name, size) {
  const { modules, files, code, tests, check, byHand = check, packages = [] } = languages[name];
  const count = modules[size];
  const sums = (m) => tests(m, "add", (test) => lines(10, (at) => test(`adds${at}`, `add(${at})`, at + m)));
  const fix = [code(count - 1, 1), tests(count - 1, "extra", (test) => test("extra", "extra()", 1))];
  return {
    ...{ check, byHand, packages, tests: 10 * count },
    files: { ...files(count), ...Object.fromEntries([...times(count, (m) => code(m, 0)), ...times(count, sums)]) },
    fix: Object.fromEntries(fix),
  };
}
