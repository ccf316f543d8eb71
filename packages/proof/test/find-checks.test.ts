import { expect, it } from "vitest";
import { findChecks } from "../src/index.js";
import { filesOf } from "./changes.js";

const npm = (scripts, more) => ({ "package.json": `\ufeff${JSON.stringify({ scripts, ...more })}` });
const jest = npm({ test: "jest" });
const unittest = "import unittest\r\nclass A(unittest.TestCase):\r\n    def test_a(self): pass\r\n";
const pytest = { "tests/test_a.py": "def test_a(): pass" };
const cmake = (dir) => `cmake -S . -B ${dir} && cmake --build ${dir} && ctest --test-dir ${dir} --output-on-failure`;

it.each([
  [["npm test"], jest],
  [["pnpm test"], { ...jest, "../../pnpm-lock.yaml": "" }],
  [["bun run test"], { ...jest, "bun.lock": "" }],
  [["yarn test"], { ...npm({ test: "jest" }, { packageManager: "yarn@4.0.0" }), "package-lock.json": "" }],
  [["npm run test:ci"], npm({ test: "jest --watch", "test:ci": "jest" })],
  [["npm test"], npm({ test: "npm run lint && jest --watchAll=false", lint: "eslint ." })],
  [[], npm({ test: 'echo "Error: no test specified" && exit 1', types: "tsc --declaration" })],
  [[], npm({ lint: "npm run format", format: "prettier --write ." })],
  [[], { "package.json": "{", "tools/test_a.py": unittest }],
  [["python3 -m pytest"], pytest],
  [["python3 -m pytest"], { "test_a.py": unittest, "requirements-dev.txt": "pytest==8" }],
  [["uv run python -m pytest"], { ...pytest, "uv.lock": "" }],
  [["poetry run python -m pytest"], { ...pytest, "poetry.lock": "" }],
  [["python3 -m unittest"], { "tests/test_a.py": unittest, "tests/__init__.py": "" }],
  [["python3 -m unittest discover -s tests"], { "tests/test_a.py": unittest }],
  [["python3 manage.py test"], { "manage.py": "", "shop/tests.py": "" }],
  [
    ["python3 -m ruff check --no-fix .", "python3 -m mypy src"],
    { "pyproject.toml": "[tool.ruff]\n[tool.mypy]", "src/a.py": "" },
  ],
  [[], { "pyproject.toml": "", "a.py": "" }],
  [["go test ./..."], { "go.mod": "", Makefile: "test:\n\tgo test ./..." }],
  [["cargo test"], { "Cargo.toml": "[package]" }],
  [["cargo test --workspace"], { "Cargo.toml": "[workspace]" }],
  [["mvn -B test"], { "pom.xml": "", "build.gradle": "" }],
  [["./mvnw -B test"], { "pom.xml": "", mvnw: "" }],
  [["./gradlew test"], { "build.gradle.kts": "", gradlew: "" }],
  [["make check"], { Makefile: ".PHONY: test\r\ncheck: unit\r\nunit:\r\n\t./unit" }],
  [[cmake("build")], { "CMakeLists.txt": "include(CTest)" }],
  [[], { "CMakeLists.txt": "# enable_testing()", Makefile: "all:\n\tcc a.c", "other/go.mod": "" }],
])("finds %j in %j", async (commands, files) => {
  expect((await findChecks(filesOf(files))).map(({ run }) => run)).toEqual(commands);
});

it("gives each check its kind and its file, with the tests first", async () => {
  expect(await findChecks(filesOf({ ...npm({ typecheck: "tsc", lint: "eslint ." }), "go.mod": "" }))).toEqual([
    { run: "go test ./...", kind: "test", source: "go.mod" },
    { run: "npm run lint", kind: "lint", source: "package.json" },
    { run: "npm run typecheck", kind: "types", source: "package.json" },
  ]);
});

it.each([
  [".venv/bin/python", { ...pytest, "uv.lock": "" }, ".venv/bin/python -m pytest"],
  ["build/CMakeCache.txt", { "CMakeLists.txt": "enable_testing()" }, cmake("build/espalier")],
])("takes an ignored %s into account", async (ignored, files, run) => {
  expect(await findChecks(filesOf(files), { exists: (path) => path === ignored })).toMatchObject([{ run }]);
});
