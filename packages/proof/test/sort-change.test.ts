import { describe, expect, it } from "vitest";
import { isSnapshotPath, isTestPath, sortChange } from "../src/index.js";
import { filesOf, listsOf, sort } from "./changes.js";

const words = (text) => text.trim().split(/\s+/);

describe("paths", () => {
  const tests = words(`test.js src/a.test.ts ../b/a.spec.tsx pkg/a_test.go pkg/testdata/a.go tests/data/input.json
    app/test_views.py app/tests.py pkg/tests/utils.py packages/a/test/helper.js src/__tests__/a.ts src/__mocks__/fs.js
    core/src/test/java/a/Helper.java src/test/resources/a.json spec/a_spec.rb a/__snapshots__/a.snap tests/common/mod.rs
    test/fixtures/app/package.json conftest.py test/sum.c`);
  const code = words(`src/latest.js contest.py src/contest/a.js src/testimony.ts README.md tests/README.md
    src/main/java/a/FooTest.java src/main/java/a/OpenApiSpec.java src/main/java/a/test/Runner.java test/util.go
    src/spec/parser.ts django/test/client.py numpy/testing/utils.py src/spec.ts src/ab-test.js specs/design.md
    packages/test/src/index.ts shop/fixtures/countries.json src/test.rs src/snapshot.ts`);

  it.each(tests)("takes %s for test code", async (path) => {
    expect(isTestPath(path)).toBe(true);
    const sorted = await sort({ [path]: "assert(1)" }, { [path]: "assert(2)" });
    expect(listsOf(sorted, path)).toContain("tests");
    expect([sorted.originalTests, sorted.newTests]).toEqual([
      { [path]: { from: "base" } },
      { [path]: { from: "result" } },
    ]);
  });

  it.each(code)("takes %s for other code", async (path) => {
    expect(isTestPath(path)).toBe(false);
    const sorted = await sort({ [path]: "a = 1" }, { [path]: "a = 2" });
    expect([listsOf(sorted, path), sorted.newTests]).toEqual(["code", {}]);
  });

  it.each([
    ["src/spec/sum.js", "it('adds', () => {});", {}, "tests"],
    ["src/sum-test.js", "it('adds', () => {});", {}, "tests"],
    ["src/test/helper.js", "a = 1", { "src/test/sum.test.js": "" }, "tests"],
    ["stats/t_test.py", "def t_statistic(a):\n    assert a\n    return a\n", {}, "code"],
    ["src/test-utils.ts", 'import { vi } from "vitest";', {}, "tests"],
    ["tests/CMakeLists.txt", "", {}, "code"],
    ["tests/requirements.txt", "", {}, "code"],
  ])("looks at the content and the neighbours of %s", async (path, text, others, list) => {
    expect(listsOf(await sort({ ...others, [path]: text }, { [path]: `${text}\n` }), path)).toBe(list);
  });

  it("lets the config's globs correct the guess, but moves no manifest", async () => {
    const edits = { "qa/a.js": "", "qa/package.json": "{}", "test/engine.js": "" };
    const sorted = await sort({}, edits, { tests: ["qa", "!test/engine.*"] });
    expect(Object.keys(edits).map((path) => listsOf(sorted, path))).toEqual(["tests", "code", "code"]);
    expect([isTestPath("qa/a.js", ["qa/**"]), isTestPath("a.test.js", ["!a.*"])]).toEqual([true, false]);
  });

  it("knows stored expectations", () => {
    const stored = words(
      "__snapshots__/a.js.snap src/snapshots/a.snap.new a.ambr testdata/a.golden A.approved.txt tests/expected/a.txt",
    );
    const others = words("src/snapshot.ts tests/snapshot.py test/snapshot.test.js docs/expected.md tests/input.txt");
    expect([...stored, ...others].filter(isSnapshotPath)).toEqual(stored);
  });
});

