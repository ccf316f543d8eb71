// Sorts the files of a change into code, tests and settings, and says how to mix the tests of one side with the other.

import { posix } from "node:path";
import { normalized } from "../checks/manifest.js";
import { readingOnce } from "../checks/read-once.js";
import type { ChangedFile, ChangedTestFile, Check, Files, SortedChange } from "../types.js";
import { fixedTestsOf, isRustTestModule, mayHaveRustTests, readRust, splice } from "./inner-tests.js";
import { findNewNames } from "./new-names.js";
import { onlyAdds, onlyAddsSnapshots } from "./only-adds.js";
import { declaredTests, hasParser, type Outline, outlineOf } from "./outline.js";
import { CheckSettings, isBuildFile } from "./settings.js";
import { hashOf } from "./syntax.js";
import { byGlobs, guessByPath, isFixturePath, Layout } from "./test-paths.js";

export interface SortOptions {
  base: Files;
  result: Files;
  changed: readonly ChangedFile[];
  checks: readonly Check[];
  /** Globs of test code and fixtures, which correct the guess. One that starts with `!` says what is not test code. */
  tests?: readonly string[];
}

/** What pytest obeys in a `conftest.py`, as opposed to the fixtures and helpers that tests ask for. */
const hooksOf = (outline: Outline | undefined): string | undefined =>
  outline?.items.flatMap(({ kind, node, intrusive }) => (kind === "other" || intrusive ? [hashOf(node)] : [])).join();

