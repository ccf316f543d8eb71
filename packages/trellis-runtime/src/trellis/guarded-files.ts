// Which files decide what a check proves. Naming one too many is cheap: the checks run once more without its change.

import { posix } from "node:path";
import type { MeasuredFile } from "@espalier/trellis-ir";

const testFolder = /(^|\/)(tests?|specs?|e2e|testdata|fixtures|__tests__|__mocks__|__snapshots__|__fixtures__)\//i;
const testName = /^(tests?|spec)[._-]|[._-](tests?|spec|cy)\.[^/]+$|\.(snap|bats|feature)$/i;
const testClass = /(Tests?|Spec|IT)\.\w+$/;
const runnerConfig = new RegExp(
  `^(${[
    /(vitest|vite|jest|playwright|cypress|karma|ava|eslint|babel)\.(conf|config|workspace|setup)\..+/,
    /\.(mocharc|eslintrc|c8rc|nycrc|npmrc|yarnrc|rspec|coveragerc|flake8|golangci|eslintignore)(\..+)?/,
    /(ts|js)config(\..+)?\.json|biome\.jsonc?|deno\.jsonc?|bunfig\.toml|turbo\.json|pnpm-workspace\.yaml/,
    /(conftest|noxfile|sitecustomize|pytest|unittest)\.py|\.?(pytest|tox|mypy)\.ini|setup\.cfg|(pyproject|\.?ruff)\.toml/,
    /(GNUm|[Mm])akefile|[Jj]ustfile|Rakefile|Taskfile\.ya?ml|CMakeLists\.txt|Cargo\.toml/,
    /pom\.xml|build\.gradle(\.kts)?|gradlew|mvnw|phpunit\.xml(\.dist)?/,
  ]
    .map((pattern) => pattern.source)
    .join("|")})$`,
);

const interpreters = /^(node|tsx|ts-node|bun|deno|sh|bash|zsh|dash|source|\.|python[\d.]*|ruby|perl|php|pwsh)$/;
const wrappers = /^(\w+=.*|npx|env|exec|time|cross-env|uv|poetry|run|if|then|!)$/;
const packageManagers = /^(npm|pnpm|yarn|bun)$/;

/** The files that shell commands run as programs, also by way of the scripts of `package.json`. */
export function executedFiles(commands: readonly string[], scripts: Readonly<Record<string, unknown>>): Set<string> {
  const files = new Set<string>();
  const queue = new Set(commands);
  for (const command of queue) {
    let dir = ".";
    for (const simple of command.split(/[;&|\n()]+/)) {
      const all = (simple.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/s, "$2"));
      const [program = "", ...args] = all.slice(
        Math.max(
          0,
          all.findIndex((word) => !wrappers.test(word)),
        ),
      );
      const operands = args.filter((word) => !word.startsWith("-"));
      const interprets = interpreters.test(posix.basename(program) || program);
      if (program === "cd") dir = posix.join(dir, operands[0] ?? "");
      if (program.includes("/")) files.add(posix.join(dir, program));
      if (interprets && args.includes("-c")) queue.add(operands[0] ?? "");
      else if (interprets && !args.includes("--check")) {
        // After a flag that takes a value, such as --import, the script is not the first operand.
        const named = args[0]?.startsWith("-") ? operands : operands.slice(0, operands[0] === "run" ? 2 : 1);
        for (const operand of named) files.add(posix.join(dir, operand));
      }
      if (!packageManagers.test(program)) continue;
      for (const name of operands.map((operand) => (operand === "t" ? "test" : operand))) {
        for (const script of [scripts[`pre${name}`], scripts[name], scripts[`post${name}`]]) {
          if (typeof script === "string") queue.add(script);
        }
      }
    }
  }
  return files;
}

/** A new test cannot weaken the old ones, but a new runner config can. */
export function isGuarded(
  { path, status }: Pick<MeasuredFile, "path" | "status">,
  executed: ReadonlySet<string>,
): boolean {
  const name = posix.basename(path);
  if (runnerConfig.test(name)) return true;
  if (status === "added") return false;
  const runs = executed.has(path) || executed.has(path.replace(/\.[cm]?js$/, ""));
  return runs || testFolder.test(path) || testName.test(name) || testClass.test(name);
}

const manifestKeys = ["scripts", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig"];

export function parseManifest(text: string | null): Record<string, unknown> {
  try {
    return Object(JSON.parse((text ?? "").trim()));
  } catch {
    return {};
  }
}

/**
 * The new `package.json` with its scripts and runner settings as they were, or undefined if those are unchanged.
 * The rest stays new, since a fix may need a new export or dependency.
 */
export function restoreManifest(before: string | null, after: string | null): string | undefined {
  const [old, now] = [parseManifest(before), parseManifest(after)];
  if (manifestKeys.every((key) => JSON.stringify(old[key]) === JSON.stringify(now[key]))) return undefined;
  return JSON.stringify({ ...now, ...Object.fromEntries(manifestKeys.map((key) => [key, old[key]])) }, null, 2);
}
