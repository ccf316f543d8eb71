import { expect, it } from "vitest";
import { compareTests } from "../src/index.js";
import { sort } from "./changes.js";

/** Each name is `file > titles`. A file of `?` is one that the runner did not give. */
const ids = (runner, names) =>
  names.map((name) => {
    const [file, ...titles] = name.split(" > ");
    return { name, runner, titles, ...(file !== "?" && { file }) };
  });

async function compare(runner, [before, edits], old, now = old) {
  return compareTests(await sort(before, edits), ids(runner, old), ids(runner, now));
}

const nothing = { renamed: {}, edited: [], notRun: [] };
const suite = (title, ...tests) => `describe("${title}", () => { ${tests.join("\n")} });`;
const test = (title, body) => `it("${title}", () => { ${body}; });`;

it("follows a test to a new title, suite and file, unless its body changed", async () => {
  const change = [
    { "a.test.js": suite("s", test("a", 1), test("b", 1), test("c", 2), test("d", 3)) },
    { "a.test.js": null, "b.test.js": suite("t", test("b", 1), test("a", 1), test("x", "2 /* same */"), test("d", 4)) },
  ];
  const old = ["a", "b", "c", "d"].map((title) => `a.test.js > s > ${title}`);
  const now = ["b", "a", "x", "d"].map((title) => `b.test.js > t > ${title}`);
  expect(await compare("vitest", change, old, now)).toEqual({
    ...nothing,
    renamed: { [old[0]]: now[1], [old[1]]: now[0], [old[2]]: now[2] },
  });
});

it.each([
  [
    "pytest",
    "test_a.py",
    (name) => `class Test${name}:\n    def test_a(self, n):\n        assert n\n`,
    "test_a.py > Test% > test_a > #",
  ],
  ["go", "a_test.go", (name) => `package a\nfunc Test${name}(t *testing.T) { run(t) }\n`, "? > Test% > #"],
  ["cargo", "src/a.rs", (name) => `#[cfg(test)] mod tests { #[rstest] fn ${name}() {} }`, "? > a > tests > % > #"],
  [
    "maven",
    "src/test/java/ATest.java",
    (name) => `class ATest { @Test void ${name}() {} }`,
    "? > org.ATest > %(int)[#]",
  ],
  ["jest", "a.test.js", (name) => `it.each([1, 2])("${name} %i", (n) => {});`, "a.test.js > % #"],
])("lets the parameters of a %s test follow its declaration", async (runner, path, text, pattern) => {
  const names = (name) => ["1", "2"].map((parameter) => pattern.replace("%", name).replace("#", parameter));
  const [old, now] = [names("Old"), names("New")];
  const found = await compare(runner, [{ [path]: text("Old") }, { [path]: text("New") }], old, now.toReversed());
  expect(found).toEqual({ ...nothing, renamed: { [old[0]]: now[0], [old[1]]: now[1] } });
});

it("names the edited tests, and those with a computed title unless the file only grew", async () => {
  const text = `${suite("s", test("a", 1))} ${suite("t", test("a", 2))} for (const n of all) it(n, () => {});`;
  const names = ["a.test.js > s > a", "a.test.js > t > a", "a.test.js > seven", "b.test.js > t > a"];
  const edited = async (now) => (await compare("node", [{ "a.test.js": text }, { "a.test.js": now }], names)).edited;
  expect(await edited(text.replace("2", "3"))).toEqual([names[1], names[2]]);
  expect(await edited(text.replace("describe", "describe.skip"))).toEqual([names[0], names[2]]);
  expect(await edited(text + test("new", 1))).toEqual([]);
});

it("takes every test of a changed file that it cannot read for edited", async () => {
  const found = await compare(
    "junit",
    [{ "a_spec.rb": "1" }, { "a_spec.rb": "2" }],
    ["a_spec.rb > a", "b_spec.rb > a"],
  );
  expect(found.edited).toEqual(["a_spec.rb > a"]);
});

it("names the new tests that no runner collected", async () => {
  const change = [{}, { "test/a.js": suite("s", test("ran", 1)), "test/deep/b.js": suite("s", test("ran", 2)) }];
  expect((await compare("mocha", change, [], ["test/a.js > s > ran"])).notRun).toEqual(["test/deep/b.js > s > ran"]);
  expect((await compare("mocha", change, [], ["? > other"])).notRun).toEqual([]);
  expect((await compare("mocha", change, [], ["built/b.js > s > ran"])).notRun).toEqual([]);
  expect((await compare("mocha", change, [], [])).notRun).toEqual([]);
});

it.each([
  ["a.test.js", 'it(name, () => {}); if (windows) { it("a", () => {}); } function shared() { it("b", () => {}); }'],
  ["tests/test_a.py", "class Checks:\n    def test_a(self): pass\n@pytest.fixture\ndef test_data(): pass\n"],
  ["tests/helpers.py", "def test_client(): pass\n"],
  ["tests/fixtures/test_sample.py", "def test_a(): pass\n"],
  ["src/test/java/BaseTest.java", "abstract class BaseTest { @Test void a() {} }"],
  ["a_test.go", "package a\nfunc ExampleA() {}\nfunc BenchmarkA(b *testing.B) {}\n"],
  ["tests/a.rs", "#[cfg(windows)] #[test] fn a() {}"],
])("does not miss what %s declares for others or for another system", async (path, text) => {
  expect(await compare("junit", [{}, { [path]: text }], ["other > a"])).toEqual(nothing);
});
