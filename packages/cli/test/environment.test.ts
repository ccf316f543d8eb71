// Set-ups that work in the checkout, through the built command with no config but the scripted agents.

import { execSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram } from "@espalier/workspace";
import { expect, it } from "vitest";
import { buggy, fix, writeFiles } from "../../../test-support/project.js";
import { runnersFolder } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { fingerprint } from "../../workspace/test/repositories.js";
import { job, scriptedConfig, setUp } from "./harness.js";

const tools = join(runnersFolder, ".venv");
const onLinux = it.runIf(process.platform === "linux");

/** A repository whose worker makes the `edits`. `sh` runs a command in the checkout, as its user would. */
function repository(files, edits) {
  const repo = setUp({
    files: { "espalier.config.mjs": scriptedConfig("sandbox: {}"), ...files },
    plan: { edits: { fix: edits }, review: false },
  });
  repo.env.PATH += ":/usr/bin:/bin";
  return { ...repo, sh: (command) => execSync(command, { cwd: repo.cwd, env: repo.env, stdio: "pipe" }) };
}

const run = (repo, check, ...more) => repo.espalier([...job, "--max-concurrency", "4", "--check", check, ...more]);

async function expectProven(repo, check) {
  const files = () => Object.entries(fingerprint(repo.cwd)).filter(([path]) => !path.startsWith(".git"));
  const before = files();
  const { code, stdout, stderr } = await run(repo, check, "--require", "demonstrated");
  expect(code, stdout + stderr).toBe(0);
  expect(files()).toEqual(before);
}

describeWith("sandbox")("a Node project", () => {
  onLinux("has its ignored generated module, a dependency at ../kit, and a home folder to write in", async () => {
    const test = `const [fs, cache] = [require("node:fs"), require("node:os").homedir() + "/.cache/sums"];
      fs.mkdirSync(cache, { recursive: true });
      fs.writeFileSync(cache + "/seen", "", { flag: "wx" });
      require("node:assert").equal(require("./sum.js")(require("./version.js"), require("../kit")), 5);`;
    const repo = repository({ ".gitignore": "version.js\n", "sum.test.js": test }, fix);
    writeFiles(repo.base, { "kit/index.js": "module.exports = 3;", "repo/version.js": "module.exports = 2;" });
    await expectProven(repo, "npm test");
    expect(existsSync(join(repo.home, ".cache/sums"))).toBe(false);
  });

  it("has a runner that would watch unless CI is set", async () => {
    const test = `${buggy["sum.test.js"]}if (!process.env.CI) setInterval(() => {}, 1000);`;
    await expectProven(repository({ "sum.test.js": test }, fix), "npm test");
  });

  onLinux("gets the tool that a version manager picks from an ignored file, or from one above it", async () => {
    const repo = repository({ ".gitignore": ".node-version\n" }, fix);
    const shim = '#!/bin/sh\n[ "$(cat .node-version ../.tool-versions)" = "old" ] && exec node "$@"';
    writeFiles(repo.base, { "bin/managed": shim, "repo/.node-version": "o", ".tool-versions": "ld" });
    chmodSync(join(repo.base, "bin/managed"), 0o755);
    repo.env.PATH += `:${repo.base}/bin`;
    await expectProven(repo, "managed sum.test.js");
  });

  const built = {
    ".gitignore": "dist\n",
    "package.json": JSON.stringify({ scripts: { build: "mkdir -p dist && cp sum.js dist", test: "node sum.test.js" } }),
    "sum.test.js": buggy["sum.test.js"].replace("./sum.js", "./dist/sum.js"),
  };

  it("is built again when its tests need an output of the code that changed", async () => {
    const repo = repository(built, fix);
    repo.sh("npm run build");
    await expectProven(repo, "npm test");
  });

  it("does not pass on an output of the old code", async () => {
    const repo = repository({ ...built, ...fix }, { "sum.js": buggy["sum.js"] });
    repo.sh("npm run build");
    const { code, stdout } = await run(repo, "npm test");
    expect([code, stdout]).toEqual([1, expect.stringContaining("npm test")]);
  });
});

