// The tests of a Python project, and the linters and type checkers that it declares.

import type { DetectedCheck } from "../types.js";
import { type Mention, mentionsOf } from "./declared-tools.js";
import { parseIni, parseToml, type Table, tableAt } from "./manifest.js";
import { type Finder, isPlainPath, type Project } from "./project.js";
import { pythonEnvironment } from "./python-environment.js";

export const pythonMarkers = [
  "pyproject.toml",
  "setup.py",
  "setup.cfg",
  "pytest.ini",
  "tox.ini",
  "requirements.txt",
  "Pipfile",
  "manage.py",
];
const testFile = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;
/** How many test files are read to see which runner they are written for. */
const sampleSize = 5;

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
    (await mentioning(project, [...pythonMarkers, ...requirements.slice(0, sampleSize)], /\bpytest\b/)) ??
    (await mentioning(project, sample, /^(import pytest|from pytest|(async )?def test_)/m));
  if (pytest) return ["-m pytest", pytest];
  const script = ["runtests.py", "tests/runtests.py"].find(project.has);
  if (script) return [script, script];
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

interface Tool {
  name: string;
  kind: DetectedCheck["kind"];
  /** The settings files that only this tool reads. */
  files: string[];
  args?: string;
  /** It finds no files by itself, unless its settings name some. */
  needsPaths?: boolean;
}

const tools: Tool[] = [
  // A project's settings can make ruff rewrite files by default.
  { name: "ruff", kind: "lint", files: ["ruff.toml", ".ruff.toml"], args: "check --no-fix" },
  { name: "flake8", kind: "lint", files: [".flake8"] },
  { name: "pylint", kind: "lint", files: [".pylintrc", "pylintrc"], needsPaths: true },
  { name: "mypy", kind: "types", files: ["mypy.ini", ".mypy.ini"], needsPaths: true },
  { name: "pyright", kind: "types", files: ["pyrightconfig.json"] },
  { name: "basedpyright", kind: "types", files: [] },
  { name: "ty", kind: "types", files: ["ty.toml"], args: "check" },
];

/** The files and folders that the project itself gives to a tool, where those hold more than tests and examples. */
function pathsGiven(project: Project, mentions: Mention[]): string[] {
  const isSource = (word: string): boolean =>
    isPlainPath(word) &&
    (word === "." ||
      project.paths.some((path) => path.endsWith(".py") && `${path}/`.startsWith(word.replace(/\/?$/, "/"))));
  const lists = mentions
    .slice(0, 20)
    .map(({ args }) =>
      args.slice(0, 20).filter((word, at) => !/^--(exclude|ignore)/.test(args[at - 1] ?? "") && isSource(word)),
    );
  return lists.find((paths) => paths.some((path) => !/^(\.\/)?(test|doc|example)/.test(path))) ?? [];
}

function ownCode({ paths }: Project): string[] {
  if (paths.some((path) => /^src\/.*\.py$/.test(path))) return ["src"];
  const packages = paths.flatMap((path) => /^(?!test|docs?\/|example|bench)(\w+)\/__init__\.py$/.exec(path)?.[1] ?? []);
  return packages.length > 0 ? packages : ["."];
}

async function namesOwnFiles(project: Project, { pyproject }: Settings, tool: string): Promise<boolean> {
  const table = tableAt(pyproject, "tool", tool);
  if (table.files || table.packages) return true;
  const texts = await Promise.all([`${tool}.ini`, `.${tool}.ini`, "setup.cfg"].map(project.read));
  return texts.some((text) => parseIni(text)[tool]?.some((line) => /^(files|packages)\s*=/.test(line)));
}

/** Settings often outlive a tool, or serve only an editor. So where the project runs some tool of a kind, only those count. */
async function declaredTools(project: Project, settings: Settings): Promise<(Tool & { source: string })[]> {
  const found = [];
  for (const tool of tools) {
    const mentions = await mentionsOf(project, new RegExp(`^${tool.name}(-check)?$|/${tool.name}-action@`));
    const source = settings.sourceOf(tool.name, ...tool.files) ?? mentions[0]?.source;
    if (!source) continue;
    const given = pathsGiven(project, mentions);
    const guessed = tool.needsPaths ? ownCode(project) : tool.kind === "lint" ? ["."] : [];
    const paths = (await namesOwnFiles(project, settings, tool.name)) ? [] : given.length > 0 ? given : guessed;
    found.push({ ...tool, source, args: [tool.args ?? [], paths].flat().join(" "), isRun: mentions.length > 0 });
  }
  const running = new Set(found.filter(({ isRun }) => isRun).map(({ kind }) => kind));
  return found.filter(({ kind, isRun }) => isRun || !running.has(kind));
}

export const pythonChecks: Finder = async (project) => {
  const own = project.paths.filter((path) => path.endsWith(".py") && !path.startsWith("../"));
  if (own.length === 0) return [];
  const settings = await readSettings(project);
  const environment = pythonEnvironment(project, settings.pyproject);
  const tests = own.filter((path) => testFile.test(path));
  const runner = tests.length > 0 ? await findRunner(project, settings, tests) : undefined;
  const checks: DetectedCheck[] = runner
    ? [{ run: environment.python(runner[0]), kind: "test", source: runner[1] }]
    : [];
  for (const { name, args, kind, source } of await declaredTools(project, settings))
    checks.push({ run: `${environment.tool(name)} ${args}`.trim(), kind, source });
  return checks;
};
