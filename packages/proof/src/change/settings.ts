// Finds the checks whose script or settings a changed file is.

import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { followChecks, isNamedLikeCheck, type Reach } from "../checks/check-scripts.js";
import { normalized, parseJson, tableAt } from "../checks/manifest.js";
import type { ChangedFile, Files } from "../types.js";
import * as manifests from "./manifest-settings.js";

const readers: [name: RegExp, read: manifests.SettingsReader][] = [
  [/^package\.json$/, manifests.packageJson],
  [/^pnpm-workspace\.yaml$/, manifests.pnpmWorkspace],
  [/^pyproject\.toml$/, manifests.pyproject],
  [/^setup\.cfg$/, manifests.setupCfg],
  [/^Cargo\.toml$/, manifests.cargoToml],
  [/^pom\.xml$/, manifests.pomXml],
  [/^(build|settings)\.gradle(\.kts)?$|^gradle\.properties$/, manifests.gradleBuild],
  [/^CMakeLists\.txt$|\.cmake$/, manifests.cmakeLists],
];

/** Files that hold nothing but settings, with the programs that read them. */
const settingsFiles: [path: RegExp, tools: string][] = [
  [
    /(vitest|jest|playwright|cypress|karma|ava)\.([\w-]+\.)?(conf|config|workspace|setup)\.[\w.]+|setupTests\.\w+/,
    "vitest jest playwright cypress karma ava",
  ],
  [/\.mocharc(\.\w+)?|mocha\.opts|\.(c8|nyc|tap)rc(\.\w+)?/, "mocha c8 nyc tap"],
  [/eslint\.config\.\w+|\.eslint(rc(\.\w+)?|ignore)|biome\.jsonc?|\.oxlintrc\.json/, "eslint biome oxlint"],
  [/[tj]sconfig(\.[\w.-]+)?\.json/, "tsc vue-tsc tsgo tsx ts-node"],
  [
    /\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|bunfig\.toml|deno\.jsonc?|node\.config\.json|node_modules\/\.bin\/.+/,
    "npm npx pnpm yarn bun deno",
  ],
  [
    /\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|(site|user)customize\.py/,
    "pytest unittest tox nox coverage",
  ],
  [/\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json/, "mypy ruff flake8 pylint pyright"],
  [/\.cargo\/config(\.toml)?|\.config\/nextest\.toml|\.?clippy\.toml/, "cargo"],
  [/go\.work|\.golangci\.\w+/, "go golangci-lint"],
  [/\.mvn\/.+|mvnw|junit-platform\.properties|testng\.xml/, "mvn"],
  [/gradlew/, "gradle"],
  [/CTest(Config|Custom)\.cmake|CMakePresets\.json/, "ctest"],
  [/\.rspec|phpunit\.xml(\.dist)?/, "rspec phpunit"],
];

/** Files that are mostly about building, and are settings only where a check runs a program that reads them. */
const sharedFiles: [path: RegExp, tools: string][] = [
  [/vite\.config\.\w+/, "vitest"],
  [/babel\.config\.\w+|\.babelrc(\.\w+)?/, "jest"],
  [/\.prettier(rc(\.\w+)?|ignore)|prettier\.config\.\w+/, "prettier"],
  [/\.?rustfmt\.toml/, "fmt rustfmt"],
  [/turbo\.json|nx\.json|lerna\.json/, "turbo nx lerna"],
  [/\.pre-commit-config\.yaml/, "pre-commit"],
  [/Rakefile/, "rake"],
  [/Taskfile\.ya?ml/, "task"],
  [/[^/]+\.mk/, "make"],
];

const lookUp = (table: [RegExp, string][]): ((path: string) => string[] | undefined) => {
  const rows = table.map(([name, tools]) => ({
    pattern: new RegExp(`(^|/)(${name.source})$`),
    tools: tools.split(" "),
  }));
  return (path) => rows.find(({ pattern }) => pattern.test(path))?.tools;
};
const [toolsOfSettings, toolsOfShared] = [lookUp(settingsFiles), lookUp(sharedFiles)];

/** Python imports a module from the current folder before an installed one. */
const shadowsRunner = /^(src\/)?(_?pytest|unittest|pluggy|doctest|mypy|ruff|coverage)(\.py|\/__(init|main)__\.py)$/;
const takesSettings =
  /^(-c|-p|-r|-f|--(config|config-file|project|require|import|rcfile|setup|settings|manifest-path))$/;
const readsSettings = /^(node|vitest|jest|mocha|eslint|tsc|pytest|mypy|ruff|pyright|playwright|make|python[\d.]*)$/;
const productPath = /(^|\/)(src|lib|bin|cmd|app|dist)\/|(^|\/)(main|index|cli|app|server|__main__)\.\w+$/;

/** Whether the file is a manifest or holds settings, so that it stays with its side's code even in a folder of tests. */
export function isBuildFile(path: string): boolean {
  const name = posix.basename(path);
  const other =
    /^((GNUm|[Mm])akefile|go\.(mod|sum)|requirements.*\.txt|.*[.-]lock(\.json|\.yaml)?|meson\.build|BUILD(\.bazel)?)$/;
  return readers.some(([pattern]) => pattern.test(name)) || toolsOfSettings(path) !== undefined || other.test(name);
}

/** One check, and all that it runs on the base or on the result. */
class Followed {
  private readonly tools = new Set<string>();
  private readonly programs = new Set<string>();
  private readonly settings = new Set<string>();
  private readonly named = new Set<string>();
  /** It runs a script, which may start any tool in a way that cannot be seen. */
  readonly isIndirect: boolean;

