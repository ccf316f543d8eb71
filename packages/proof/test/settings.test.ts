import { expect, it } from "vitest";
import { followChecks } from "../src/checks/check-scripts.js";
import { filesOf, listsOf, sort } from "./changes.js";

const scripts = (entries) => JSON.stringify({ scripts: entries });
const project = {
  "package.json": scripts({
    check: "npm test && npm run check",
    pretest: "node tools/run.js src/a.js",
    all: "npm test --workspaces",
    each: "run-s 'check:*'",
    "check:one": "node one.js",
    start: "node src/a.js",
  }),
  "p/a/package.json": scripts({ test: "node prove.js" }),
  "../package.json": scripts({ up: "node above.js" }),
  Makefile: "check: build deep\nbuild:\n\tnode src/a.js\ndeep:\n\t@scripts/go.sh\nother:\n\tnode verify-other.js\n",
  "scripts/go.sh": 'cd "$(dirname "$0")/.."\nnode src/a.js | grep 5\npython3 validate.py\n',
  "src/a.js": "",
  "verify-other.js": "",
};

it.each([
  ["./verify", "verify"],
  ["CI=1 bash 'ci/all checks.sh' --fast", "ci/all checks.sh"],
  ["cd api && node --import tsx verify.ts", "api/verify.ts"],
  ["sh -c 'true; python3 verify.py'", "verify.py"],
  ["timeout -k 5 60 sh verify.sh", "verify.sh"],
  ["node verify", "verify.js"],
  ["python3 -m tools.verify", "tools/verify.py"],
  ["npm t", "tools/run.js"],
  ["yarn check", "tools/run.js"],
  ["npm run all", "p/a/prove.js"],
  ["npm run each", "one.js"],
  ["cd p/a/src && npm test", "p/a/prove.js"],
  ["cd ..; npm run up", "../above.js"],
  ["make check", "scripts/go.sh"],
  ["make check", "Makefile"],
  ["make", "validate.py"],
  ["npx jest --config=ci/unit.json", "ci/unit.json"],
])("takes what %s runs for settings, and not the program under test", async (check, path) => {
  const checks = [check, "grep -q x src/a.js", "node --check src/a.js", "node src/a.js --version | grep 1"];
  const edits = { [path]: "#", "src/a.js": "1", "verify-other.js": "1" };
  const sorted = await sort({ [path]: "", ...project }, edits, { checks });
  expect([sorted.settings, sorted.changedChecks]).toEqual([[{ path, status: "modified" }], [check]]);
});

it.each([
  ["run.sh", "# It's slow\nsh check.sh\n# That's all"],
  ["run.sh", "cat <<END\nit's\nEND\nsh \\\n  check.sh\necho 'done'"],
  ["run.sh", 'OUT="$(sh check.sh)"'],
  ["run.sh", "OUT=`sh check.sh`"],
  ["run.sh", ". check.sh"],
  ["Makefile", "test:\n\techo a\n\n# Now\nifdef CI\n\tsh check.sh\nendif"],
  ["Makefile", "test: one \\\n  two\none:\ntwo:: ; sh check.sh"],
])("finds the script that a check runs by way of %s: %j", async (path, text) => {
  expect((await followChecks(["make test", "sh run.sh"], filesOf({ [path]: text }))).programs).toContain("check.sh");
});

