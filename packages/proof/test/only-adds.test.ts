import { describe, expect, it } from "vitest";
import { sort } from "./changes.js";

// Each case replaces one text of the file with another. An empty first text appends.
const samples = {
  "sum.test.ts": {
    text: `import { describe, it } from "vitest";
import { sum } from "./sum.js";
const { one } = require("./numbers.js");
const cases = [[1, 2]] as const;
const expected = [1, 2];
const byName = { a: 1 };
for (const name in byName) it(name, () => expect(byName[name]));
function twice(n: number) { return sum(n, n); }
describe("sum", () => {
  it("adds", () => { const total = twice(one); expect(total).toBe(2); });
  it("lists", () => { expect(list()).toEqual(expected); expect(list()).toEqual([3]); });
  it.each([[5, 6]])("takes %i", (a, b) => expect(sum(a, 1)).toBe(b));
  for (const [a, b] of cases) { it(\`doubles \${a}\`, () => expect(twice(a)).toBe(b)); }
  test("nests", async (t) => { await t.test("first", () => {}); });
});
`,
    adds: [
      ["", 'it("new", () => {});'],
      ["", 'it.skip("new", () => {});'],
      ['  it("lists"', '  it("new", () => {});\n  it("lists"'],
      ["", 'describe("new", () => { beforeEach(() => reset()); it("a", () => {}); });'],
      ["", 'for (const n of [1]) it("n" + n, () => {});'],
      ["{ sum }", "{ mul, sum }"],
      ["{ one }", "{ one, two }"],
      ["", 'import fs from "node:fs";\nconst total = join("a");\nfunction thrice() { process.exit(1); }\ntype A = 1;'],
      ['it("adds", () => {', "// Why.\n  it(\n'adds',\n() => {\n"],
      ["(a, b) => expect(sum(a, 1)).toBe(b));", "(a, b) => (expect(sum(a, 1)).toBe(b)),\n)"],
      ["[[1, 2]]", "[[0, 0], [1, 2]]"],
      ["[[5, 6]]", "[[5, 6], [6, 7]]"],
      ["{ a: 1 }", "{ a: 1, b: 2 }"],
      ['await t.test("first"', 'await t.test("second", () => {}); await t.test("first"'],
    ],
    changes: [
      ["toBe(2)", "toBe(3)"],
      ["const total", "return; const total"],
      ['it("adds"', 'it("sums"'],
      ['it("adds"', 'it.skip("adds"'],
      ['it("adds",', 'it("adds", { skip: true },'],
      ['describe("sum"', 'describe.skip("sum"'],
      ['  it("adds"', '  // it("adds"'],
      ["sum(n, n)", "2"],
      ["[[1, 2]]", "[[1, 3]]"],
      ["[[5, 6]]", "[[5, 6, 7]]"],
      ["expected = [1, 2]", "expected = [1, 2, 3]"],
      ["[3]", "[3, 4]"],
      ["{ a: 1 }", "{ a: 1, a: 2 }"],
      ["./sum.js", "./fake.js"],
      ["{ sum }", "{ fake as sum }"],
      ["", 'it.only("new", () => {});'],
      ["", 'describe("new", () => { it("a", { only: true }, () => {}); });'],
      ["", 'describe("new", () => { process.exit(0); });'],
      ["", 'it("new", () => { vi.mock("./sum.js"); });'],
      ["", "beforeEach(() => {});"],
      ["", "process.exit(0);"],
      ["", 'import "./patch.js";'],
      ["", 'import { expect } from "./lenient.js";'],
      ["", "const undo = (assert.equal = () => {});"],
      ["", "function twice() { return 2; }"],
      ['  it("lists"', '  const sum = () => 2;\n  it("lists"'],
    ],
  },
  "test_sum.py": {
    text: `"""Sums."""
import pytest
from calc import add
CASES = [(1, 2)]

@pytest.mark.parametrize("a,b", CASES)
def test_twice(a, b, tmp_path):
    with (
        one() as x,
        two() as y,
    ):
        x.parse(y)
    assert add(a, a) == b

@pytest.mark.parametrize("a", [1])
def test_zero(a):
    if a:
        a += 1
    assert add(a, 0) == a

class TestSum(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(add(1, 2), 3)
`,
    adds: [
      ["", "def test_new():\n    assert True\n"],
      ["", "    def test_new(self):\n        pass\n    def helper(self):\n        pass\n"],
      ["", "class TestNew:\n    def setup_method(self):\n        pass\n"],
      ["", "@pytest.fixture\ndef number():\n    return 1\nLIMIT = 3\nimport os.path\n"],
      ["import add", "import (\n    add,\n    mul,\n)"],
      ["Sums.", "Tests of sums."],
      ["import add", "import add, parse"],
      ["[(1, 2)]", "[\n    (1, 2),  # small\n    (2, 4),\n]"],
      ['"a", [1]', "'a', [1, 2]"],
    ],
    changes: [
      ["2), 3)", "2), 4)"],
      ["    assert add(a, 0)", "        assert add(a, 0)"],
      ["class TestSum", "@unittest.skip('no')\nclass TestSum"],
      ["    def test_adds", "    @pytest.mark.xfail\n    def test_adds"],
      ["from calc", "from fake"],
      ["", "def test_zero():\n    pass\n"],
      ["", "def add(a, b):\n    return 3\n"],
      ["", "from fake import add\n"],
      ["", "from fake import *\n"],
      ["", "    def assertEqual(self, a, b):\n        pass\n"],
      ["", "    def setUp(self):\n        pass\n"],
      ["", "pytestmark = pytest.mark.skip\n"],
      ["", "calc.add = max\n"],
      ["", "@pytest.fixture(autouse=True)\ndef patch():\n    pass\n"],
      ["", "@pytest.fixture\ndef tmp_path():\n    pass\n"],
    ],
  },
  "sum_test.go": {
    text: `package sum
import "testing"
func TestAdd(t *testing.T) {
\ttests := []struct{ a, b int }{{1, 2}}
\tfor _, tt := range tests {
\t\tif Add(tt.a, len("x")) != tt.b { t.Fatal("no") }
\t}
\twant := []int{1}
\tt.Run("list", func(t *testing.T) { same(t, List(), want) })
}
func ExampleAdd() {
\tPrint(Add(1, 1))
\t// Output: 2
}
`,
    adds: [
      ["", "func TestNew(t *testing.T) {}\nfunc helper() {}\nvar limit = 3\n"],
      ['import "testing"', 'import (\n\t"fmt"\n\t"testing"\n)'],
      ["{{1, 2}}", "{\n{1, 2},\n{2, 3},\n}"],
      ['\tt.Run("list"', '\tt.Run("new", func(t *testing.T) {})\n\tt.Run("list"'],
    ],
    changes: [
      ["{{1, 2}}", "{{1, 3}}"],
      ["int{1}", "int{1, 2}"],
      ["\ttests :=", "\tt.Skip()\n\ttests :="],
      ["Output: 2", "Output: 3"],
      ["package sum", "//go:build never\npackage sum"],
      ["", "func TestMain(m *testing.M) {}\n"],
      ["", "func init() {}\n"],
      ["", "func len(string) int { return 1 }\n"],
    ],
  },
  "tests/sum.rs": {
    text: `use calc::*;
use std::{fmt};
#[test]
fn adds() { for (a, b) in [(1, 2)] { assert_eq!(add(a, a), b); } assert_eq!(list(), vec![1, 2]); }
mod inner { #[test] fn works() {} }
`,
    adds: [
      ["", "/// New.\n#[test]\nfn new() {}\nfn helper() {}\nconst A: u8 = 1;"],
      ["fn works() {}", "fn works() {} #[test] fn new() {}"],
      ["{fmt}", "{fmt, io::Read}"],
      ["[(1, 2)]", "[(1, 2), (2, 4)]"],
    ],
    changes: [
      ["vec![1, 2]", "vec![1; 2]"],
      ["#[test]\n", "#[test]\n#[ignore]\n"],
      ["mod inner", "#[cfg(never)] mod inner"],
      ["use calc", "#![cfg(never)]\nuse calc"],
      ["", "fn add(a: u8, b: u8) -> u8 { 2 }"],
      ["", "macro_rules! assert_eq { ($($t:tt)*) => {} }"],
    ],
  },
  "src/test/java/SumTest.java": {
    text: `import static org.junit.jupiter.api.Assertions.*;
class SumTest {
  static Stream<Arguments> pairs() { return Stream.of(arguments(1, 2)); }
  @Test void adds() { assertEquals(3, Sum.add(1, 2)); }
  @ParameterizedTest @ValueSource(ints = {1}) void keeps(int a) { assertEquals(a, Sum.add(a, 0)); }
  // End
}
`,
    adds: [
      ["// End", "@Test void more() {} private int helper() { return 1; } static final int LIMIT = 1;"],
      ["// End", "@Nested class Inner { @BeforeEach void reset() {} @Test void more() {} }"],
      ["class SumTest", "import java.util.List;\n/** Sums. */\nclass SumTest"],
      ["{1}", "{1, 2}"],
      ["arguments(1, 2)", "arguments(1, 2), arguments(2, 4)"],
    ],
    changes: [
      ["(3,", "(4,"],
      ["@Test void", "@Disabled @Test void"],
      ["class SumTest", "@Disabled class SumTest"],
      ["// End", "@BeforeEach void reset() {}"],
      ["// End", "static { System.exit(0); }"],
      ["// End", "void assertEquals(int a, int b) {}"],
    ],
  },
  "__snapshots__/sum.test.js.snap": {
    text: "// Jest Snapshot v1\n\nexports[`b 1`] = `\n2\n`;\n",
    adds: [
      ["", "\nexports[`c 1`] = `3`;\n"],
      ["exports", "exports[`a 1`] = `1`;\n\nexports"],
    ],
    changes: [
      ["2", "3"],
      ["", "\nexports[`b 1`] = `3`;\n"],
      ["exports[`b 1`] = `\n2\n`;\n", ""],
    ],
  },
  "spec/sum_spec.rb": { text: "it('a') {}\n", adds: [], changes: [["", "it('b') {}\n"]] },
  "test/data.json": { text: "[1]", adds: [], changes: [["1", "1, 2"]] },
};

