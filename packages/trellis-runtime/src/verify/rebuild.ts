// A worktree lacks the ignored build outputs that its commit has made stale. When a check needs them and does not build,
// the project's own build makes them again.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import type { CheckResult } from "@espalier/proof";
import type { Lease } from "@espalier/workspace";

const MISSING_FILE =
  /cannot find|could not find|can't find|unable to find|failed to resolve|could not resolve|no such file|ENOENT|not found|no module named/i;
const NODE_RUNNERS = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun" };

const quoteForShell = (text: string): string => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** Paths are relative to the run's folder. */
export interface BuildFiles {
  exists(path: string): boolean;
  hasBuildScript(folder: string): boolean;
}

/** Those of the lease's stale outputs that are not in the worktree. */
export function missingOutputs({ dir, stale }: Lease): string[] {
  return stale.filter((path) => {
    const stats = statSync(join(dir, path), { throwIfNoEntry: false });
    return !stats?.isFile() && !stats?.isDirectory();
  });
}

const skippedIn = (results: readonly CheckResult[]): number =>
  results.flatMap(({ report }) => report?.tests ?? []).filter(({ status }) => status === "skipped").length;

/** Whether a check may have failed, or skipped more tests than in the `baseline`, for want of these files. */
export function mayNeed(missing: readonly string[], results: readonly CheckResult[], baseline = results): boolean {
  if (missing.length === 0) return false;
  if (skippedIn(results) > skippedIn(baseline)) return true;
  const names = missing.map((path) => posix.basename(path));
  return results.some(({ passed, output, report }) => {
    const text = [
      output,
      ...[...(report?.notLoaded ?? []), ...(report?.tests ?? [])].map(({ message }) => message),
    ].join("\n");
    return !passed && (MISSING_FILE.test(text) || names.some((name) => text.includes(name)));
  });
}

/** The folders from a path's own up to the run's folder, or up to the first folder above that. */
function foldersAbove(path: string): string[] {
  const folder = posix.dirname(path);
  return /^(\.|(\.\.\/)*\.\.)$/.test(folder) ? [folder] : [folder, ...foldersAbove(folder)];
}

function buildFor(path: string, { exists, hasBuildScript }: BuildFiles): string | undefined {
  const folders = foldersAbove(path);
  const within = (folder: string, command: string): string =>
    folder === "." ? command : `(cd ${quoteForShell(`./${folder}`)} && ${command})`;
  const configured = folders.findLast((folder) => exists(`${folder}/CMakeCache.txt`));
  if (configured) return `cmake --build ${quoteForShell(configured)}`;
  const crate = folders.find((folder) => exists(`${folder}/Cargo.toml`));
  const profile = /(?:^|\/)target\/(debug|release)\/[^/]+$/.exec(path)?.[1];
  if (crate && profile) return within(crate, profile === "release" ? "cargo build --release" : "cargo build");
  const python =
    /\.(cpython-[^/]*|abi3)\.so$/.test(path) &&
    folders.find((folder) => ["pyproject.toml", "setup.py"].some((name) => exists(`${folder}/${name}`)));
  // uv has the build's own dependencies in its cache, and pip keeps none, so that needs them to be installed.
  if (python && exists(`${python}/uv.lock`)) return within(python, "uv pip install --no-deps --reinstall -e .");
  if (python && exists(`${python}/setup.py`))
    return within(python, `${exists(`${python}/.venv`) ? ".venv/bin/python" : "python3"} setup.py build_ext --inplace`);
  // The outermost script builds a monorepo's packages in the right order.
  const scripted = folders.findLast(hasBuildScript);
  const lock = Object.entries(NODE_RUNNERS).find(([name]) => folders.some((folder) => exists(`${folder}/${name}`)));
  return scripted && within(scripted, `${lock?.[1] ?? "npm"} run build`);
}

/** The commands that make the outputs again, as far as the project's files tell. */
export function buildCommands(missing: readonly string[], files: BuildFiles): string[] {
  return [...new Set(missing.flatMap((path) => buildFor(path, files) ?? []))];
}

/** `dir` is the run's folder in the worktree, and `checkout` the user's own, which also has the ignored files. */
export function buildFilesAt(dir: string, checkout: string): BuildFiles {
  return {
    exists: (path) => [dir, checkout].some((folder) => existsSync(join(folder, path))),
    hasBuildScript(folder) {
      try {
        const file = join(dir, folder, "package.json");
        return statSync(file).isFile() && typeof JSON.parse(readFileSync(file, "utf8")).scripts.build === "string";
      } catch {
        return false;
      }
    },
  };
}

export function staleHint(missing: readonly string[]): string {
  const named = missing.slice(0, 5).join(", ") + (missing.length > 5 ? ` and ${missing.length - 5} more` : "");
  return (
    `The checks ran without ${named}, which git ignores and which may have been built from files that have changed. ` +
    'If the tests need such a file, put its build before them, as in --check "make && make test". ' +
    `If it does not depend on the code, add it to the config: include: ${JSON.stringify(missing.slice(0, 1))}`
  );
}
