import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";
import { describe, expect, it } from "vitest";

const src = "packages/trellis-runtime/src";
const files = readdirSync(src, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
const textOf = (file) => readFileSync(`${src}/${file}`, "utf8");
const importsOf = (file) =>
  ts
    .preProcessFile(textOf(file))
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName }) => posix.join(posix.dirname(file), fileName).replace(/js$/, "ts"));

const { exports } = JSON.parse(readFileSync("packages/trellis-runtime/package.json", "utf8"));
const entryPoints = Object.keys(exports).map((subpath) => (subpath === "." ? "index.ts" : `${subpath.slice(2)}.ts`));
const layerOf = (file) => (file.includes("/") ? file.split("/")[0] : entryPoints.includes(file) ? "entry" : "helpers");

const order = ["helpers", "journal", "engine", "verify", "strategies", "workflow", "run", "testing", "entry"];
function mayImport(from, to) {
  if (from === "view") return ["helpers", "journal", "view"].includes(to);
  return order.indexOf(to === "view" ? "run" : to) <= order.indexOf(from) && [...order, "view"].includes(to);
}

it("the runtime's folders import one way only", () => {
  const edges = files.flatMap((file) => importsOf(file).map((target) => [file, target]));
  expect(edges.length).toBeGreaterThan(300);
  expect(edges.filter(([from, to]) => !mayImport(layerOf(from), layerOf(to)))).toEqual([]);
});

it("only accept moves a head, and only one file calls an agent or runs a check", () => {
  const holding = (pattern) => files.filter((file) => !file.startsWith("testing") && pattern.test(textOf(file)));
  expect(holding(/\{ type: "workspace\.advanced", head/)).toEqual(["engine/branch-state.ts"]);
  expect(holding(/\.generate\(/)).toEqual(["engine/agent-call.ts"]);
  expect(holding(/\brunCheck\(/)).toEqual(["engine/commands.ts"]);
});

describe("the way from a request to an agent in the architecture guide", () => {
  const way = [...readFileSync("docs/architecture.md", "utf8").matchAll(/^\d+\. \[`([^`]+)`\]/gm)].map(
    ([, file]) => file,
  );

  it("leads from runWorkflow to generate through at most 8 files", () => {
    expect(way.length).toBeLessThanOrEqual(8);
    expect(textOf(way[0])).toContain("function runWorkflow");
    expect(textOf(way.at(-1))).toContain(".generate(");
  });

  it("has each file import the next", () => {
    expect(way.slice(1).filter((file, before) => !importsOf(way[before]).includes(file))).toEqual([]);
  });
});
