// Checks what users would get: each package's manifest and types, a release, and installs outside this checkout.
// With --git it also installs the committed HEAD by its git URL, which compiles SQLite twice more.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";
import { build, transformWithOxc } from "vite";
import { commitAll } from "../examples/scratch.mjs";
import "./build.mjs";

const root = process.cwd();
const scratch = mkdtempSync(join(tmpdir(), "espalier-packages-"));
// The installs test packaging, not speed, so SQLite is compiled without optimisation.
const env = {
  ...process.env,
  CFLAGS: "-O0",
  CXXFLAGS: "-O0",
  ESPALIER_HOME: join(scratch, "state"),
  ESPALIER_DATABASE_URL: "",
  HINDSIGHT_URL: "",
};
const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: "pipe", maxBuffer: 2 ** 28 });
const tool = (cwd, name, ...args) => run(cwd, join(root, "node_modules/.bin", name), ...args);
const manifest = (dir) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
const names = readdirSync("packages");
const tarball = (name) => join(scratch, `espalier-${name}-${manifest(join("packages", name)).version}.tgz`);

function install(name, ...specs) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  writeFileSync(join(dir, "package.json"), '{ "type": "module", "allowScripts": { "better-sqlite3": true } }');
  run(dir, "npm", "install", "--no-audit", "--no-fund", ...specs);
  return dir;
}

/** `scope` is how this kind of install names the packages. */
function useAsANewcomer(dir, scope) {
  const subpaths = names.flatMap((name) =>
    Object.keys(manifest(join("packages", name)).exports).map((path) => scope + name + path.slice(1)),
  );
  const load = (paths) =>
    run(dir, process.execPath, "--input-type=module", "-e", paths.map((path) => `import "${path}";`).join(""));
  load(subpaths.filter((path) => !path.endsWith("/effect")));

  const repository = `${dir}-repository`;
  cpSync("examples/demo/repository", repository, { recursive: true });
  cpSync("examples/bill.mjs", join(repository, "bill.mjs"));
  cpSync("examples/demo/scripted-agents.mjs", join(repository, "demo/agents.mjs"));
  const config =
    'import { defineConfig } from "@espalier/cli"; import { agents } from "./demo/agents.mjs"; export default defineConfig({ agents, memory: { bank: "b", retain: "on-complete" } });';
  writeFileSync(join(repository, "espalier.config.ts"), config);
  run(repository, "git", "init");
  const espalier = (...args) => run(repository, join(dir, "node_modules/.bin/espalier"), ...args);
  const { runId, output } = JSON.parse(espalier("run", "Stop split from losing cents", "--json"));
  assert.equal(output.status, "complete");
  espalier("apply", runId);
  run(repository, "npm", "test");
  assert.match(espalier("memory", "recall", "leftover cents in split"), /leftover/);

  // Only those who use Effect themselves install it.
  assert(!existsSync(join(dir, "node_modules/effect")));
  symlinkSync(join(root, "node_modules/effect"), join(dir, "node_modules/effect"));
  load(subpaths);
}

/** Runs the first program in each package's README, in a repository of its own under `dir`. */
async function runReadmeExamples(dir) {
  // These two need a server. Their own tests start one, and run their examples.
  for (const name of names.filter((name) => !["cluster", "memory-hindsight"].includes(name))) {
    const [, file, source] = /```tsx?\n\/\/ (\S+)\n(.*?)```/s.exec(readFileSync(`packages/${name}/README.md`, "utf8"));
    const repository = join(dir, name, "repository");
    cpSync("examples/demo/repository", repository, { recursive: true });
    writeFileSync(join(repository, "example.mjs"), (await transformWithOxc(source, file)).code);
    commitAll(repository, "Start");
    run(repository, process.execPath, "example.mjs");
  }
}

const checks = {
  "npm pack": () => run(root, "npm", "pack", "--workspaces", "--pack-destination", scratch),

  "publint and arethetypeswrong"() {
    for (const name of names) {
      tool(root, "publint", "run", tarball(name), "--strict");
      tool(root, "attw", tarball(name), "--profile", "esm-only");
    }
  },

  "changeset version and a publish dry run"() {
    const copy = join(scratch, "release");
    for (const path of ["package.json", ".changeset", "packages"])
      cpSync(path, join(copy, path), { recursive: true, filter: (from) => !from.includes("node_modules") });
    symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
    run(copy, "git", "init");
    writeFileSync(join(copy, ".changeset/trial.md"), '---\n"@espalier/tool-context": minor\n---\n\nA trial.\n');
    tool(copy, "changeset", "version");
    const { version } = manifest(join(copy, "packages/tool-context"));
    assert.notEqual(version, manifest("packages/tool-context").version);
    assert.equal(manifest(join(copy, "packages/cli")).dependencies["@espalier/tool-context"], `^${version}`);
    const published = JSON.parse(run(copy, "npm", "publish", "--workspaces", "--dry-run", "--json"));
    assert.equal(Object.keys(published).length, names.length);
  },

  async "trellis-ir and tool-context install alone, and trellis-ir bundles for a browser"() {
    for (const name of ["tool-context", "trellis-ir"]) {
      const dir = install(name, tarball(name));
      run(dir, process.execPath, "--input-type=module", "-e", `import "@espalier/${name}"`);
      assert.deepEqual(
        readdirSync(join(dir, "node_modules")).filter((entry) => !entry.startsWith(".")),
        ["@espalier", "zod"],
      );
    }
    const entry = join(scratch, "trellis-ir/entry.js");
    writeFileSync(entry, 'export * from "@espalier/trellis-ir";');
    const [{ output }] = await build({
      configFile: false,
      logLevel: "error",
      build: { write: false, lib: { entry, name: "ir", formats: ["iife"] } },
    });
    const ir = runInNewContext(`${output[0].code}; ir`, { TextEncoder, TextDecoder });
    assert.equal(ir.readReply({ text: "{" }, { assignment: {} }).diagnostics[0].code, "cut_off");
  },

  "the tarballs run the main job": () => useAsANewcomer(install("tarballs", ...names.map(tarball)), "@espalier/"),

  "the tarballs run the examples of their READMEs": () => runReadmeExamples(join(scratch, "tarballs")),

  ...(process.argv.includes("--git") && {
    "the git URL runs the main job": () => useAsANewcomer(install("git", `git+${pathToFileURL(root)}`), "espalier/"),
  }),
};

try {
  for (const [name, check] of Object.entries(checks)) {
    await check();
    console.log(`ok  ${name}`);
  }
} catch (error) {
  console.error(error.message, error.stdout ?? "");
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
