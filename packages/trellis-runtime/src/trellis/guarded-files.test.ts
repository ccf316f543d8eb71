import { expect, it } from "vitest";
import { executedFiles, isGuarded, restoreManifest } from "./guarded-files.js";

const guarded = (path, status = "modified", checks = [], scripts = {}) =>
  isGuarded({ path, status }, executedFiles(checks, scripts));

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

it("guards a new runner config, but not a new test", () => {
  expect(["conftest.py", "a/vitest.config.mts", "a.test.js"].map((path) => guarded(path, "added"))).toEqual([
    true,
    true,
    false,
  ]);
});

it.each([
  ["./verify", "verify"],
  ["CI=1 bash 'ci/all checks.sh' --fast", "ci/all checks.sh"],
  ["cd api && node --import tsx verify.ts", "api/verify.ts"],
  ["sh -c 'python3 verify.py'", "verify.py"],
  ["node verify", "verify.js"],
  ["npm t", "tools/run.js"],
  ["yarn check", "tools/run.js"],
])("guards what %s runs", (check, path) => {
  const scripts = { check: "npm test && npm run check", pretest: "node tools/run.js src/a.js" };
  expect(guarded(path, "modified", [check], scripts)).toBe(true);
  expect(guarded("src/a.js", "modified", [check, "grep -q x src/a.js", "node --check src/a.js"], scripts)).toBe(false);
});

it("puts back only a manifest's scripts and runner settings", () => {
  const before = '\ufeff{"main":"a.js","scripts":{"test":"jest"}}';
  expect(restoreManifest(before, '{"main":"b.js","scripts":{"test":"jest"}}')).toBeUndefined();
  expect(JSON.parse(restoreManifest(before, '{"main":"b.js","scripts":{"test":"true"},"jest":{}}'))).toEqual({
    main: "b.js",
    scripts: { test: "jest" },
  });
});
