// The two commits whose dependencies are compared, with every path from the top of the repository, which is `.`.

import { posix } from "node:path";
import { parseJson, type Table } from "../checks/manifest.js";
import { readingOnce } from "../checks/read-once.js";
import type { Files } from "../types.js";

const declaring = {
  node: /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lock|patches\/[^/]+\.patch)$/,
  python:
    /(^|\/)(pyproject\.toml|setup\.(cfg|py)|(uv|poetry|pdm)\.lock|([\w.-]*(requirements|constraints)[\w.-]*|requirements\/[\w.-]+)\.(txt|in))$/,
  go: /(^|\/)go\.(mod|sum|work)$/,
  cargo: /(^|\/)Cargo\.(toml|lock)$/,
  maven: /(^|\/)pom\.xml$/,
};

export type Ecosystem = keyof typeof declaring;

/** Whether a file can declare or lock dependencies. */
export const declares = (ecosystem: Ecosystem, path: string): boolean =>
  declaring[ecosystem].test(path) && !/(^|\/)node_modules\//.test(path);

/** The same for any package manager. A change without such a file needs no look at what is installed. */
export const declaresDependencies = (path: string): boolean =>
  (Object.keys(declaring) as Ecosystem[]).some((ecosystem) => declares(ecosystem, path));

/** One way in which what is installed differs from what a commit declares. */
export interface Finding {
  /** A clause for people, such as `package.json asks for ms ^2.1.0, and 2.0.0 is installed`. */
  text: string;
  /** The installed files cannot show whether it holds, as for a git address. An install is taken to have mended it. */
  unsure?: boolean;
}

/** Its paths are relative to `folder`. */
export interface Comparison {
  /** The commit for which the user installed what is there. */
  base: Files;
  result: Files;
  changed: readonly string[];
  /** The folder in which commands run, from the top of the repository. Empty at the top. */
  folder: string;
  /** Runs a shell script there, in a worktree of the result. Gives its standard output, or undefined if it fails. */
  run(script: string, input?: string): Promise<string | undefined>;
}

export type Side = Files & { has(path: string): boolean };

export interface Sides {
  base: Side;
  result: Side;
  changed: readonly string[];
  /** Runs a program that is given as `input`, and parses the last line that it prints. */
  ask(folder: string, interpreter: string, input: string): Promise<Table>;
  /** The first file of the result, below `folder` and with one of the extensions, in which a line matches. */
  search(folder: string, extensions: readonly string[], pattern: string): Promise<string | undefined>;
}

/** A folder and those above it. */
export const upFrom = (folder: string): string[] =>
  folder === "." || folder === "/" ? [folder] : [folder, ...upFrom(posix.dirname(folder))];

export const wayTo = (from: string, to: string): string => posix.relative(`/${from}`, `/${to}`) || ".";

export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

export const escaped = (text: string): string => text.replace(/[.*+?^$(){}|[\]\\]/g, "\\$&");

/** The nearest of `folder` and those above it that has one of the files. */
export const nearestWith = (side: Side, folder: string, ...names: string[]): string | undefined =>
  upFrom(folder).find((at) => names.some((name) => side.has(posix.join(at, name))));

/** The same files, with paths from the top of the repository in place of paths from `folder`. */
export function fromTop(files: Files, folder: string): Side {
  const paths = folder === "." ? files.paths : files.paths.map((path) => posix.join(folder, path));
  return readingOnce({ paths, read: (path) => files.read(wayTo(folder, path)) });
}

export function sidesOf({ base, result, changed, folder: given, run }: Comparison): Sides {
  const folder = given || ".";
  const [after, differs] = [fromTop(result, folder), new Set(changed)];
  const read: Files["read"] = (path) => (differs.has(path) ? base.read(path) : after.read(posix.join(folder, path)));
  const runIn = (at: string, script: string, input: string): Promise<string | undefined> =>
    run(`cd ./${shellWord(wayTo(folder, at))} || exit; ${script}`, input);
  return {
    base: fromTop({ paths: base.paths, read }, folder),
    result: after,
    changed: changed.map((path) => posix.join(folder, path)),
    ask: async (at, interpreter, input) =>
      parseJson((await runIn(at, `${interpreter} -`, input))?.trim().split("\n").at(-1) ?? null) ?? {},
    async search(at, extensions, pattern) {
      const globs = extensions.map((extension) => `'*.${extension}'`).join(" ");
      return (await runIn(at, `git grep -lIE --full-name -f - -- ${globs}`, pattern))?.split("\n")[0];
    },
  };
}
