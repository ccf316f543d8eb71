import { sortChange } from "../src/index.js";

export const filesOf = (texts) => ({
  paths: Object.keys(texts).filter((path) => texts[path] !== null),
  read: async (path) => texts[path] ?? null,
});

/** Sorts the change that writes `edits` over `before`. An edit of null deletes the file. */
export function sort(before, edits, options = {}) {
  const statusOf = (path) => (edits[path] === null ? "deleted" : path in before ? "modified" : "added");
  const changed = Object.keys(edits).map((path) => ({ path, status: statusOf(path) }));
  return sortChange({
    base: filesOf(before),
    result: filesOf({ ...before, ...edits }),
    changed,
    checks: [],
    ...options,
  });
}

/** The names of the lists that hold the path, such as `code tests`. */
export const listsOf = (sorted, path) =>
  ["code", "tests", "settings"].filter((list) => sorted[list].some((file) => file.path === path)).join(" ");
