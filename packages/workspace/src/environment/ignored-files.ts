// Looks into the checkout's ignored folders. Paths are absolute unless a `top` comes with them.

import { type Dirent, existsSync, readdirSync } from "node:fs";
import { isInPackageFolder } from "../checkout/dependencies.js";
import { lstatIfPresent } from "../files.js";
import { type BytePath, nameOf, parentOf, raw } from "../paths.js";

const LARGEST_COPY = { bytes: 100e6, entries: 10_000 };

/** CMake, Meson, Ninja and Autoconf keep their settings in the build folder, so no build can start without it. */
const CONFIGURED_MARKS = ["CMakeCache.txt", "build.ninja", "config.status"];
/** Cargo, Maven, Gradle and Mix know which of their outputs are out of date. */
const MANAGED_MARKS = [".rustc_info.json", "maven-status", "classes", "debug/.fingerprint", "test/lib"];

const holdsAny = (folder: BytePath, names: readonly string[]): boolean =>
  names.some((name) => existsSync(raw(`${folder}/${name}`)));

export const isConfiguredFolder = (folder: BytePath): boolean => holdsAny(folder, CONFIGURED_MARKS);
export const isBuildFolder = (folder: BytePath): boolean =>
  isConfiguredFolder(folder) || holdsAny(folder, MANAGED_MARKS);

function entriesOf(folder: BytePath): Dirent[] {
  try {
    return readdirSync(raw(folder), { withFileTypes: true, encoding: "latin1" });
  } catch {
    return [];
  }
}

/** Whether a file or folder is too large to copy for each run. It stops counting at the limit. */
export function isLarge(path: BytePath, skip: readonly BytePath[]): boolean {
  const paths = [path];
  let bytes = 0;
  for (const next of paths) {
    const stats = skip.includes(next) ? undefined : lstatIfPresent(raw(next));
    bytes += stats?.size ?? 0;
    if (stats?.isDirectory()) for (const { name } of entriesOf(next)) paths.push(`${next}/${name}`);
    if (bytes > LARGEST_COPY.bytes || paths.length > LARGEST_COPY.entries) return true;
  }
  return false;
}

/** A tool keeps these to itself, and checks them against their sources whenever it uses them. */
function isToolsOwn(folder: BytePath): boolean {
  const name = nameOf(folder);
  if (/^(CMakeFiles|_deps|\.fingerprint)$/.test(name) || isInPackageFolder(name)) return true;
  return /^(deps|build|incremental)$/.test(name) && holdsAny(parentOf(folder), [".fingerprint"]);
}

/** The files and links at or below `path`, relative to `top`, but for installed packages and tools' own folders. */
export function filesIn(top: BytePath, path: BytePath): BytePath[] {
  if (!lstatIfPresent(raw(`${top}/${path}`))?.isDirectory()) return [path];
  const [folders, files] = [[path], [] as BytePath[]];
  for (const folder of folders) {
    for (const entry of entriesOf(`${top}/${folder}`)) {
      const inner = `${folder}/${entry.name}`;
      if (!entry.isDirectory()) files.push(inner);
      else if (entry.name !== ".git" && !isToolsOwn(`${top}/${inner}`)) folders.push(inner);
    }
  }
  return files;
}
