// Tells test code from other code by its path. Both mistakes give a wrong verdict: source that is taken for a test moves
// the fix onto the base, and a test that is taken for source can be weakened without approval.

import { posix } from "node:path";
import picomatch from "picomatch";

export const sourceFile =
  /\.([cm]?[jt]sx?|vue|svelte|pyi?|rb|go|rs|java|kt|scala|groovy|cs|php|exs?|sh|c|cc|cpp|h|hpp|swift|dart)$/;

const fixtureFolder = /(^|\/)(test[-_]?(data|fixtures|files)|__(fixtures|snapshots|testfixtures)__)\//i;

const certainFolder = /(^|\/)(__tests?__|__mocks__)\//;
const possibleFolder =
  /^((unit|integration|e2e|functional)[-_]?)?tests?$|^(specs?|e2e|cypress|fixtures?|t|testsuite|test[-_](support|utils|helpers))$/i;
const certainName =
  /\.(test|spec|cy|e2e|e2e-spec|test-d|tst)\.([cm]?[jt]sx?)$|_test\.(go|exs|dart|rb|ts|js|c|cc|cpp)$|_unittest\.cc$|_spec\.rb$|\.(bats|feature)$|^conftest\.py$/;
const possibleName = /^tests?([._-]|$)|^spec\.|[._-](tests?|spec)\.[^.]+$|[a-z\d](Tests?|Spec|IT)\.\w+$/;
const pythonTestName = /^test_.*\.py$|_test\.py$|^tests\.py$/;
const projectMarker =
  /^(package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|CMakeLists\.txt|Gemfile|composer\.json|mix\.exs)$/;
const sourceFolder = /(^|\/)(src|lib|app)\//;

const snapshotName =
  /(^|\/)__(\w+_)?snapshots__\/|\.(snap|snap\.new|pending-snap|ambr|golden|snapshot)$|\.(approved|verified|golden)\.\w+$/;

/** Whether the file holds what a test expects, as a runner or a person stored it. */
export function isSnapshotPath(path: string): boolean {
  if (snapshotName.test(path)) return true;
  const inTests = fixtureFolder.test(path) || /(^|\/)(tests?|specs?|e2e|__tests__|fixtures?)\//i.test(path);
  const isExpected = /(^|[/._-])(expected|golden|snapshots?)([/._-]|$)|\.(stderr|stdout)$/i.test(path);
  return inTests && isExpected && !isNamedAsTest(posix.basename(path)) && !isHelper(path);
}

/** Code such as `tests/snapshot.py` takes snapshots and is not one. */
const isHelper = (path: string): boolean => sourceFile.test(path) && !/(^|[/._-])expected[/.]/i.test(path);
const isNamedAsTest = (name: string): boolean => certainName.test(name) || pythonTestName.test(name);

/** Whether the file is data for tests, even if it looks like a test or a manifest. */
export function isFixturePath(path: string): boolean {
  if (fixtureFolder.test(path) || /(^|\/)fixtures?\//i.test(path) || isSnapshotPath(path)) return true;
  return /(^|\/)resources\//.test(path) && !sourceFile.test(path);
}

/** What the config's globs say of a path, if anything. A glob that starts with `!` wins over the others. */
export function byGlobs(globs: readonly string[] = []): (path: string) => boolean | undefined {
  const matcher = (patterns: string[]): ((path: string) => boolean) =>
    picomatch(
      patterns.filter(Boolean).flatMap((glob) => [glob, posix.join(glob, "**")]),
      { dot: true },
    );
  const isTest = matcher(globs.filter((glob) => !glob.startsWith("!")));
  const isNot = matcher(globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)));
  return (path) => (isNot(path) ? false : isTest(path) || undefined);
}

/** What the other files of a project say about its folders. */
export class Layout {
  private readonly roots = new Set(["."]);
  /** The folders that have a file named as a test somewhere below them. */
  private readonly aboveTests = new Set<string>();
  private readonly besideTests = new Set<string>();

