import type { ChangedFile, Runner } from "../types.js";

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);
/** Cargo builds such a file as a program of its own. An old one may also be a module of another program. */
const isNewTestProgram = ({ path, status }: ChangedFile): boolean =>
  status === "added" && /(^|\/)tests\/[^/]+\.rs$/.test(path) && !/(^|\/)src\/|tests\/.+\//.test(path);

/**
 * Tells which test files share a process with a changed one, which can patch the code for them. Undefined if any file
 * may.
 */
export function sharingProcess(runner: Runner, changed: ChangedFile): ((file: string) => boolean) | undefined {
  if (runner === "go") return (file) => folderOf(file) === folderOf(changed.path);
  const isApart = runner === "cargo" ? isNewTestProgram(changed) : ["node", "vitest", "jest"].includes(runner);
  return isApart ? (file) => file === changed.path : undefined;
}