describeWith("runners")("a Python project", () => {
  const python = {
    "package.json": null,
    ".gitignore": ".venv\n__pycache__\n.pytest_cache\n",
    "pyproject.toml":
      '[project]\nname = "sums"\nversion = "1"\n[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n',
    "src/sums/__init__.py": "def add(a, b):\n    return a - b\n",
    "tests/test_add.py": "from sums import add\n\ndef test_add():\n    assert add(2, 3) == 5\n",
  };
  const edits = { "src/sums/__init__.py": "def add(a, b):\n    return a + b\n" };

  /** Installs the project as editable in a new environment, which borrows pytest from the tests' own. */
  function install(repo, environment) {
    repo.sh(`${tools}/bin/uv venv --offline --python ${tools}/bin/python ${environment}`);
    repo.sh(`UV_PROJECT_ENVIRONMENT=${environment} ${tools}/bin/uv sync --offline`);
    const packages = join("lib", readdirSync(join(tools, "lib"))[0], "site-packages");
    writeFiles(environment, {
      [`${packages}/tools.pth`]: join(tools, packages),
      "bin/pytest": `#!${environment}/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n`,
    });
    chmodSync(join(environment, "bin/pytest"), 0o755);
    repo.sh(`${environment}/bin/pytest || true`);
  }

  onLinux("works with uv run pytest", async () => {
    const repo = repository(python, edits);
    install(repo, join(repo.cwd, ".venv"));
    symlinkSync(join(tools, "bin/uv"), join(repo.env.PATH.split(":")[0], "uv"));
    await expectProven(repo, "uv run pytest");
  });

  onLinux("works with an editable install in an environment outside the checkout", async () => {
    const repo = repository(python, edits);
    install(repo, join(repo.home, "sums"));
    repo.env.PATH = `${repo.home}/sums/bin:${repo.env.PATH}`;
    await expectProven(repo, "pytest");
  });
});

describeWith("cmake")("a CMake project with a configured build folder", () => {
  const cmake = {
    "package.json": null,
    ".gitignore": "build\n",
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.10)
project(sums C)
enable_testing()
add_executable(adds tests/adds.c add.c)
add_test(NAME adds COMMAND adds)\n`,
    "add.c": "int add(int a, int b) { return a - b; }\n",
    "tests/adds.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
  };

  onLinux.each(["cmake --build build && ctest --test-dir build", "ctest --test-dir build"])(
    "works with %s",
    async (check) => {
      const repo = repository(cmake, { "add.c": cmake["add.c"].replace("-", "+") });
      repo.env.PATH += `:${dirname(findProgram("cmake", { cwd: "/", path: process.env.PATH }))}`;
      repo.sh("cmake -B build && cmake --build build");
      await expectProven(repo, check);
    },
  );
});

describeWith("lfs")("a repository with tags, a remote and Git LFS", () => {
  it("has them in its checks, and gets a changed LFS file on the branch", async () => {
    const test = `require("node:assert").equal(require("./sum.js")(2, 3), Number(require("node:fs").readFileSync("sum.bin")));`;
    const repo = repository({ "sum.test.js": test }, { ...fix, "new.bin": "by the agent" });
    const git = "git -c user.name=Test -c user.email=test@example.invalid";
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"1".repeat(64)}\nsize 5000\n`;
    writeFiles(repo.cwd, { "sum.bin": "5", "absent.bin": pointer });
    repo.sh(`git lfs install && git lfs track '*.bin' && ${git} tag -am Release v1.2.0`);
    repo.sh("git clone -q --bare . ../origin.git && git remote add origin ../origin.git && git fetch -q origin");
    repo.sh(`git add -A && ${git} commit -qm Data`);
    const checks = [
      "git describe --tags --dirty | grep -Ex 'v1.2.0-[0-9]+-g[0-9a-f]+'",
      "git diff --name-only origin/main | grep -x sum.bin",
      "node sum.test.js",
    ];
    const { code, stdout, stderr } = await run(repo, checks.join(" && "), "--require", "demonstrated");
    expect(code, stdout + stderr).toBe(0);
    expect(stdout + stderr).toMatch(/only pointers.*absent\.bin/s);
    const branch = `${repo.sh("git branch --list 'espalier/*'")}`.trim();
    expect(`${repo.sh(`git show ${branch}:new.bin`)}`).toContain("oid sha256:");
    expect(`${repo.sh(`git checkout -q ${branch} && cat new.bin`)}`).toBe("by the agent");
  });
});
