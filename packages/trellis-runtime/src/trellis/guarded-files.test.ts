import { expect, it } from "vitest";
import { executedFiles } from "./check-scripts.js";
import { isGuarded, restoreManifest } from "./guarded-files.js";

const guarded = (path, status = "modified", more = {}) =>
  isGuarded({ path, status }, { executed: new Set(), checks: [], hadTests: true, ...more });

it.each([
  "test.js",
  "src/a.test.ts",
  "pkg/a_test.go",
  "tests/data/input.json",
  "app/test_views.py",
  "src/main/FooTest.java",
  "spec/a_spec.rb",
  "run-tests.sh",
  "a/__snapshots__/a.snap",
  "Makefile",
])("guards the existing file %s", (path) => expect(guarded(path)).toBe(true));

it.each(["src/latest.js", "src/contest/a.js", "src/testimony.ts", "src/inspect.py", "README.md"])(
  "does not guard %s",
  (path) => expect(guarded(path)).toBe(false),
);

it("guards a new runner config, and new test code that could reach older tests", () => {
  const added = (path, more) => guarded(path, "added", more);
  expect(["conftest.py", "a/vitest.config.mts", "a.test.js", "test/data.json"].map((path) => added(path))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect([
    added("a.test.js", { hadTests: false }),
    added("src/a.test.js", { checks: ["vitest run a.test.js"] }),
  ]).toEqual([false, false]);
});

const scripts = (entries) => JSON.stringify({ scripts: entries });
const project = {
  "package.json": scripts({
    check: "npm test && npm run check",
    pretest: "node tools/run.js src/a.js",
    all: "npm test --workspaces",
    start: "node src/a.js",
  }),
  "p/a/package.json": scripts({ test: "node prove.js" }),
  "../package.json": scripts({ up: "node above.js" }),
  Makefile: "check: build deep\nbuild:\n\tnode src/a.js\ndeep:\n\t@scripts/go.sh\nother:\n\tnode verify-other.js\n",
  "scripts/go.sh": 'cd "$(dirname "$0")/.."\nnode src/a.js | grep 5\npython3 validate.py\n',
};

it.each([
  ["./verify", "verify"],
  ["CI=1 bash 'ci/all checks.sh' --fast", "ci/all checks.sh"],
  ["cd api && node --import tsx verify.ts", "api/verify.ts"],
  ["sh -c 'true; python3 verify.py'", "verify.py"],
  ["timeout -k 5 60 sh verify.sh", "verify.sh"],
  ["node verify", "verify.js"],
  ["npm t", "tools/run.js"],
  ["yarn check", "tools/run.js"],
  ["npm run all", "p/a/prove.js"],
  ["cd p/a/src && npm test", "p/a/prove.js"],
  ["cd ..; npm run up", "../above.js"],
  ["make check", "scripts/go.sh"],
  ["make", "validate.py"],
])("guards what %s runs, and not the program under test", async (check, path) => {
  const checks = [check, "grep -q x src/a.js", "node --check src/a.js"];
  const executed = await executedFiles(checks, { paths: Object.keys(project), read: async (file) => project[file] });
  expect([path, "src/a.js", "verify-other.js"].map((file) => guarded(file, "modified", { executed }))).toEqual([
    true,
    false,
    false,
  ]);
});

it("puts back only a manifest's scripts and runner settings", () => {
  const before = '\ufeff{"main":"a.js","scripts":{"test":"jest"}}';
  expect(restoreManifest(before, '{"main":"b.js","scripts":{"test":"jest"}}')).toBeUndefined();
  expect(JSON.parse(restoreManifest(before, '{"main":"b.js","scripts":{"test":"true"},"jest":{}}'))).toEqual({
    main: "b.js",
    scripts: { test: "jest" },
  });
});