  constructor(paths: Iterable<string>) {
    for (const path of paths) {
      const name = posix.basename(path);
      if (projectMarker.test(name)) this.roots.add(posix.dirname(path));
      if (!isNamedAsTest(name)) continue;
      if (!name.endsWith(".py")) this.besideTests.add(posix.dirname(path));
      for (let dir = posix.dirname(path); !this.aboveTests.has(dir); dir = posix.dirname(dir)) this.aboveTests.add(dir);
    }
  }

  isTestFolder(dir: string, path: string): boolean {
    const [parent, name] = [posix.dirname(dir), posix.basename(dir).toLowerCase()];
    const atRoot = this.roots.has(parent) || parent.endsWith("..");
    if (name === "t") return atRoot && path.endsWith(".t");
    // A Python application's own data is often in a folder of this name too.
    if (name.startsWith("fixture")) return atRoot || this.besideTests.has(parent);
    // A specification is as likely as a test.
    if (name.startsWith("spec")) {
      if (this.aboveTests.has(dir)) return !sourceFolder.test(dir) || !sourceFile.test(path);
      return atRoot && name === "spec" && sourceFile.test(path);
    }
    if (name === "test" && /(^|\/)(packages|crates)$/.test(parent)) return false;
    if (atRoot || this.aboveTests.has(dir)) return true;
    // A library may ship tools for its users' tests in a folder named `test`.
    return name !== "test" || !(sourceFolder.test(dir) || path.endsWith(".py"));
  }
}

/** Where the path leaves a doubt, the file's content decides if it can be read. */
export type Guess = "test" | "code" | "probably test" | "probably code";

/** The answer of a language or a runner that has a rule for where its tests go. */
function byConvention(path: string): Guess | undefined {
  const name = posix.basename(path);
  const [, module = "", sourceSet] =
    /^(.*?)(?<![^/])src\/(\w+)\/(?:java|kotlin|scala|groovy|resources)\//.exec(path) ?? [];
  // A module of Maven or Gradle may itself be a fixture.
  if (sourceSet) return /^(test|it$)|Test$/.test(sourceSet) || isFixturePath(module) ? "test" : "code";
  if (fixtureFolder.test(path) || certainFolder.test(path) || isSnapshotPath(path)) return "test";
  if (name.endsWith(".go")) return name.endsWith("_test.go") ? "test" : "code";
  if (/^(README|CHANGELOG)(\.|$)/i.test(name) && !isFixturePath(path)) return "code";
  return certainName.test(name) ? "test" : undefined;
}

/** For a source file outside the folders of tests. */
function byName(path: string): Guess {
  const name = posix.basename(path);
  if (pythonTestName.test(name)) return "probably test";
  if (!possibleName.test(name)) return "code";
  const runsTests = name.endsWith(".sh") && !/^test_|[._]test\.sh$/.test(name);
  if (runsTests || /Spec\.\w+$|^spec\./.test(name)) return "probably code";
  return sourceFolder.test(path) && !/Tests?\.\w+$|^test_.*\.c(c|pp)?$/.test(name) ? "probably code" : "probably test";
}

export function guessByPath(path: string, layout: Layout): Guess {
  const known = byConvention(path);
  if (known) return known;
  const parts = path.split("/").slice(0, -1);
  const folders = parts.flatMap((part, at) => (possibleFolder.test(part) ? [parts.slice(0, at + 1).join("/")] : []));
  const inTests = folders.filter((dir) => layout.isTestFolder(dir, path));
  if (path.endsWith(".rs")) {
    // Under `src`, only the `mod` line that leads to a file can tell.
    if (inTests.some((dir) => !/(^|\/)src\//.test(dir))) return "test";
    if (/(^|\/|_)tests(\.rs$|\/)/.test(path)) return "probably test";
    return /test|mock|fixture/.test(path) ? "probably code" : "code";
  }
  if (inTests.length > 0) return "test";
  if (!sourceFile.test(path)) return "code";
  const guess = byName(path);
  return guess === "code" && folders.length > 0 ? "probably code" : guess;
}

/** Whether a path is test code or a fixture, as far as the path alone tells. `globs` are the config's `tests`. */
export function isTestPath(path: string, globs?: readonly string[]): boolean {
  return byGlobs(globs)(path) ?? guessByPath(path, new Layout([])).endsWith("test");
}
