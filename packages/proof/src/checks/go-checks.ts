// The tests and the linters of a Go module or workspace.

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

/** With its settings alone, golangci-lint may rewrite files. */
const linters: Record<string, string> = {
  "golangci-lint": "golangci-lint run --fix=false",
  staticcheck: "staticcheck",
  golint: "golint -set_exit_status",
};

async function lintChecks(project: Project, packages: string): Promise<DetectedCheck[]> {
  const mentioned = async (tool: string) =>
    (await mentionsOf(project, new RegExp(`(^|/)${tool}(-action)?(@|$)`)))[0]?.source;
  const settings = ["yml", "yaml", "toml", "json"].map((ending) => `.golangci.${ending}`).find(project.has);
  const golangci = settings ?? (await mentioned("golangci-lint"));
  const checks: DetectedCheck[] = [];
  for (const [tool, command] of Object.entries(linters).filter(([name]) => isOnPath(project, name))) {
    const source = tool === "golangci-lint" ? golangci : await mentioned(tool);
    if (source) checks.push({ run: `${command} ${packages}`, kind: "lint", source });
  }
  // `go test` runs only a few of vet's analyses, and golangci-lint runs them all.
  const source = golangci && isOnPath(project, "golangci-lint") ? undefined : ((await mentioned("vet")) ?? golangci);
  return source ? [{ run: `go vet ${packages}`, kind: "lint", source }, ...checks] : checks;
}

export const goChecks: Finder = async (project) => {
  const packages = await packagesOf(project);
  if (!packages) return [];
  const source = project.has("go.work") ? "go.work" : "go.mod";
  return [{ run: `go test ${packages}`, kind: "test", source }, ...(await lintChecks(project, packages))];
};
