import { expect, it } from "vitest";
import { findChecks } from "../src/index.js";
import { filesOf } from "./changes.js";

const npm = (scripts, more) => ({ "package.json": `\ufeff${JSON.stringify({ scripts, ...more })}` });
const jest = npm({ test: "jest" });
const unittest = "import unittest\r\nclass A(unittest.TestCase):\r\n    def test_a(self): pass\r\n";
const pytest = { "tests/test_a.py": "def test_a(): pass" };
const ci = (...steps) => ({ ".github/workflows/ci.yml": steps.map((step) => `  - run: ${step}\n`).join("") });
const many = (pattern) => Object.fromEntries(Array.from({ length: 30 }, (_, n) => [pattern.replace("*", n), ""]));
const cmake = (dir, flags = "") =>
  `cmake -S . -B ${dir}${flags} && cmake --build ${dir} && ctest --test-dir ${dir} --output-on-failure --no-tests=error`;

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
  [["uv run --frozen python -m pytest"], { ...pytest, "uv.lock": "" }],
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
  [["mvn -B test"], { "pom.xml": "", mvnw: "" }],
  [["gradle --offline test"], { "build.gradle.kts": "", gradlew: "" }],
  [["make check"], { Makefile: ".PHONY: test\r\ncheck: unit\r\nunit:\r\n\t./unit" }],
  [[cmake("build")], { "CMakeLists.txt": "include(CTest)" }],
  [[], { "CMakeLists.txt": "# enable_testing()", Makefile: "all:\n\tcc a.c", "other/go.mod": "" }],

  [["npx --no-install jest", "npx --no-install eslint src"], npm({ test: "jest --watch", lint: "eslint --fix src" })],
  [["npm test"], npm({ test: "xo && ava", lint: "xo" })],
  [["npm run test:node", "npm run check"], npm({ "test:e2e": "jest e2e", "test:node": "jest", check: "tsc --noEmit" })],
  [["npm run lint"], npm({ lint: "eslint . && tsc --noEmit", "lint:ts": "tsc -p a --noEmit" })],
  [["pnpm -r run test"], { ...npm({}), "pnpm-workspace.yaml": "", "a/package.json": jest["package.json"] }],
  [[], { ...npm({}, { workspaces: ["a"] }), "a/package.json": npm({ test: "jest --watch" })["package.json"] }],
  [["bun test"], { ...npm({}), "bun.lock": "", "a.test.ts": "" }],
  [["yarn vitest run"], { ...npm({}, { devDependencies: { vitest: "4" } }), "yarn.lock": "", "a.test.ts": "" }],
  [["go test ./..."], { ...npm({ test: "jest", lint: "eslint ." }), "go.mod": "", ...many("a*_test.go") }],
  [[], { ...jest, "a.test.js": "", Gemfile: "", ...many("spec/a*_spec.rb") }],
  [["make test"], { ...pytest, Makefile: "test:\n\t./unit", ...many("tests/a*.c") }],
  [["poetry run python -m pytest"], { ...pytest, "pyproject.toml": "[tool.poetry]\nname = 'a'" }],
  [["pdm run python -m pytest"], { ...pytest, "pdm.lock": "" }],
  [["pipenv run python -m pytest"], { ...pytest, Pipfile: "" }],
  [
    ["uv run --frozen --group=tests python -m pytest"],
    {
      ...pytest,
      "uv.lock": "",
      "pyproject.toml": "[dependency-groups]\nall = [{include-group = 'tests'}]\ntests = ['pytest>=8']",
    },
  ],
  [["python3 runtests.py"], { "runtests.py": "", "tests/test_a.py": unittest }],
  [
    ["python3 -m flake8 .", "python3 -m mypy shop"],
    { ".flake8": "", "pyrightconfig.json": "", "shop/a.py": "", ...ci("pip install pylint", "mypy shop") },
  ],
  [["python3 -m mypy"], { "mypy.ini": "[mypy]\nfiles = a.py", "a.py": "" }],
  [["go test ./... ./b/..."], { "go.work": "use (\n.\n./b\n// ./c\n)", "go.mod": "", "b/go.mod": "", "c/go.mod": "" }],
  [["go test ./...", "go vet ./..."], { "go.mod": "", ".golangci.yml": "" }],
  [
    ["cargo test", "cargo clippy --all-targets -- -D warnings"],
    { "Cargo.toml": "", ...ci("cargo clippy --fix --all-targets -- -Dwarnings") },
  ],
  [["cargo test"], { "Cargo.toml": "", ...ci("true # cargo clippy") }],
  [["mvn -B -Dfmt.skip test"], { "pom.xml": "<artifactId>fmt-maven-plugin</artifactId><goal>format</goal></plugin>" }],
  [["make test", "make lint"], { Makefile: "test:\n\t./unit\nlint:\n\tblack --check ." }],
  [["make test"], { Makefile: "test: lint\n\t./unit\nlint:\n\tshellcheck a" }],
  [[cmake("build", " -DA_BUILD_TESTS=ON")], { "CMakeLists.txt": 'option(A_BUILD_TESTS "" OFF)\nenable_testing()' }],
  [[], { "CMakeLists.txt": "enable_testing()", "test/CMakeLists.txt": "FetchContent_Declare(gtest)" }],
  [["npm test"], npm({ test: 'pnpm run "/^test:.*/"', "test:lint": "eslint .", "test:types": "tsc" })],
  [["npm test"], npm({ test: "nx run-many --targets=unit,lint", lint: "nx affected --target=lint" })],
  [["npm run test:a"], npm({ test: "npm install && npm run test:a", "test:a": "bun test" })],
  [
    ["python3 -m pyright shop"],
    { "pyproject.toml": "[tool.tox.env.a]\ndeps = ['mypy']\ncommands = [['pyright', 'shop']]", "shop/a.py": "" },
  ],
  [[cmake("build")], { "CMakeLists.txt": "enable_testing()", Makefile: "test:\n\t./demo", ...ci("ctest") }],
  [["python3 -m mypy src"], { "src/a.py": "", "tests/typing.py": "", ...ci("mypy tests/typing.py") }],
  [
    [cmake("build", " -DA_B_BUILD_TESTS=ON")],
    {
      "CMakeLists.txt":
        'cmake_dependent_option(A_B_BUILD_TESTS\n "" OFF "X" OFF)\noption(A_GPU_TEST "")\ninclude(CTest)',
    },
  ],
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

