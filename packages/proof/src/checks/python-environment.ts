// How a Python project starts its interpreter and its tools.

import { posix } from "node:path";
import { type Table, tableAt } from "./manifest.js";
import { isOnPath, nearest, type Project } from "./project.js";

const lockFiles: Record<string, string> = {
  "uv.lock": "uv",
  "poetry.lock": "poetry",
  "pdm.lock": "pdm",
  "Pipfile.lock": "pipenv",
  Pipfile: "pipenv",
};

export interface Environment {
  python(args: string): string;
  /** The command that starts a tool such as ruff. */
  tool(name: string): string;
}

/** The flag with which uv installs a tool that is in an extra or in a group other than its default. */
function uvChoice(pyproject: Table, tool: string): string {
  const having = (lists: Table): string[] =>
    Object.keys(lists).filter(
      (name) =>
        /^[\w-]+$/.test(name) &&
        [lists[name]].flat().some((line) => typeof line === "string" && /^[\w-]+/.exec(line)?.[0] === tool),
    );
  const groups = having(tableAt(pyproject, "dependency-groups"));
  const defaults = [tableAt(pyproject, "tool", "uv")["default-groups"] ?? "dev"].flat();
  if (defaults.includes("all") || groups.some((name) => defaults.includes(name))) return "";
  const [extra] = having(tableAt(pyproject, "project", "optional-dependencies"));
  return groups[0] ? ` --group=${groups[0]}` : extra ? ` --extra=${extra}` : "";
}

export function pythonEnvironment(project: Project, pyproject: Table): Environment {
  const lockFile = nearest(project, Object.keys(lockFiles));
  const usesPoetry = Object.keys(tableAt(pyproject, "tool", "poetry")).length > 0;
  const manager = lockFiles[posix.basename(lockFile ?? "")] ?? (usesPoetry ? "poetry" : undefined);
  // An environment that exists needs no network, which a package manager may want. A workspace has one beside its lock file.
  const folder = [".venv", "venv", "env", posix.join(posix.dirname(lockFile ?? "."), ".venv")].find((path) =>
    project.exists(`${path}/bin/python`),
  );
  const interpreter = (tool: string): string => {
    if (folder) return `${folder}/bin/python`;
    // Without the flag, uv may rewrite its lock file.
    if (manager === "uv") return `uv run --frozen${uvChoice(pyproject, tool)} python`;
    return manager ? `${manager} run python` : "python3";
  };
  const isOnlyOnPath = (name: string): boolean =>
    (folder ? !project.exists(`${folder}/bin/${name}`) : !manager) && isOnPath(project, name);
  return {
    python: (args) => `${interpreter("pytest")} ${args}`,
    tool: (name) => (isOnlyOnPath(name) ? name : `${interpreter(name)} -m ${name}`),
  };
}
