// The tests of a Python project, and the linters and type checkers that it has settings for.

import { posix } from "node:path";
import type { DetectedCheck } from "../types.js";
import { parseIni, parseToml, type Table, tableAt } from "./manifest.js";
import { type Finder, nearest, type Project } from "./project.js";

const lockFiles: Record<string, string> = { "uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm" };
const markers = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt", "manage.py"];
const otherMarkers = ["package.json", "Cargo.toml", "go.mod", "pom.xml", "build.gradle", "CMakeLists.txt"];
const testFile = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;
/** How many test files are read to see which runner they are written for. */
const sampleSize = 5;

/** Gives the command that runs a module in the project's environment. */
function launcher(project: Project): (module: string) => string {
  // An environment that exists needs no network, which a package manager may want.
  const python = [".venv/bin/python", "venv/bin/python"].find((path) => project.exists(path));
  const manager = lockFiles[posix.basename(nearest(project, Object.keys(lockFiles)) ?? "")];
  return (args) => `${python ?? (manager ? `${manager} run python` : "python3")} ${args}`;
}

interface Settings {
  pyproject: Table;
  /** The first file that has settings for a tool. `own` are the files that only this tool reads. */
  sourceOf(tool: string, ...own: string[]): string | undefined;
}

async function readSettings(project: Project): Promise<Settings> {
  const pyproject = (await parseToml(await project.read("pyproject.toml"))) ?? {};
  const shared: [string, Table][] = [
    ["pyproject.toml", tableAt(pyproject, "tool")],
    ["setup.cfg", parseIni(await project.read("setup.cfg"))],
    ["tox.ini", parseIni(await project.read("tox.ini"))],
  ];
  const sourceOf: Settings["sourceOf"] = (tool, ...own) =>
    own.find(project.has) ?? shared.find(([, table]) => tool in table || `tool:${tool}` in table)?.[0];
  return { pyproject, sourceOf };
}

async function mentioning(project: Project, paths: string[], pattern: RegExp): Promise<string | undefined> {
  for (const path of paths) if (pattern.test((await project.read(path)) ?? "")) return path;
  return undefined;
}

/** The arguments for Python that run the tests, and the file that says so. */
async function findRunner(
  project: Project,
  settings: Settings,
  tests: string[],
): Promise<[string, string] | undefined> {
  const requirements = project.paths.filter((path) =>
    /^(requirements\/)?[\w-]*(requirements|dev|tests?)[\w-]*\.txt$/.test(path),
  );
  const sample = tests.slice(0, sampleSize);
  const pytest =
    settings.sourceOf("pytest", "pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py") ??
    (await mentioning(project, [...markers, ...requirements.slice(0, sampleSize)], /\bpytest\b/)) ??
    (await mentioning(project, sample, /^(import pytest|from pytest|(async )?def test_)/m));
  if (pytest) return ["-m pytest", pytest];
  if (project.has("manage.py")) return ["manage.py test", "manage.py"];
  const source = await mentioning(
    project,
    sample.filter((path) => /(^|\/)test[^/]*$/.test(path)),
    /\bunittest\b/,
  );
  if (!source) return undefined;
  // Discovery enters only folders that are packages.
  const folders = source
    .split("/")
    .slice(0, -1)
    .map((_, at, parts) => parts.slice(0, at + 1).join("/"));
  const start = folders.findLast((folder) => !project.has(`${folder}/__init__.py`));
  if (start === undefined) return ["-m unittest", source];
  return /^\w[\w./-]*$/.test(start) ? [`-m unittest discover -s ${start}`, source] : undefined;
}

export const pythonChecks: Finder = async (project) => {
  const own = project.paths.filter((path) => path.endsWith(".py") && !path.startsWith("../"));
  if (own.length === 0 || (!markers.some(project.has) && otherMarkers.some(project.has))) return [];
  const settings = await readSettings(project);
  const python = launcher(project);
  const tests = own.filter((path) => testFile.test(path));
  const [runner, source] = (tests.length > 0 && (await findRunner(project, settings, tests))) || [];
  const mypyHasFiles = tableAt(settings.pyproject, "tool", "mypy");
  const mypyTarget =
    mypyHasFiles.files || mypyHasFiles.packages ? "" : own.some((path) => path.startsWith("src/")) ? " src" : " .";
  const candidates: [DetectedCheck["kind"], string | undefined, string | undefined][] = [
    ["test", runner, source],
    // A project's settings can make ruff rewrite files by default.
    ["lint", "-m ruff check --no-fix .", settings.sourceOf("ruff", "ruff.toml", ".ruff.toml")],
    ["types", `-m mypy${mypyTarget}`, settings.sourceOf("mypy", "mypy.ini", ".mypy.ini")],
    ["types", "-m pyright", settings.sourceOf("pyright", "pyrightconfig.json")],
  ];
  return candidates.flatMap(([kind, args, source]) => (args && source ? [{ run: python(args), kind, source }] : []));
};