  constructor(
    readonly command: string,
    private readonly sides: [base: Reach, result: Reach],
  ) {
    for (const reach of sides) {
      for (const program of reach.programs) this.programs.add(program);
      for (const path of reach.makefiles) this.settings.add(path);
      for (const { words: given, dir } of reach.commands) {
        const words = given.flatMap((word) => (word.startsWith("--") ? word.split("=", 2) : [word]));
        const hasSettings = words.some((word) => readsSettings.test(posix.basename(word)));
        for (const [at, word] of words.entries()) {
          this.tools.add(posix.basename(word).replace(/^(mvn|gradle)w$/, "$1"));
          if (reach === sides[0]) this.named.add(posix.join(dir, word));
          if (hasSettings && takesSettings.test(words[at - 1] ?? "")) this.settings.add(posix.join(dir, word));
        }
      }
    }
    this.isIndirect = sides.some(
      ({ programs, scripts, makefiles }) => programs.size + scripts.size + makefiles.size > 0,
    );
  }

  uses = (tools: readonly string[]): boolean => tools.some((tool) => this.tools.has(tool));
  runs = (path: string): boolean => this.programs.has(path) || this.programs.has(path.replace(/\.[cm]?js$/, ""));
  /** Whether the command hands what the file prints to a program that compares it. */
  takesOutputOf(path: string): boolean {
    const at = this.command.indexOf(posix.basename(path));
    const [before, after] = [this.command.slice(0, at), this.command.slice(at)];
    return (
      at !== -1 &&
      (/^[^;&|]*\|\s*(grep|diff|cmp|jq)\b/.test(after) || before.lastIndexOf("$(") > before.lastIndexOf(")"))
    );
  }

  reads = (path: string): boolean => this.settings.has(path);
  /** Whether the check spelled out this path before the change. */
  names = (path: string): boolean => this.named.has(path) || this.named.has(path.replace(/\.[cm]?js$/, ""));
  scriptsIn = (path: string): string[] => this.sides.flatMap(({ scripts }) => [...(scripts.get(path) ?? [])]);
}

export class CheckSettings {
  private constructor(
    private readonly checks: Followed[],
    private readonly base: Files,
    private readonly result: Files,
  ) {}

  static async of(commands: readonly string[], base: Files, result: Files): Promise<CheckSettings> {
    const checks: Followed[] = [];
    for (const command of commands)
      checks.push(new Followed(command, [await followChecks([command], base), await followChecks([command], result)]));
    return new CheckSettings(checks, base, result);
  }

  /** The checks that start the file as a program. */
  running = (path: string): string[] => this.where((check) => check.runs(path));

  /** Whether a check asked for this file before it existed. */
  isAskedFor = ({ path, status }: ChangedFile): boolean =>
    status === "added" && this.checks.some((check) => check.names(path));

  /** The checks that use one of the tools. If none is seen to, any check that runs a script may. */
  using(tools: readonly string[]): string[] {
    const seen = this.where((check) => check.uses(tools));
    return seen.length > 0 ? seen : this.where((check) => check.isIndirect);
  }

  /** The checks that the file's change may affect. Undefined if it is no change of a script or of settings. */
  async changedBy(file: ChangedFile): Promise<string[] | undefined> {
    const { path, status } = file;
    const reader = readers.find(([pattern]) => pattern.test(posix.basename(path)))?.[1];
    const tools =
      toolsOfSettings(path) ??
      (status === "added" && shadowsRunner.test(path) ? ["pytest", "unittest", "mypy"] : undefined);
    if (reader && !tools) return this.changedByManifest(path, reader);
    // A check that starts the program under test and looks at what it does has not changed when that program does.
    const isProduct = (check: Followed): boolean =>
      (productPath.test(path) || check.takesOutputOf(path)) && !isNamedLikeCheck(path.replace(/\.sh$/, ""));
    const shared = toolsOfShared(path) ?? [];
    const direct = this.where(
      (check) => check.reads(path) || check.uses(shared) || (check.runs(path) && !isProduct(check)),
    );
    if (tools) return [...direct, ...this.using(tools)];
    return direct.length > 0 ? direct : undefined;
  }

  private async changedByManifest(path: string, read: manifests.SettingsReader): Promise<string[] | undefined> {
    const texts = await Promise.all([this.base.read(path), this.result.read(path)]);
    const [old, now] = [await read(texts[0]), await read(texts[1])];
    if (!old || !now) return normalized(texts[0] ?? "") === normalized(texts[1] ?? "") ? undefined : this.using([]);
    const tools = Object.keys({ ...old, ...now }).filter((tool) => !isEqual(old[tool], now[tool]));
    const [before, after] = texts.map((text) => (path.endsWith("package.json") ? parseJson(text) : {}));
    const [oldScripts, newScripts] = [tableAt(before, "scripts"), tableAt(after, "scripts")];
    const byScript = this.where(
      (check) =>
        check.scriptsIn(path).some((name) => !isEqual(oldScripts[name], newScripts[name])) ||
        (check.uses(["--workspaces", "workspaces", "-ws", "turbo", "lerna"]) &&
          !isEqual(before?.workspaces, after?.workspaces)),
    );
    if (tools.length > 0) return [...byScript, ...this.using(tools)];
    return byScript.length > 0 ? byScript : undefined;
  }

  private where(test: (check: Followed) => boolean): string[] {
    return this.checks.filter(test).map((check) => check.command);
  }
}

/** Values that nest too deeply to be compared count as different. */
function isEqual(a: unknown, b: unknown): boolean {
  try {
    return isDeepStrictEqual(a, b);
  } catch {
    return false;
  }
}
