import { type Listing, tracks } from "../git/listing.js";
import { ancestorsOf, type BytePath, isUnderAny, isWithin, nameOf, parentOf } from "../paths.js";
import type { LeftOutFile } from "../types.js";

/** Installed packages, whether or not git ignores them. So is any folder with a `pyvenv.cfg`. */
const ALWAYS = new Set(["node_modules", "bower_components", "jspm_packages", "__pypackages__"]);
/** Installed packages where git ignores them, and otherwise the project's own files. */
const WHEN_IGNORED = /^(\.?venv|vendor|deps|Pods|\.yarn|\.pnp\.(c?js|loader\.mjs|data\.json)|.*\.egg-info)$/;
const INSTALLED_BESIDE_TRACKED = /(^|\/)(\.yarn\/[^/]+|vendor\/(bundle|cache|ruby))$/;

export interface Project {
  tracked: Listing;
  isVirtualEnv(folder: BytePath): boolean;
  namesIn(folder: BytePath): BytePath[];
  /** Why a snapshot must not hold this untracked file, if it must not. */
  reasonToLeaveOut(path: BytePath): LeftOutFile["reason"] | undefined;
}

/** Whether `path` is a folder such as `node_modules`, or lies in one. */
export const isInPackageFolder = (path: BytePath): boolean => path.split("/").some((name) => ALWAYS.has(name));

/** Where a commit holds some files of a dependency folder, each part that it does not hold counts as one. */
export function isDependencyFolder(path: BytePath, { tracked, isVirtualEnv }: Project): boolean {
  return !tracks(tracked, path) && (isInPackageFolder(path) || isVirtualEnv(path));
}

export function isIgnoredDependency(path: BytePath, project: Project): boolean {
  if (isInPackageFolder(path) || INSTALLED_BESIDE_TRACKED.test(path)) return true;
  const parent = parentOf(path);
  // A rule such as `vendor/*` ignores the contents and not the folder.
  const folders = tracks(project.tracked, parent) ? [path] : [path, parent];
  return folders.some((folder) => WHEN_IGNORED.test(nameOf(folder)) || project.isVirtualEnv(folder));
}

export interface Untracked {
  /** A nested repository ends in `/`. */
  visible: readonly BytePath[];
  /** A folder stands for all that it holds. */
  ignored: readonly BytePath[];
}

export interface Sorted {
  /** New files of the project. */
  files: BytePath[];
  /** Dependency folders and included paths. They are copied into worktrees and never committed. */
  carried: BytePath[];
  /** Nested repositories, which are treated likewise. */
  repositories: BytePath[];
}

/** Decides what becomes of each path that git does not track. No result lies inside another. */
export function sortUntracked(untracked: Untracked, project: Project & { include: readonly BytePath[] }): Sorted {
  const { tracked, include } = project;
  const isIncluded = (path: BytePath): boolean => include.some((folder) => isWithin(folder, path));
  const carried = new Set(include.filter((path) => !tracks(tracked, path)));
  for (const path of untracked.ignored) {
    if (!isIgnoredDependency(path, project) && !isIncluded(path)) continue;
    for (const part of untrackedParts(path, project)) carried.add(part);
  }
  for (const path of untracked.visible) {
    if (!isIncluded(path) || isUnderAny(carried, path) || tracks(tracked, path)) continue;
    if (project.reasonToLeaveOut(path)) carried.add(path);
  }
  for (const entry of [...untracked.visible, ...untracked.ignored]) {
    const path = entry.replace(/\/$/, "");
    const folder = [...ancestorsOf(path), path].find((at) => carried.has(at) || isDependencyFolder(at, project));
    if (folder !== undefined) carried.add(folder);
  }
  const rest = untracked.visible.filter((entry) => !isUnderAny(carried, entry));
  const repositories = rest.filter((entry) => entry.endsWith("/")).map((entry) => entry.slice(0, -1));
  const outer = new Set([...carried, ...repositories, ...tracked.submodules]);
  return {
    files: rest.filter((entry) => !entry.endsWith("/")),
    carried: [...carried].filter((path) => !ancestorsOf(path).some((folder) => outer.has(folder))),
    repositories,
  };
}

/** `path` itself, or for a folder in which a task has added files, the rest of what it holds. */
function untrackedParts(path: BytePath, project: Project): BytePath[] {
  if (project.tracked.files.has(path)) return [];
  if (!project.tracked.folders.has(path)) return [path];
  return project.namesIn(path).flatMap((name) => untrackedParts(`${path}/${name}`, project));
}