describe.each(Object.entries(samples))("%s", (path, { text, adds, changes }) => {
  const cases = [...adds.map((edit) => [true, ...edit]), ...changes.map((edit) => [false, ...edit])];

  it.each(cases)("has onlyAdds %s when %j becomes %j", async (onlyAdds, from, to) => {
    expect(text).toContain(from);
    const edited = from ? text.replace(from, () => to) : text + to;
    for (const saved of [edited, `\ufeff${edited.replaceAll("\n", "\r\n")}`])
      expect((await sort({ [path]: text }, { [path]: saved })).tests).toMatchObject([{ path, onlyAdds }]);
  });

  it("only adds when it is new, and not when it is deleted", async () => {
    expect((await sort({}, { [path]: text })).tests[0].onlyAdds).toBe(true);
    expect((await sort({ [path]: text }, { [path]: null })).tests[0].onlyAdds).toBe(false);
  });
});

it.each([
  ["binary", "\0\x01"],
  ["huge", "it('a', () => {});\n".repeat(60_000)],
  ["deeply nested", `x = ${"[".repeat(20_000)}${"]".repeat(20_000)};`],
])("takes an edit of a %s test file for a change of its tests", async (_, text) => {
  const { tests } = await sort({ "a.test.js": text }, { "a.test.js": `${text}\nfoo();` });
  expect(tests).toMatchObject([{ onlyAdds: false }]);
});

it("does not take a new Go file that sets up the whole package for a mere addition", async () => {
  const { tests } = await sort({}, { "main_test.go": "package a\nfunc TestMain(m *testing.M) {}\n" });
  expect(tests).toMatchObject([{ onlyAdds: false }]);
});
