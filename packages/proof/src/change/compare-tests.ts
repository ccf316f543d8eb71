// Matches the tests that runners reported with the tests that changed files declare.

import type { ChangedTestFile, ChangeFacts, DeclaredTest, TestId } from "../types.js";

/** Stands in a declared title for a part that is computed when the test runs. */
export const anyText = "\u{fffc}";

export interface Declaration extends DeclaredTest {
  /** A runner may rightly leave it out or name it otherwise, as with a test of an abstract class or in a loop. */
  optional?: boolean;
}

export interface TestComparison {
  /** From the name of a test that is gone, to that of a new test with the same body. */
  renamed: Record<string, string>;
  /** The tests that existed before, and whose own declaration changed or may have. */
  edited: string[];
  /** The newly declared tests of which the runners reported nothing, as `file > titles`. */
  notRun: string[];
}

interface Match {
  file: ChangedTestFile;
  declaration: Declaration;
  /** What tells this test from the others of its declaration, such as a parameter or a subtest. */
  variant: string;
}

const isComputed = ({ titles }: Declaration): boolean => titles.some((title) => title.includes(anyText));

/** The computed parts of a title, or undefined if it does not fit the declared one. */
function fit(declared: string, title: string): string | undefined {
  if (!declared.includes(anyText)) return declared.trim() === title.trim() ? "" : undefined;
  const parts = declared.split(anyText);
  const [first = "", last = ""] = [parts[0], parts.at(-1)];
  if (!title.startsWith(first) || !title.endsWith(last)) return undefined;
  let at = first.length;
  for (const part of parts.slice(1, -1)) {
    at = title.indexOf(part, at);
    if (at === -1) return undefined;
    at += part.length;
  }
  return title.slice(first.length, title.length - last.length);
}

