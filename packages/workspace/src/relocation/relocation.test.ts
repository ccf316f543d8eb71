import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { runnersFolder } from "../../../../test-support/service-list.js";
import { describeWith } from "../../../../test-support/services.js";
import { read, setEnv, tempFolder, tempHome, write } from "../../test/folders.js";
import { commitAll, git, start } from "../../test/repositories.js";
import { findCheckoutUses, runConfined, worktreeScript } from "../index.js";
import { mentionsIn } from "./mentions.js";

const tools = join(runnersFolder, ".venv/bin");
const byHand = (cwd, script) => execFileSync("sh", ["-c", script], { cwd, encoding: "utf8", stdio: "pipe" });

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** A checkout in a folder of its own, so that it can have neighbours. */
function checkout(files) {
  tempHome();
  const root = join(tempFolder(), "shop");
  mkdirSync(root);
  git(root, "init", "-q", "--template=");
  commitAll(root, files);
  return root;
}

/** Leases a worktree with `edits`, as a run without a sandbox does. The result runs a script there. */
async function runWith(root, edits, options = {}) {
  const { workspace, change, base } = await start(root, { sandbox: false, ...options });
  const lease = await workspace.lease((await change(edits)).commit, { confined: true });
  const run = async (script) => {
    const args = ["-c", worktreeScript(lease.dir, script, process.env)];
    return (await runConfined({ command: "sh", args, cwd: lease.dir, confinement: false })).output;
  };
  return Object.assign(run, { lease, workspace, base });
}

it.each([
  ["cd /app && cc -I/app/include", ["/app", "/app/include"]],
  ["a:/app/src:file:///app/b", ["/app/src", "/app/b"]],
  ["cat ~/shop/a /link/b", ["/app/a", "/app/b"]],
  ['/apple /srv/app ./app ~/app $PWD/app "$PWD"/app $(pwd)/app */app http://app /app.old', []],
])("finds the checkout in %s", (text, paths) => {
  const realPath = (path) => (["/link", "/home/shop"].includes(path) ? "/app" : path);
  expect(mentionsIn(text, { checkout: "/app", home: "/home", realPath }).map(({ path }) => path)).toEqual(paths);
});

describe("a worktree at its own path", () => {
  it("takes the checkout's place in variables and in the command", async () => {
    const root = checkout({ "src/a": "old", "gone/a": "old", ".gitignore": ".env\n" });
    write(root, { ".env": "KEY=1" });
    const alias = join(tempFolder(), "alias");
    link(root, alias);
    setEnv({ SOURCES: `x:${alias}/src`, GONE: `${root}/gone`, SETTINGS: `${root}/.env` });
    const edit = (dir) => byHand(dir, "printf new > src/a; rm -r gone");
    const run = await runWith(root, edit, { stateDir: join(tempFolder(), "my state") });
    expect(await run(`cat "\${SOURCES#x:}/a" ${root}/src/a "${root}/src/a" '${alias}/src/a'`)).toBe("new".repeat(4));
    expect(await run('test -e "$GONE" || cat "$SETTINGS"')).toBe("KEY=1");
  });

  it("has the checkout's neighbours, and the version files above it", async () => {
    const root = checkout({ a: "old" });
    write(dirname(root), { "kit/a": "kit ", ".python-version": "3.9 " });
    const run = await runWith(root, { a: "new" });
    expect(await run("cat ../kit/a ../.python-version ../shop/a; echo > ../litter")).toBe("kit 3.9 new");
    await run.lease.release();
    const next = await run.workspace.lease(run.base);
    expect([next.root, existsSync(join(next.root, "../litter"))]).toEqual([run.lease.root, false]);
  });

  it("is where linked programs and packages lead", async () => {
    const code = (word) => ({ "index.js": `module.exports = "${word}"`, "cli.sh": `#!/bin/sh\necho ${word}` });
    const root = checkout({ ...code("old"), ".gitignore": "node_modules\n" });
    const global = tempFolder();
    link(root, join(global, "node_modules/@a/global"));
    link(join(global, "node_modules/@a/global/cli.sh"), join(global, "bin/shop"));
    link(join(global, "node_modules/@a/global"), join(root, "node_modules/twice"));
    link(root, join(root, "../node_modules/above"));
    setEnv({ PATH: `${global}/bin:${process.env.PATH}`, NODE_PATH: join(global, "node_modules") });
    const run = await runWith(root, code("new"));
    expect(await run(`shop; node -p '["@a/global", "twice", "above"].map(require).join()'`)).toBe("new\nnew,new,new\n");
  });

  it("keeps the toolchain that rustup was told to use in the checkout, and a Cargo build folder to itself", async () => {
    const root = checkout({ "Cargo.toml": "" });
    const rustup = tempFolder();
    write(rustup, { "settings.toml": `[overrides]\n"${dirname(root)}" = "1.70"\n` });
    setEnv({ RUSTUP_HOME: rustup, RUSTUP_TOOLCHAIN: undefined, CARGO_TARGET_DIR: tempFolder() });
    const run = await runWith(root, { a: "" });
    expect(await run("echo $RUSTUP_TOOLCHAIN $CARGO_TARGET_DIR")).toContain(`1.70 ${run.lease.root}/`);
  });
});