const helperName = /^test.*(util|helper|support|setup|common|base)/i;
const importsRunner = /["'](vitest|node:test|node:assert|@jest\/globals|@testing-library\/[\w-]+|chai|sinon)["']/;
/** A script can check things without declaring any test. */
const plainAssertion = /^assert|assert[.(]|expect\(|console\.|process\.exit|\bthrow\b/m;

class Sorter {
  readonly sorted: SortedChange = {
    code: [],
    tests: [],
    settings: [],
    changedChecks: [],
    originalTests: Object.create(null),
    newTests: Object.create(null),
    notSeparated: [],
    newNames: [],
  };
  private readonly layout: Layout;
  private readonly configured: (path: string) => boolean | undefined;

  constructor(
    private readonly options: SortOptions,
    private readonly checks: CheckSettings,
  ) {
    this.layout = new Layout([...options.base.paths, ...options.result.paths]);
    this.configured = byGlobs(options.tests);
  }

  async add(file: ChangedFile): Promise<void> {
    if (await this.isTest(file.path)) return this.addTest(file);
    const checks = await this.checks.changedBy(file);
    this.sorted.changedChecks.push(...(checks ?? []));
    if (checks && !this.checks.isAskedFor(file)) this.sorted.settings.push(file);
    else if (hasParser(file.path)) await this.addSource(file);
    else this.sorted.code.push(file);
  }

  private async texts(path: string): Promise<[base: string, result: string]> {
    const [base, result] = await Promise.all([this.options.base.read(path), this.options.result.read(path)]);
    return [base ?? "", result ?? ""];
  }

  private async outlines(path: string): Promise<(Outline | undefined)[]> {
    return hasParser(path) ? Promise.all((await this.texts(path)).map((text) => outlineOf(path, text))) : [];
  }

  private async isTest(path: string): Promise<boolean> {
    if (isBuildFile(path) && (!isFixturePath(path) || /junit-platform/.test(path))) return false;
    const guess = guessByPath(path, this.layout);
    const known = this.configured(path) ?? (guess.startsWith("probably") ? undefined : guess === "test");
    if (known !== undefined) return known;
    const sides = [this.options.base, this.options.result].filter((files) => files.paths.includes(path));
    if (path.endsWith(".rs"))
      return (await Promise.all(sides.map((files) => isRustTestModule(path, files)))).every(Boolean);
    // The base decides, so that a test which is added to a source file does not make test code of the whole file.
    const [old, now] = await this.outlines(path);
    const outline = old?.items.length === 0 ? now : old;
    if (!outline) return guess === "probably test";
    const isHelper = helperName.test(posix.basename(path));
    if (declaredTests(outline).length > 0 || (isHelper && importsRunner.test(outline.node.text))) return true;
    if (guess === "probably code") return false;
    return isHelper || plainAssertion.test(outline.node.text) || this.checks.running(path).length > 0;
  }

  private async addTest(file: ChangedFile): Promise<void> {
    const { path, status } = file;
    const { sorted } = this;
    sorted.originalTests[path] = { from: "base" };
    sorted.newTests[path] = { from: "result" };
    sorted.changedChecks.push(...this.checks.running(path));
    const [old, now] = isFixturePath(path) ? [] : await this.outlines(path);
    if (!old || !now) {
      const hasEntries = status === "modified" && /\.(snap|snapshot|ambr)$/.test(path);
      const [before = "", after = ""] = hasEntries ? (await this.texts(path)).map(normalized) : [];
      sorted.tests.push({ ...file, onlyAdds: status === "added" || (hasEntries && onlyAddsSnapshots(before, after)) });
      return;
    }
    // Python runs these files for all the tests of a folder, and Go builds all the test files of a folder as one program.
    const actsOnOthers =
      /(^|\/)(conftest|__init__)\.py$/.test(path) || (path.endsWith(".go") && now.items.some((item) => item.intrusive));
    const adds = status === "added" && !actsOnOthers ? true : status !== "deleted" && onlyAdds(old, now);
    sorted.tests.push({ ...file, declared: { base: declaredTests(old), result: declaredTests(now) }, onlyAdds: adds });
    if (posix.basename(path) === "conftest.py" && hooksOf(old) !== hooksOf(now)) {
      sorted.settings.push(file);
      sorted.changedChecks.push(...this.checks.using(["pytest"]));
    }
  }

  /** A source file, which may have tests in it. */
  private async addSource(file: ChangedFile): Promise<void> {
    const [before, after] = await this.texts(file.path);
    const rust =
      file.path.endsWith(".rs") && [before, after].some(mayHaveRustTests)
        ? await this.separate(file, before, after)
        : undefined;
    const [old, now] = [await fixedTestsOf(file.path, before), await fixedTestsOf(file.path, after)];
    const kept = new Set(now);
    const keepsAll = old.every((test) => kept.has(test));
    const fixedChanged = !keepsAll || now.length !== old.length;
    if (!rust || rust.codeChanged || fixedChanged) this.sorted.code.push(file);
    if (fixedChanged || rust?.whole === false) this.sorted.notSeparated.push(file.path);
    if (rust || fixedChanged)
      this.sorted.tests.push({ ...file, ...rust?.test, onlyAdds: keepsAll && rust?.test.onlyAdds !== false });
  }

  /** Moves the test items of a Rust file between the sides. Undefined if they are unchanged. */
  private async separate({ path, status }: ChangedFile, before: string, after: string): Promise<Separated | undefined> {
    const [old, now] = [await readRust(path, before), await readRust(path, after)];
    if (!old || !now) return { test: { onlyAdds: status === "added" }, codeChanged: true, whole: false };
    if (old.testHash === now.testHash) return undefined;
    const declared = { base: declaredTests(old.outline), result: declaredTests(now.outline) };
    const test = { declared, onlyAdds: status === "added" || onlyAdds(old.outline, now.outline) };
    if (status !== "modified") return { test, codeChanged: true, whole: false };
    const [original, fresh] = [splice(now, old), splice(old, now)];
    this.sorted.originalTests[path] = { text: original.text };
    this.sorted.newTests[path] = { text: fresh.text };
    return { test, codeChanged: old.codeHash !== now.codeHash, whole: original.whole && fresh.whole };
  }
}

interface Separated {
  test: Pick<ChangedTestFile, "declared" | "onlyAdds">;
  codeChanged: boolean;
  /** Whether every test item found its place on the other side. */
  whole: boolean;
}

export async function sortChange(options: SortOptions): Promise<SortedChange> {
  const changed = new Set(options.changed.map(({ path }) => path));
  const base = readingOnce(options.base);
  const result = readingOnce({
    paths: options.result.paths,
    read: (path) => (changed.has(path) ? options.result : base).read(path),
  });
  const commands = options.checks.map((check) => (typeof check === "string" ? check : check.run));
  const sorter = new Sorter({ ...options, base, result }, await CheckSettings.of(commands, base, result));
  for (const { path, status } of options.changed) await sorter.add({ path, status });
  const { sorted } = sorter;
  return {
    ...sorted,
    originalTests: { ...sorted.originalTests },
    newTests: { ...sorted.newTests },
    changedChecks: [...new Set(commands)].filter((command) => sorted.changedChecks.includes(command)),
    newNames: await findNewNames(sorted.code, base, result),
  };
}