/** In languages whose titles are identifiers, a runner may join them, and add a package or parameters. */
function titlesOf({ titles }: TestId, path: string): string[] {
  if (/\.[cm]?[jt]sx?$/.test(path)) return titles;
  return titles.flatMap((title) => {
    const at = title.search(/[[( ]/);
    const names = (at === -1 ? title : title.slice(0, at)).split(/::|[.$/]/).filter(Boolean);
    return at === -1 ? names : [...names, title.slice(at)];
  });
}

/** The declarations of one side of a file. */
class Declarations {
  private readonly byTitle = new Map<string, Declaration[]>();
  private readonly computed: Declaration[] = [];

  constructor(
    readonly file: ChangedTestFile,
    side: "base" | "result",
  ) {
    for (const declaration of file.declared?.[side] ?? []) {
      const own = declaration.titles.at(-1)?.trim() ?? "";
      if (own.includes(anyText)) this.computed.push(declaration);
      else if (!this.byTitle.get(own)?.push(declaration)) this.byTitle.set(own, [declaration]);
    }
  }

  /** The declarations that fit the test best. There are several if they have the same titles. */
  find(test: TestId): Match[] {
    const titles = titlesOf(test, this.file.path);
    let best: Match[] = [];
    let bestScore = -Infinity;
    for (const [at, title] of titles.entries()) {
      for (const declaration of [...(this.byTitle.get(title.trim()) ?? []), ...this.computed]) {
        // A runner may name more or fewer of the outer suites than the source does.
        const count = Math.min(at + 1, declaration.titles.length);
        const fits = declaration.titles
          .slice(-count)
          .map((part, index) => fit(part, titles[at + 1 - count + index] ?? ""));
        if (fits.includes(undefined)) continue;
        const spelled = declaration.titles.slice(-count).join("").replaceAll(anyText, "").length;
        const score = spelled - (declaration.titles.length === at + 1 ? 0 : 0.5);
        if (score > bestScore) [best, bestScore] = [[], score];
        const variant = JSON.stringify([fits.join(""), titles.slice(at + 1)]);
        if (score === bestScore) best.push({ file: this.file, declaration, variant });
      }
    }
    return best;
  }
}

const languageOf: Partial<Record<TestId["runner"], RegExp>> = {
  go: /\.go$/,
  cargo: /\.rs$/,
  maven: /\.java$/,
  pytest: /\.py$/,
  unittest: /\.py$/,
  ctest: /\.(c|cc|cpp)$/,
};

/** Finds where one side of a change declares a test. */
function finder(change: ChangeFacts, side: "base" | "result"): (test: TestId) => Match[] {
  const files = new Map(change.tests.map((file) => [file.path, new Declarations(file, side)]));
  const readable = [...files.values()].filter(({ file }) => file.declared);
  return (test) => {
    if (test.file !== undefined) return files.get(test.file)?.find(test) ?? [];
    const candidates = readable.filter(({ file }) => languageOf[test.runner]?.test(file.path) ?? true);
    return candidates
      .flatMap((declarations) => declarations.find(test))
      .filter((match) => !isComputed(match.declaration));
  };
}

type Found = { test: TestId; matches: Match[] };

function findRenamed(gone: Found[], fresh: Found[]): Map<string, string> {
  const renamed = new Map<string, string>();
  const taken = new Set<string>();
  // Among tests with equal bodies, those that kept their own title are paired first.
  for (const byTitle of [true, false]) {
    const keysOf = ({ matches }: Found): string[] =>
      matches.map(
        ({ declaration, variant }) => `${declaration.body}${variant}${byTitle ? declaration.titles.at(-1) : ""}`,
      );
    const waiting = new Map<string, string[]>();
    for (const found of fresh.toReversed())
      for (const key of keysOf(found))
        if (!waiting.get(key)?.push(found.test.name)) waiting.set(key, [found.test.name]);
    for (const found of gone) {
      for (const names of keysOf(found).map((key) => waiting.get(key) ?? [])) {
        while (names.length > 0 && !renamed.has(found.test.name)) {
          const name = names.pop() ?? "";
          if (taken.size < taken.add(name).size) renamed.set(found.test.name, name);
        }
      }
    }
  }
  return renamed;
}

function isEdited(old: Match[], now: Match[], file: ChangedTestFile | undefined): boolean {
  const bodies = new Set(now.map(({ declaration }) => declaration.body));
  if (old.length > 0 && now.length > 0 && old.some(({ declaration }) => !bodies.has(declaration.body))) return true;
  const isKnown = old.length > 0 && now.length > 0 && !now.some(({ declaration }) => isComputed(declaration));
  return !isKnown && file?.onlyAdds === false;
}

function findNotRun(change: ChangeFacts, after: Found[], fresh: Found[]): string[] {
  // A runner may name another file than the source, such as the compiled one or that of a subclass.
  const elsewhere = new Set(fresh.flatMap(({ test, matches }) => (matches.length === 0 ? test.titles : [])));
  const seen = new Set(after.flatMap(({ matches }) => matches.map(({ declaration }) => declaration)));
  const runners = (tests: Found[]): TestId["runner"][] => [...new Set(tests.map(({ test }) => test.runner))];
  const withFiles = runners(after.filter(({ test }) => test.file !== undefined));
  const withoutFiles = runners(after).filter((runner) => !withFiles.includes(runner));
  const old = change.tests.flatMap((file) => file.declared?.base ?? []);
  const moved = new Set(old.map(({ titles, body }) => `${titles.at(-1)}${body}`));
  return change.tests.flatMap(({ path, declared }) => {
    const mayRun = (runner: TestId["runner"]): boolean => languageOf[runner]?.test(path) ?? true;
    if (!declared || withFiles.length === 0 || withoutFiles.some(mayRun)) return [];
    const had = new Set(declared.base.map(({ titles }) => JSON.stringify(titles)));
    const isNew = ({ titles, body }: Declaration): boolean =>
      !had.has(JSON.stringify(titles)) && !moved.has(`${titles.at(-1)}${body}`);
    return declared.result
      .filter(
        (test: Declaration) =>
          isNew(test) &&
          !seen.has(test) &&
          !elsewhere.has(test.titles.at(-1) ?? "") &&
          !test.optional &&
          !isComputed(test),
      )
      .map(({ titles }) => [path, ...titles].join(" > "));
  });
}

/** Says what a change did to single tests. `before` are the baseline's tests, and `after` are the result's. */
export function compareTests(change: ChangeFacts, before: readonly TestId[], after: readonly TestId[]): TestComparison {
  const [onBase, onResult] = [finder(change, "base"), finder(change, "result")];
  const old = new Map(before.map((test) => [test.name, { test, matches: onBase(test) }]));
  const now = new Map(after.map((test) => [test.name, { test, matches: onResult(test) }]));
  const files = new Map(change.tests.map((file) => [file.path, file]));
  const gone = [...old.values()].filter(({ test }) => !now.has(test.name));
  const fresh = [...now.values()].filter(({ test }) => !old.has(test.name));
  const edited = [...now.values()].filter(({ test, matches }) => {
    const was = old.get(test.name);
    return was && isEdited(was.matches, matches, files.get(test.file ?? ""));
  });
  return {
    renamed: Object.fromEntries(findRenamed(gone, fresh)),
    edited: edited.map(({ test }) => test.name),
    notRun: findNotRun(change, [...now.values()], fresh),
  };
}