it.each([
  "docker compose up db",
  "python -m pip install -e .",
  "npx tool@latest",
  "pnpm dlx tool",
  "yarn playwright install",
  "go run example.com/tool@v1",
  "gofmt -s -w .",
  "uv run ruff format",
  "cargo fmt",
  "pnpm exec prettier -w .",
  "ng test",
])("takes no script or target that runs %s", async (command) => {
  const files = { ...npm({ test: `${command} && ./unit` }), Makefile: `test:\n\t${command}\n\t./unit` };
  expect(await findChecks(filesOf(files))).toEqual([]);
});

const checkstyle = "/home/.m2/repository/org/apache/maven/plugins/maven-checkstyle-plugin";
const checkstyleIn = (phase) => ({
  "pom.xml": `<artifactId>maven-checkstyle-plugin</artifactId><execution><id>style</id><phase>${phase}</phase><goal>check</goal>`,
});
const maven = { "pom.xml": "", mvnw: "", ".mvn/wrapper/maven-wrapper.properties": "distributionUrl=a/m-3.9-bin.zip" };

it.each([
  ["./mvnw -B test", ["/home/.m2/wrapper/dists/m-3.9"], maven],
  ["mvn -B test", ["/home/.m2/wrapper/dists/m-3.8"], maven],
  ["golangci-lint run --fix=false ./...", ["/bin/golangci-lint"], { "go.mod": "", ".golangci.yml": "" }],
  ["ruff check --no-fix .", [".venv/bin/python", "/bin/ruff"], { "ruff.toml": "", "a.py": "" }],
  ["../.venv/bin/python -m pytest", ["../.venv/bin/python"], { ...pytest, "../uv.lock": "" }],
  [
    "staticcheck ./...",
    ["/bin/golangci-lint", "/bin/staticcheck"],
    { "go.mod": "", ".golangci.yml": "", ...ci("staticcheck ./...") },
  ],
  ["mvn -B checkstyle:check@style", [checkstyle], checkstyleIn("verify")],
  ["mvn -B test", [checkstyle], checkstyleIn("validate")],
  ["mvn -B test", [], checkstyleIn("verify")],
  ["make check", ["Makefile"], { "Makefile.am": "" }],
])("finds %s on a machine with %j", async (run, present, files) => {
  const disk = { env: { HOME: "/home", PATH: "/bin" }, exists: (path) => present.includes(path) };
  expect((await findChecks(filesOf(files), disk)).at(-1).run).toBe(run);
});
