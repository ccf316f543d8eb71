import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { project, writeFiles } from "../../../test-support/project.js";
import { runnersFolder } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { findInstall, whyInstall, whyNotOnDependencies } from "../src/index.js";

const json = JSON.stringify;
const filesOf = (files) => ({ paths: Object.keys(files), read: async (path) => files[path] ?? null });

/** A worktree that holds `base` with `edits`, and the `installed` files. */
function compare({ base, edits = {}, installed = {} }) {
  const result = { ...base, ...edits };
  const { cwd } = project(result);
  writeFiles(cwd, installed);
  async function run(script, input) {
    const env = { PATH: `${join(runnersFolder, ".venv/bin")}:${process.env.PATH}`, PYTHONPATH: join(cwd, "site") };
    const { status, stdout } = spawnSync("sh", ["-c", script], { cwd, input, env, encoding: "utf8" });
    return status === 0 ? stdout : undefined;
  }
  return { base: filesOf(base), result: filesOf(result), changed: Object.keys(edits), folder: "", run };
}

async function expectReason(command, project, reason) {
  const found = await whyNotOnDependencies({ results: [{ command, passed: true, output: "" }] }, compare(project));
  expect(found).toEqual(reason && expect.stringContaining(reason));
}

describe("Node", () => {
  const top = (more) => ({
    "package.json": json({ workspaces: ["libs/*"], dependencies: { kit: "^1.0.0" }, ...more }),
  });
  const asking = (folder, dependencies) => ({ [`${folder}/package.json`]: json({ dependencies }) });
  const lock = (version, own = "1.0.0") => ({
    "package-lock.json": json({ packages: { "": { version: own }, "node_modules/deep": { version } } }),
  });
  const catalog = (range) => ({ "pnpm-workspace.yaml": `packages: [libs/*]\ncatalog:\n  kit: ${range}\n` });
  const base = { ...top(), ...lock("1.0.0"), ...asking("libs/a", { kit: "catalog:" }), ...catalog("^1.0.0") };
  const installed = {
    "node_modules/kit/package.json": json({ name: "kit", version: "1.2.0" }),
    "node_modules/kit/node_modules/deep/package.json": json({ name: "deep", version: "1.0.0" }),
  };
  const unused = { ...top({ dependencies: {} }), ...asking("libs/a", {}) };
  const pnpmLock = "lockfileVersion: '9.0'\npackages:\n\n  deep@1.0.1:\n    resolution: {}\n";

  it.each([
    ["a new version of the project", { ...top({ version: "2.0.0" }), ...lock("1.0.0", "2.0.0") }],
    ["a range that the installed version meets", top({ dependencies: { kit: "^1.2.0" } })],
    ["the manifest of a fixture", asking("test/fixture", { absent: "1" })],
    ["an unused package that is dropped", unused],
    ["a used package that is dropped", { ...unused, "a.js": 'require("kit/x")' }, "a.js still imports it"],
    ["a workspace's new package", asking("libs/b", { absent: "1" }), "absent 1, which is not installed"],
    ["a catalog", catalog("^2.0.0"), "libs/a/package.json asks for kit ^2.0.0, and 1.2.0 is installed"],
    ["a git address", top({ dependencies: { kit: "github:a/kit" } }), "may be another"],
    ["an override", top({ overrides: { deep: "2" } }), "overrides"],
    ["npm's lock file", lock("1.0.1"), "pins deep 1.0.1, and 1.0.0 is installed"],
    ["pnpm's lock file", { "pnpm-lock.yaml": pnpmLock }, "pins deep 1.0.1"],
    ["Yarn's lock file", { "yarn.lock": 'deep@^1.0.0:\n  version "1.0.1"\n' }, "pins deep 1.0.1"],
  ])("%s", (_, edits, reason) => expectReason("npm test", { base, edits, installed }, reason));

  it("an install runs where nothing is installed, and not where all is", async () => {
    expect(await whyInstall("npm install", compare({ base }))).toContain("which is not installed");
    expect(await whyInstall("npm install", compare({ base, installed }))).toBeUndefined();
  });
});

describeWith("runners")("Python", () => {
  const pyproject = (main, docs = ["sphinx"], more = "") => ({
    "pyproject.toml": `[project]\ndependencies = ${json(main)}\n[dependency-groups]\ndocs = ${json(docs)}\n${more}`,
  });
  const base = { ...pyproject(["Kit>=1"]), "app.py": "import kit\n" };
  const installed = {
    "site/kit-1.2.dist-info/METADATA": 'Name: kit\nVersion: 1.2\nRequires-Dist: socks; extra == "proxy"\n',
    "site/kit-1.2.dist-info/RECORD": "kit/__init__.py,,\n",
    "site/kit/__init__.py": "",
  };

  it.each([
    ["a range that is met, and another platform's package", pyproject(["kit~=1.1", "absent; os_name == 'nt'"])],
    ["a group that was never installed", pyproject(["Kit>=1"], ["sphinx>=9"])],
    ["a higher version", pyproject(["kit>=2"]), "kit>=2, and 1.2 is installed"],
    ["an extra", pyproject(["kit[proxy]"]), "kit[proxy], which is not installed"],
    ["a used package that is dropped", pyproject([]), "app.py still imports it"],
    ["a new file for the tests", { "requirements-dev.txt": "absent # why\n" }, "absent, which is not installed"],
    ["setup.py", { "setup.py": 'setup(install_requires=["kit>1.2"])' }, "setup.py asks for kit>1.2"],
    ["a source", pyproject(["Kit>=1"], [], '[tool.uv.sources]\nkit = { git = "x" }'), "chooses other packages"],
    ["a lock file", { "uv.lock": '[[package]]\nname = "kit"\nversion = "1.3"\n' }, "pins kit 1.3, and 1.2 is"],
  ])("%s", (_, edits, reason) => expectReason("python -m pytest", { base, edits, installed }, reason));

  it("an install runs where nothing is installed, and not where all is", async () => {
    expect(await whyInstall("python -m pip install .", compare({ base }))).toContain("which is not installed");
    expect(await whyInstall("python -m pip install .", compare({ base, installed }))).toBeUndefined();
  });
});

it.each([
  [{ "package.json": "{}", "yarn.lock": "", ".yarnrc.yml": "" }, "yarn test", "yarn install --mode=skip-build"],
  [{ "pyproject.toml": "[project.optional-dependencies]\ntests = ['a']", "uv.lock": "" }, "pytest", "--extra tests"],
  [{ "requirements.txt": "a" }, ".venv/bin/python -m pytest", ".venv/bin/python -m pip install --requirement"],
  [{ "Cargo.toml": "", "package.json": "{}" }, "cargo test", /^cargo fetch$/],
  [{ "pom.xml": "", mvnw: "" }, "./mvnw test", "./mvnw -B -q dependency:go-offline"],
])("the install for %j", async (files, check, install) => {
  expect(await findInstall(filesOf(files), { checks: [check] })).toMatch(install);
});