describeWith("runners")("a Python project at another path", () => {
  const finder = (root) => `import sys, importlib.util as util
class Finder:
    def find_spec(name, path=None, target=None):
        return util.spec_from_file_location(name, "${root}/lib/found.py") if name == "found" else None
sys.meta_path.append(Finder)`;
  const modules = (word) => ({ "src/listed.py": `word = "${word}"`, "lib/found.py": `word = "${word}"` });

  function installAt(venv, root) {
    byHand(root, `${tools}/python -m venv --without-pip ${venv}`);
    const site = join(venv, "lib", ...readdirSync(join(venv, "lib")), "site-packages");
    write(site, { "shop.pth": `${root}/src\nimport shop_finder\n`, "shop_finder.py": finder(root) });
    write(site, { "sitecustomize.py": 'word = "kept"' });
  }

  it("is imported in place of an editable install outside the checkout", async () => {
    const show = "import listed, found, sitecustomize; print(listed.word, found.word, sitecustomize.word)";
    const child = 'import subprocess, sys; subprocess.run([sys.executable, "show.py"], env={})';
    const root = checkout({ ...modules("old"), "show.py": show, "child.py": child });
    const venv = tempFolder();
    installAt(venv, root);
    const run = await runWith(root, modules("new"));
    const python = `${venv}/bin/python`;
    expect(await run(`${python} show.py; PYTHONPATH=x ${python} show.py; ${python} child.py`)).toBe(
      "new new kept\n".repeat(3),
    );
    expect(await findCheckoutUses({ cwd: root, commands: [`PYTHONPATH=x ${python} show.py`] })).toEqual([]);
    expect(await findCheckoutUses({ cwd: root, commands: [`${python} -I show.py`] })).toEqual([
      expect.stringContaining("shop.pth installs the checkout"),
    ]);
  });

  it("runs under uv without a new install", async () => {
    const project =
      '[project]\nname = "shop"\nversion = "1"\n[build-system]\nrequires = ["absent"]\nbuild-backend = "absent"';
    const root = checkout({ ...modules("old"), "pyproject.toml": project, ".gitignore": ".venv\n" });
    installAt(join(root, ".venv"), root);
    const run = await runWith(root, modules("new"));
    expect(await run(`${tools}/uv run --offline python -c 'import listed; print(listed.word)'`)).toBe("new\n");
  });
});

describeWith("cmake")("a configured build folder at another path", () => {
  it("builds the worktree's code, which reads the worktree's files", async () => {
    const root = checkout({
      ".gitignore": "build\n",
      "CMakeLists.txt": `cmake_minimum_required(VERSION 3.13)\nproject(shop C)\nadd_executable(show show.c)
        target_compile_definitions(show PRIVATE "SHOW=\\"cat \${CMAKE_SOURCE_DIR}/data\\"")`,
      "show.c": "#include <stdlib.h>\nint main(void) { return system(SHOW); }",
      data: "old",
    });
    byHand(root, "cmake -B build && cmake --build build");
    const run = await runWith(root, { data: "new" });
    expect(run.lease.stale).toEqual(["build/show"]);
    expect(await run("cmake -B build >/dev/null && cmake --build build >/dev/null && build/show")).toBe("new");
    expect(read(root, "build/CMakeCache.txt")).not.toContain(run.lease.root);
  });
});

describe("what cannot be pointed at a worktree", () => {
  const scripts = (root) =>
    JSON.stringify({ scripts: { test: "npm run unit", unit: `cd ${root}`, other: `cd ${root}` } });
  it.each([
    ["npm test", (root) => ({ "package.json": scripts(root) }), "package.json holds"],
    ["make check", (root) => ({ Makefile: "check:\n\tsh ci/run.sh", "ci/run.sh": `cd ${root}` }), "ci/run.sh holds"],
    ["pytest", (root) => ({ "tests/conftest.py": `ROOT = "${root}"` }), "tests/conftest.py holds"],
    ["node --test", (root) => ({ "a.test.js": `require("${root}/a.js")` }), "a.test.js holds"],
    ["ctest --test-dir ../out", (root) => ({ "../out/CMakeCache.txt": `HOME:INTERNAL=${root}` }), "out is configured"],
    ["../run", (root) => ({ "../run": `#!/bin/sh\nexec ${root}/cli` }), "run leads to the checkout"],
    ["meson test -C build", () => ({ "build/meson-private/coredata.dat": "" }), "meson setup --wipe"],
  ])("is found for %s", async (command, files, cause) => {
    const root = checkout({});
    commitAll(root, files(root));
    expect(await findCheckoutUses({ cwd: root, commands: [command] })).toEqual([expect.stringContaining(cause)]);
  });

  it("includes a linked package that imports the project, and a version file above the state folder", async () => {
    const root = checkout({ ".gitignore": "node_modules\n" });
    const [kit, above] = [tempFolder(), tempFolder()];
    write(kit, { "package.json": '{ "peerDependencies": { "shop": "1" } }' });
    link(kit, join(root, "node_modules/kit"));
    link(root, join(kit, "node_modules/shop"));
    write(above, { ".ruby-version": "2" });
    const { lease } = await runWith(root, { a: "" }, { stateDir: join(above, "state") });
    expect(await findCheckoutUses({ cwd: lease.dir, commands: ["true"] })).toEqual([
      expect.stringContaining("imports shop from the checkout"),
      expect.stringContaining(`${above}/.ruby-version`),
    ]);
  });

  it("leaves out what the check does not run", async () => {
    const root = checkout({});
    const Makefile = `# in ${root}\ncheck:\n\tnpm run lint\nimage:\n\tdocker run -w ${root} shop`;
    commitAll(root, { Makefile, "package.json": scripts(root), "README.md": root, "deploy.sh": `cd ${root}` });
    expect(await findCheckoutUses({ cwd: root, commands: [`cd ${root} && make check`] })).toEqual([]);
  });
});
