// Tells what a package manager put in a node_modules folder from what a task wrote there.

import { readFileSync } from "node:fs";
import { lstatIfPresent } from "../files.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, parentOf } from "../paths.js";

/** What npm, pnpm and Yarn write into a `node_modules` folder that they fill. */
const INSTALL_RECORDS = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];
const LOCK_FILES = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"];
const LARGEST_RECORD_BYTES = 64e6;
/** A package as npm's records name it, by its folder, and as the others do, before its version. */
const PACKAGE_NAME = /node_modules\/((?:@[\w.-]+\/)?[\w.-]+)"|(?<![\w.@-])((?:@[\w.-]+\/)?[\w.-]+)@/g;

export function isInstallRecord(path: BytePath): boolean {
  return nameOf(path) === "pyvenv.cfg" || INSTALL_RECORDS.includes(nameOf(path));
}

/** Tools keep their caches, launchers and records in `node_modules` under names that no package can have. */
export const isToolPath = (path: BytePath): boolean => /(^|\/)node_modules\/\./.test(path);

/**
 * Gives a test of whether a path in the worktree at `root` is a package that was installed, or lies in one. `isFresh`
 * tells whether a file was written by the task.
 */
export function installsIn(root: string, isFresh: (path: BytePath) => boolean): (path: BytePath) => boolean {
  const isFile = (path: BytePath): boolean => lstatIfPresent(onDisk(root, path))?.isFile() ?? false;
  const namesIn = remembered((file) => {
    const stats = lstatIfPresent(onDisk(root, file));
    const text = stats?.isFile() && stats.size < LARGEST_RECORD_BYTES ? readFileSync(onDisk(root, file), "latin1") : "";
    return new Set(Array.from(text.matchAll(PACKAGE_NAME), (match) => match[1] ?? match[2]));
  });
  const isInstalled = remembered((path) => {
    const [, project = "", name] = /^(?:(.*)\/)?node_modules\/(@[^/]+\/[^/]+|[^@/][^/]*)$/s.exec(path) ?? [];
    if (name === undefined) return false;
    if (lstatIfPresent(onDisk(root, path))?.isSymbolicLink()) return true;
    if (!isFresh(`${path}/package.json`)) return false;
    const records = INSTALL_RECORDS.map((record) => childOf(project, `node_modules/${record}`)).filter(isFile);
    // The packages of a workspace are recorded at the top of its monorepo.
    const folders = isFile(childOf(project, "package.json")) ? ["", ...ancestorsOf(childOf(project, "."))] : [];
    const locks = folders.flatMap((folder) => LOCK_FILES.map((lock) => childOf(folder, lock)));
    const lists = [...records, ...locks].map(namesIn).filter((names) => names.size > 0);
    return lists.length > 0 ? lists.some((names) => names.has(name)) : records.length > 0;
  });
  return (path) => parentOf(path).includes("node_modules") && [...ancestorsOf(path), path].some(isInstalled);
}

function remembered<Value>(compute: (path: BytePath) => Value): (path: BytePath) => Value {
  const known = new Map<BytePath, Value>();
  return (path) => {
    if (!known.has(path)) known.set(path, compute(path));
    return known.get(path) as Value;
  };
}
