import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, posix } from "node:path";
import ts from "typescript";
import { describe, expect, it } from "vitest";

/** The siblings that each package may import. */
const runtime = ["trellis-runtime", "tool-context", "trellis-ir", "memory-core", "workspace", "proof"];
const mayImport = {
  "tool-context": [],
  "trellis-ir": [],
  "memory-core": ["tool-context"],
  "memory-hindsight": ["memory-core"],
  workspace: [],
  proof: [],
  agents: ["tool-context", "workspace"],
  "trellis-runtime": runtime,
  evals: runtime,
  cluster: runtime,
  ui: ["evals", ...runtime],
  cli: readdirSync("packages"),
};

/** What the build puts inside a package. */
const bundled = {
  agents: ["@agentclientprotocol/sdk"],
  cli: ["@octokit/request", "lru-cache"],
  "trellis-runtime": ["@opentelemetry/api"],
};

const manifestOf = (dir) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
const needs = (manifest) => ({ ...manifest.dependencies, ...manifest.peerDependencies });
const packageOf = (specifier) => specifier.match(/^(@[^/]+\/)?[^/]+/)[0];
const siblings = (names) => names.filter((name) => name.startsWith("@espalier/")).map((name) => name.split("/")[1]);

function importsOf(folder, wanted = () => true) {
  const sources = readdirSync(join("packages", folder, "src"), { recursive: true }).filter((file) =>
    /(?<!\.test)\.tsx?$/.test(file),
  );
  return sources
    .filter(wanted)
    .flatMap((file) =>
      ts
        .preProcessFile(readFileSync(join("packages", folder, "src", file), "utf8"))
        .importedFiles.map(({ fileName }) =>
          fileName.startsWith(".") ? `./${posix.join(posix.dirname(file), fileName)}` : fileName,
        ),
    );
}

describe.each(readdirSync("packages"))("%s", (folder) => {
  const manifest = manifestOf(join("packages", folder));
  const imports = importsOf(folder);
  const imported = [...new Set(imports.filter((name) => !name.startsWith(".") && !isBuiltin(name)).map(packageOf))];

  it("imports only the siblings that it may, and only by name", () => {
    const used = siblings([...imported, ...Object.keys(needs(manifest))]);
    expect(used.filter((name) => !mayImport[folder].includes(name))).toEqual([]);
    expect(imports.filter((name) => name.startsWith("./.."))).toEqual([]);
  });

  it("declares what it imports, as does the root package", () => {
    expect(Object.keys(needs(manifest)).map((name) => name.replace(/^@types\//, ""))).toEqual(
      expect.arrayContaining(imported.filter((name) => !bundled[folder]?.includes(name))),
    );
    const outside = Object.entries(needs(manifest)).filter(([name]) => !name.startsWith("@espalier/"));
    expect(needs(manifestOf("."))).toMatchObject(Object.fromEntries(outside));
  });

  it("has a README and a closed export map", () => {
    expect(existsSync(join("packages", folder, "README.md"))).toBe(true);
    expect(Object.keys(manifest.exports).filter((subpath) => subpath.includes("*"))).toEqual([]);
  });
});

it.each(["trellis-ir", "tool-context"])("%s does no I/O outside its test kit", (folder) => {
  expect(importsOf(folder, (file) => !file.startsWith("testing")).filter((name) => isBuiltin(name))).toEqual([]);
});