describe("tests inside source files", () => {
  const lib = (value, tests) => `pub fn one() -> u8 { ${value} }\n${tests}`;
  const module = (body) => `/// Tests.\n#[cfg(all(test, unix))]\nmod tests { ${body} }`;
  const [first, second] = ["#[test] fn a() { one(); }", "#[test] fn b() {}"];

  it("gives each side's Rust code the other side's test items", async () => {
    const sorted = await sort(
      { "src/lib.rs": lib(0, module(first)) },
      { "src/lib.rs": lib(1, module(first + second)) },
    );
    expect(listsOf(sorted, "src/lib.rs")).toBe("code tests");
    expect(sorted.originalTests).toEqual({ "src/lib.rs": { text: lib(1, module(first)) } });
    expect(sorted.newTests).toEqual({ "src/lib.rs": { text: lib(0, module(first + second)) } });
    expect(sorted.tests).toMatchObject([{ onlyAdds: true, declared: { base: [{ titles: ["tests", "a"] }] } }]);
  });

  it("adds and removes whole items, also within other items", async () => {
    const [before, after] = [
      "impl A { fn x() {} }\n",
      `impl A { fn y() {} #[cfg(test)] fn z() {} }\n${module(first)}\n${second}`,
    ];
    const { originalTests, newTests } = await sort({ "src/a.rs": before }, { "src/a.rs": after });
    expect(words(originalTests["src/a.rs"].text)).toEqual(words("impl A { fn y() {} }"));
    expect(words(newTests["src/a.rs"].text)).toEqual(words(after.replace("y()", "x()")));
  });

  it.each([
    ["tests", lib(0, module(second))],
    ["code", lib(1, module(first))],
    ["code", lib(0, `${module(first)}\n#[cfg(not(test))] fn x() {}\n#[cfg(any(test, unix))] fn y() {}`)],
  ])("lists a Rust file under %s alone", async (list, text) => {
    expect(listsOf(await sort({ "src/lib.rs": lib(0, module(first)) }, { "src/lib.rs": text }), "src/lib.rs")).toBe(
      list,
    );
  });

  it.each([
    ["#[cfg(test)]\nmod tests;", "tests"],
    ["pub mod tests;", "code"],
  ])("takes the file of %j for %s", async (line, list) => {
    const sorted = await sort({ "src/a.rs": line, "src/a/tests.rs": "fn a() {}" }, { "src/a/tests.rs": "fn b() {}" });
    expect(listsOf(sorted, "src/a/tests.rs")).toBe(list);
  });

  it.each([
    ["src/lib.rs", (value) => `/// \`\`\`\n/// assert_eq!(one(), ${value});\n/// \`\`\`\npub fn one() {}`],
    ["one.py", (value) => `def one():\n    """\n    >>> one()\n    ${value}\n    """\n`],
    ["one.ts", (value) => `if (import.meta.vitest) { it("a", () => expect(one()).toBe(${value})); }`],
  ])("leaves the tests in %s with their code, and sees them change", async (path, text) => {
    const sorted = await sort({ [path]: text(1) }, { [path]: text(2) });
    expect(sorted).toMatchObject({ notSeparated: [path], code: [{ path }], tests: [{ onlyAdds: false }] });
    expect(sorted.newTests).toEqual({});
    expect(await sort({ [path]: text(1) }, { [path]: `\n\n${text(1)}` })).toMatchObject({
      notSeparated: [],
      tests: [],
    });
  });

  it("cannot move a test out of a new source file", async () => {
    const sorted = await sort({}, { "src/new.rs": lib(1, module(first)) });
    expect([listsOf(sorted, "src/new.rs"), sorted.newTests, sorted.notSeparated]).toEqual([
      "code tests",
      {},
      ["src/new.rs"],
    ]);
  });
});

it("finds the names that the code gained", async () => {
  const before = { "a.js": "// One day: mul\nexport const add = 1;", "b.py": "def sub(): pass" };
  const edits = {
    "a.js": "export const add = 'is not so', mul = sub; // soon",
    "b.py": "# gone",
    "div.js": "",
    "a.md": "word",
  };
  expect((await sort(before, edits)).newNames).toEqual(["mul", "div"]);
});

it("reads no file twice, and none that it does not need", async () => {
  const reads = [];
  const texts = {
    "package.json": '{"scripts":{"test":"jest"}}',
    "a.js": "",
    "b.js": "",
    "a.png": "",
    "test/a.bin": "",
  };
  const files = { ...filesOf(texts), read: async (path) => reads.push(path) && texts[path] };
  const changed = ["a.js", "a.png", "test/a.bin"].map((path) => ({ path, status: "modified" }));
  await sortChange({ base: files, result: files, changed, checks: ["npm test", { run: "npm run lint" }] });
  expect(reads.sort()).toEqual(["a.js", "a.js", "package.json"]);
});
