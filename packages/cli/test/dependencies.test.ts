import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { scratch, writeFiles } from "../../../test-support/project.js";
import { runnersFolder } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { configWith, shopJob, shopWith } from "./shop-harness.js";

const python = join(runnersFolder, ".venv/bin/python");

/** A registry on loopback that serves the files of a folder. */
async function registry() {
  const folder = scratch();
  const server = createServer(({ url }, response) => {
    const file = join(folder, url.endsWith("/") ? `${url}index.html` : url);
    response.setHeader("content-type", url.endsWith("/") ? "text/html" : "application/json");
    response.writeHead(existsSync(file) ? 200 : 404).end(existsSync(file) ? readFileSync(file) : "{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const pack = (path, files) => {
    const [cwd, archive] = [scratch(), join(folder, path)];
    writeFiles(cwd, files);
    mkdirSync(join(archive, ".."), { recursive: true });
    const zip = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z: [z.write(f) for f in sys.argv[2:]]";
    const [command, ...args] = path.endsWith(".tgz") ? ["tar", "czf"] : [python, "-c", zip];
    execFileSync(command, [...args, archive, ...Object.keys(files)], { cwd });
  };
  return { url: `http://127.0.0.1:${server.address().port}`, folder, pack };
}

/** A project whose dependencies were installed by hand with `install`, and whose lock file is committed. */
async function installed({ install, programs = [], ...options }) {
  const repo = shopWith(options);
  for (const program of programs) symlinkSync(program, join(repo.env.PATH, program.split("/").at(-1)));
  await promisify(execFile)("sh", ["-c", install], { cwd: repo.cwd, env: repo.env });
  repo.git("add", ".");
  repo.git("commit", "-qm", "Lock", "--allow-empty");
  return repo;
}

/** The run must fail for its dependencies, and be proven once the config has the line that it prints. */
async function provenOnlyWithSetup(repo, check, mismatch) {
  const { proof } = await repo.ends(1, [...shopJob, "--check", check]);
  expect(proof.reasons[0]).toContain(mismatch);
  const [line] = /setup: \{.*/.exec(proof.reasons[0]);
  writeFiles(repo.cwd, configWith(line));
  expect((await repo.ends(0, ["recheck", "one"])).proof.level).toBe("demonstrated");
  return line;
}

const manifest = (range) => JSON.stringify({ name: "app", version: "1.0.0", dependencies: { kit: range } });
/** It passes with either version of the package. */
const nodeTest = (n) =>
  `require("node:test")("answers", () => require("node:assert").equal(require("./app.js"), ${n}));\n`;
const nodeFix = { "app.js": 'require("kit");\nmodule.exports = 2;\n', "app.test.js": nodeTest(2) };

async function nodeProject(manager, edits) {
  const { url, folder, pack } = await registry();
  const versions = ["0.1.6", "0.2.0"].map((version) => {
    const own = { name: "kit", version };
    pack(`kit-${version}.tgz`, { "package/package.json": JSON.stringify(own), "package/index.js": "" });
    const shasum = createHash("sha1")
      .update(readFileSync(join(folder, `kit-${version}.tgz`)))
      .digest("hex");
    return [version, { ...own, dist: { tarball: `${url}/kit-${version}.tgz`, shasum } }];
  });
  const listing = { name: "kit", "dist-tags": { latest: "0.2.0" }, versions: Object.fromEntries(versions) };
  writeFiles(folder, { kit: JSON.stringify(listing) });
  const repo = await installed({
    edits,
    files: {
      ...{ "package.json": manifest("^0.1.0"), "app.js": "module.exports = 1;\n", "app.test.js": nodeTest(1) },
      ...{ ".gitignore": "node_modules\n", ".npmrc": `registry=${url}\naudit=false\nupdate-notifier=false\n` },
      ".yarnrc": `registry "${url}"\ndisable-self-update-check true\n`,
    },
    programs: manager === "npm" ? [] : [join(runnersFolder, "node_modules/.bin", manager)],
    install: `${manager} install`,
  });
  return repo;
}

function pythonRegistry({ folder, pack }) {
  const wheels = ["1.0", "2.0"].map((version) => {
    const [wheel, info] = [`kit-${version}-py3-none-any.whl`, `kit-${version}.dist-info`];
    pack(`kit/${wheel}`, {
      "kit.py": "",
      [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: kit\nVersion: ${version}\n`,
      [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [`${info}/RECORD`]: `kit.py,,\n${["METADATA", "WHEEL", "RECORD"].map((name) => `${info}/${name},,\n`).join("")}`,
    });
    return `<a href="${wheel}">${wheel}</a>`;
  });
  writeFiles(folder, { "kit/index.html": wheels.join("\n") });
}

const pythonApp = (n) => ({
  "app.py": `import kit\nanswer = ${n}\n`,
  "test_app.py": `import unittest, app\nclass App(unittest.TestCase):\n    def test_answer(self):\n        self.assertEqual(app.answer, ${n})\n`,
});

describeWith("sandbox")("a change to the declared dependencies", () => {
  describeWith("runners")("is proven only on those dependencies", () => {
    it.each(["npm", "pnpm", "yarn"])("with %s", async (manager) => {
      const repo = await nodeProject(manager, { ...nodeFix, "package.json": manifest("^0.2.0") });
      const mismatch = "package.json asks for kit ^0.2.0, and 0.1.6 is installed";
      expect(await provenOnlyWithSetup(repo, "node --test app.test.js", mismatch)).toContain(`"${manager} install`);
      expect(JSON.parse(repo.read("node_modules/kit/package.json")).version).toBe("0.1.6");
    });

    it("with uv", async () => {
      const index = await registry();
      pythonRegistry(index);
      const pyproject = (range) => ({
        "pyproject.toml": `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["kit${range}"]\n`,
      });
      const repo = await installed({
        files: { ...pythonApp(1), ...pyproject("<2"), "package.json": null, ".gitignore": ".venv\n__pycache__\n" },
        edits: { ...pythonApp(2), ...pyproject(">=2") },
        env: { UV_DEFAULT_INDEX: index.url },
        programs: [join(runnersFolder, ".venv/bin/uv")],
        install: `uv sync --python ${python}`,
      });
      await provenOnlyWithSetup(repo, "uv run python -m unittest", "pyproject.toml asks for kit>=2");
    });

    it("with pip, in an environment outside the checkout", async () => {
      const index = await registry();
      pythonRegistry(index);
      const repo = await installed({
        files: { ...pythonApp(1), "requirements.txt": "kit==1.0\n", ".gitignore": "__pycache__\n" },
        edits: { ...pythonApp(2), "requirements.txt": "kit==2.0\n" },
        env: { PIP_INDEX_URL: index.url, PIP_DISABLE_PIP_VERSION_CHECK: "1" },
        install: `${python} -m venv ~/env && ~/env/bin/pip install -r requirements.txt`,
      });
      await provenOnlyWithSetup(repo, "~/env/bin/python -m unittest", "asks for kit==2.0, and 1.0 is installed");
      expect(execFileSync(join(repo.home, "env/bin/pip"), ["freeze"], { encoding: "utf8" })).toBe("kit==1.0\n");
    });
  });

  describeWith("go")("is fetched for the checks of the same worktree", () => {
    it("with Go", async () => {
      const { url, folder, pack } = await registry();
      const kit = { "go.mod": "module example.test/kit\n", "kit.go": "package kit\nconst Answer = 2\n" };
      const inModule = Object.entries(kit).map(([path, text]) => [`example.test/kit@v1.0.0/${path}`, text]);
      pack("example.test/kit/@v/v1.0.0.zip", Object.fromEntries(inModule));
      writeFiles(join(folder, "example.test/kit/@v"), {
        "v1.0.0.mod": kit["go.mod"],
        "v1.0.0.info": '{"Version":"v1.0.0"}',
      });
      const [root, cache] = execFileSync("go", ["env", "GOROOT", "GOCACHE"], { encoding: "utf8" }).split("\n");
      const test = (n) =>
        `package app\nimport "testing"\nfunc TestAnswer(t *testing.T) { if Answer != ${n} { t.Fail() } }\n`;
      const module = "module app\ngo 1.19\n";
      const repo = await installed({
        files: { "go.mod": module, "app.go": "package app\nconst Answer = 1\n", "app_test.go": test(1) },
        edits: {
          "go.mod": `${module}require example.test/kit v1.0.0\n`,
          "app.go": 'package app\nimport "example.test/kit"\nconst Answer = kit.Answer\n',
          "app_test.go": test(2),
        },
        env: { GOPROXY: url, GOSUMDB: "off", GOFLAGS: "-mod=mod -modcacherw", GOCACHE: cache },
        programs: [join(root, "bin/go")],
        install: "go test",
      });
      await provenOnlyWithSetup(repo, "go test", "go.mod asks for something that has not been downloaded");
      expect(existsSync(join(repo.home, "go/pkg/mod/example.test"))).toBe(false);
    });
  });

  it("is the only thing for which the setup line of init runs", async () => {
    const repo = await nodeProject("npm", nodeFix);
    writeFiles(repo.cwd, { "espalier.config.mjs": null });
    await repo.espalier(["init"]);
    const [line] = /setup: \{ install: "npm install.*/.exec(repo.read("espalier.config.ts"));
    writeFiles(repo.cwd, { "espalier.config.ts": null, ...configWith(line) });
    const events = async (id) => {
      await repo.ends(0, [...shopJob, "--check", "node --test app.test.js", "--run-id", id]);
      return (await repo.espalier(["logs", id, "--json"])).stdout;
    };
    expect(await events("first")).not.toMatch(/npm install|"reused":true/);
    const second = await events("second");
    expect(second).toContain('"reused":true');
    expect(second).not.toContain("npm install");

    writeFiles(repo.cwd, { "package.json": manifest("^0.2.0") });
    expect(await events("third")).toContain("since package.json asks for kit ^0.2.0, and 0.1.6 is installed");
  });
});