const manifests = [
  {
    path: "package.json",
    check: "npm test",
    text: '\ufeff{"version":"1","scripts":{"test":"npm run unit","unit":"jest","docs":"a"}}',
    code: [
      ['"1"', '"2","dependencies":{"a":"1"}'],
      ['"a"', '"b","new":"c"'],
    ],
    settings: [
      ['"jest"', '"true"'],
      ['"docs"', '"posttest"'],
      ['"1"', '"1","jest":{}'],
      ["}}", ""],
    ],
  },
  {
    path: "pyproject.toml",
    check: "uv run pytest",
    text: '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    code: [
      ['"1"', '"2"\ndependencies = ["pytest"]'],
      ['"-q"', "'-q' # quiet"],
    ],
    settings: [["-q", "-k nothing"]],
  },
  {
    path: "setup.cfg",
    check: "python -m pytest",
    text: "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n",
    code: [["1", "2"]],
    settings: [["-q", "-x"]],
  },
  {
    path: "Cargo.toml",
    check: "cargo test",
    text: '[package]\nversion = "1"\n',
    code: [['"1"', '"2"\n[dev-dependencies]\na = "1"\n[[bin]]\nname = "a"']],
    settings: [
      ['"1"', '"1"\nautotests = false'],
      ['"1"', '"1"\n[lib]\ntest = false'],
      ['"1"', '"1"\n[[test]]\nname = "a"'],
    ],
  },
  {
    path: "pom.xml",
    check: "./mvnw test",
    text: "<project><properties></properties><plugin><artifactId>maven-surefire-plugin</artifactId><version>3</version></plugin></project>",
    code: [
      [">3<", ">4<"],
      ["</project>", "<dependency><scope>test</scope></dependency></project>"],
    ],
    settings: [
      ["<properties>", "<properties><skipTests>true</skipTests>"],
      ["</plugin>", "<configuration><skip>true</skip></configuration></plugin>"],
    ],
  },
  {
    path: "build.gradle",
    check: "./gradlew test",
    text: "dependencies {\n  testImplementation 'a:test:1'\n}\ntest {\n  useJUnitPlatform()\n}\n",
    code: [[":1", ":2"]],
    settings: [["useJUnitPlatform()", "ignoreFailures = true"]],
  },
  {
    path: "CMakeLists.txt",
    check: "ctest --test-dir build",
    text: "add_library(a a.c)\nadd_test(NAME a\n  COMMAND a_test)\n",
    code: [["a.c", "a.c b.c"]],
    settings: [
      ["a_test", "true"],
      ["add_test", "# add_test"],
    ],
  },
];

it.each(
  manifests.flatMap((manifest) =>
    ["code", "settings"].flatMap((list) => manifest[list].map((edit) => [manifest.path, ...edit, list, manifest])),
  ),
)("in %s, changing %j to %j is %s", async (path, from, to, list, { check, text }) => {
  const sorted = await sort({ [path]: text }, { [path]: text.replace(from, to) }, { checks: [check, "grep a b"] });
  expect([listsOf(sorted, path), sorted.changedChecks, sorted.newTests]).toEqual([
    list,
    list === "code" ? [] : [check],
    {},
  ]);
});

it.each(
  ".npmrc a/vitest.config.mts test/tsconfig.json .cargo/config.toml .mvn/maven.config go.work pytest.py sitecustomize.py".split(
    " ",
  ),
)("takes a new %s for settings", async (path) =>
  expect(listsOf(await sort({}, { [path]: "" }), path)).toBe("settings"),
);

it.each(["node sum.js 1 2 | grep 3", 'test "$(node sum.js 1 2)" = 3'])(
  "takes the program that %s looks at for code",
  async (check) => {
    expect(await sort({ "sum.js": "" }, { "sum.js": "1" }, { checks: [check] })).toMatchObject({
      settings: [],
      changedChecks: [],
    });
  },
);

it.each(["Makefile", "vite.config.ts", "docs/pytest.py"])("takes %s for code where no check uses it", async (path) => {
  expect(listsOf(await sort({}, { [path]: "" }, { checks: ["pytest"] }), path)).toBe("code");
});

it.each([
  ["import pytest\n@pytest.fixture\ndef one():\n    return 1\n", "tests", true],
  ["def pytest_runtest_makereport(item):\n    pass\n", "tests settings", false],
  ["collect_ignore = ['test_a.py']\n", "tests settings", false],
])("moves a new conftest.py of %j", async (text, lists, onlyAdds) => {
  const sorted = await sort({}, { "conftest.py": text }, { checks: ["pytest"] });
  expect([listsOf(sorted, "conftest.py"), sorted.tests[0].onlyAdds]).toEqual([lists, onlyAdds]);
  expect([sorted.newTests, sorted.changedChecks]).toEqual([
    { "conftest.py": { from: "result" } },
    onlyAdds ? [] : ["pytest"],
  ]);
});

it.each([
  ["node sum.test.js", "sum.test.js", "tests", true],
  ["sh verify.sh", "verify.sh", "code", true],
  ["test -f notes.txt", "notes.txt", "code", false],
])("needs no approval for the new file that %s names", async (check, path, list, changesCheck) => {
  const sorted = await sort({}, { [path]: "" }, { checks: [check] });
  expect([listsOf(sorted, path), sorted.changedChecks]).toEqual([list, changesCheck ? [check] : []]);
});
