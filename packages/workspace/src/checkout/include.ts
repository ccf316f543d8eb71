// Finds the files and folders that the entries of `include` stand for.

import { lstatSync } from "node:fs";
import { posix, resolve } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { WorkspaceError } from "../errors.js";
import { isWithin } from "../paths.js";

function isPresent(path: string): boolean {
  try {
    return Boolean(lstatSync(path));
  } catch {
    return false;
  }
}

/** An entry that is the name of a file, such as `app/[id]/.env`, is no glob. */
const isGlob = (cwd: string, entry: string): boolean =>
  isDynamicPattern(entry) && !entry.startsWith("!") && !posix.isAbsolute(entry) && !isPresent(resolve(cwd, entry));

/** Installed packages come along anyway, and searching them takes long. */
function matchesOf(cwd: string, glob: string): string[] {
  const [, up = "", pattern = ""] = /^((?:\.\.\/)*)(.*)$/s.exec(posix.normalize(glob)) ?? [];
  const top = resolve(cwd, up);
  const ignore = [".git", "node_modules"].flatMap((name) => (pattern.includes(name) ? [] : `**/${name}/**`));
  const options = { dot: true, onlyFiles: false, expandDirectories: false, followSymbolicLinks: false };
  return globSync(pattern, { ...options, cwd: top, ignore })
    .map((path) => resolve(top, path))
    .filter((path) => !isWithin(path, resolve(cwd)))
    .map((path) => posix.relative(cwd, path))
    .sort();
}

/** The entries, with each glob replaced by the paths that it matches now. All are relative to `cwd`. */
export function includedPaths(cwd: string, include: readonly string[] = []): string[] {
  return [...new Set(include.flatMap((entry) => (isGlob(cwd, entry) ? matchesOf(cwd, entry) : entry)))];
}

/** Throws `invalid_argument` if an entry matches nothing. */
export function requireIncluded(cwd: string, include: readonly string[] = []): void {
  const unmatched = include.filter(
    (entry) => !includedPaths(cwd, [entry]).some((path) => isPresent(resolve(cwd, path))),
  );
  if (unmatched.length === 0) return;
  throw new WorkspaceError(
    "invalid_argument",
    `Nothing in ${cwd} matches ${unmatched.map((entry) => JSON.stringify(entry)).join(" or ")} of "include". ` +
      "Correct the entry, create the file, or remove the entry.",
  );
}
