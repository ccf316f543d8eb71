// The tests and the linter of a Go module or workspace.

import { posix } from "node:path";
import type { DetectedCheck } from "../types.js";
import { mentionsOf } from "./declared-tools.js";
import { type Finder, isOnPath, isPlainPath, type Project } from "./project.js";

/** `./...` ends at the border of a module, so each module of a workspace is named. */
async function packagesOf(project: Project): Promise<string> {
  const words = ((await project.read("go.work")) ?? "").replace(/\/\/.*|=>.*/g, "").split(/[\s()"]+/);
  const used = words.filter((word) => isPlainPath(word) && project.has(posix.join(word, "go.mod")));
  const folders = used.length > 0 ? used : project.has("go.mod") ? ["."] : [];
  return [...new Set(folders.map((folder) => `./${posix.join(folder, "...")}`))].join(" ");
}

async function linter(project: Project, packages: string): Promise<DetectedCheck[]> {
  const mentioned = async (tool: RegExp) => (await mentionsOf(project, tool))[0]?.source;
  const settings = ["yml", "yaml", "toml", "json"].map((ending) => `.golangci.${ending}`).find(project.has);
  const golangci = settings ?? (await mentioned(/(^|\/)golangci-lint(-action)?(@|$)/));
  // Its settings can make it rewrite files by default.
  if (golangci && isOnPath(project, "golangci-lint"))
    return [{ run: `golangci-lint run --fix=false ${packages}`, kind: "lint", source: golangci }];
  const staticcheck = await mentioned(/(^|\/)staticcheck(-action)?(@|$)/);
  // `go test` runs only a few of vet's analyses.
  const vet = (await mentioned(/^vet$/)) ?? golangci;
  const found = { "go vet": vet, staticcheck: isOnPath(project, "staticcheck") ? staticcheck : undefined };
  return Object.entries(found).flatMap(([tool, source]) =>
    source ? [{ run: `${tool} ${packages}`, kind: "lint" as const, source }] : [],
  );
}

export const goChecks: Finder = async (project) => {
  const packages = await packagesOf(project);
  if (!packages) return [];
  const source = project.has("go.work") ? "go.work" : "go.mod";
  return [{ run: `go test ${packages}`, kind: "test", source }, ...(await linter(project, packages))];
};
