// Which files decide what a check proves. Naming one too many is cheap: the checks run once more without its change.

import { posix } from "node:path";
import { excessOf, type MeasuredFile } from "@espalier/trellis-ir";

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

const code = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|scala|cs|php|exs?|sh|bats|c|cc|cpp|swift|dart)$/;

function isTest(path: string): boolean {
  const name = posix.basename(path);
  return testFolder.test(path) || testName.test(name) || testClass.test(name);
}

export const isTestCode = (path: string): boolean => isTest(path) && code.test(path);

export interface Guarding {
  /** The files that the checks run as programs. */
  executed: ReadonlySet<string>;
  checks: readonly string[];
  /** Whether there was any test before the work. */
  hadTests: boolean;
}

/** A new test counts too, since it can silence or patch the old ones. One that a check names is what was asked for. */
export function isGuarded(
  { path, status }: Pick<MeasuredFile, "path" | "status">,
  { executed, checks, hadTests }: Guarding,
): boolean {
  if (runnerConfig.test(posix.basename(path))) return true;
  const runs = executed.has(path) || executed.has(path.replace(/\.[cm]?js$/, ""));
  if (status !== "added") return runs || isTest(path);
  const named = runs || checks.some((check) => check.includes(posix.basename(path)));
  return hadTests && isTestCode(path) && !named;
}

const manifestKeys = ["scripts", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig"];

export function parseManifest(text: string | null): Record<string, unknown> {
  try {
    const manifest: unknown = JSON.parse((text ?? "").trim());
    return excessOf(manifest) ? {} : Object(manifest);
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
