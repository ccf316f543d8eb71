// What lies around a worktree that is used at its own path: links that stand in for the checkout's neighbours, and for
// the programs and packages elsewhere that lead into the checkout.

import { type Dirent, mkdirSync, readdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { removeTree } from "../files.js";
import type { Listing } from "../git/listing.js";
import { foldersUpFrom, isWithin, toText } from "../paths.js";
import { findProgram } from "../process/find-program.js";
import { realPaths } from "../sandbox/host-files.js";
import type { Environment } from "../sandbox/secrets.js";
import type { Slot, SlotRecord } from "../worktree/slot.js";
import { pythonHook } from "./python.js";

/** Of a folder with more entries, such as `/tmp`, and of the more distant ones, only what tools look for is linked. */
const MOST_NEIGHBOURS = 1000;
const LOOKED_FOR = /^(\.(?!tmp).*|node_modules|rust-toolchain|go\.work|.*\.(toml|json|ya?ml|ini|cfg|props))$/;
/** Git would take the first for the worktree's repository, and a tool that follows links would never leave the others. */
const NEVER_LINKED = /\/\.git$|^\/(dev|proc|run|sys)$/;

/** What such a folder holds was built from the checkout's code, so it is better missed than used. */
const BUILT = /(^|\/)[._]?(dist|build|out|lib|bin|target)([-_.][^/]*)?$/;

/** By name, the target of a link or the contents of a folder. */
type Links = Map<string, string | Links>;

export function standInsOf({ standIns }: Slot): Record<"programs" | "packages" | "python", string> {
  return { programs: join(standIns, "programs"), packages: join(standIns, "node"), python: join(standIns, "python") };
}

/** The paths in the checkout that a worktree has no counterpart of, such as a toolchain that is too large to copy. */
export const pathsThatStay = ({ checkout, stateDir, withheld = [] }: SlotRecord): string[] => [
  ...(isWithin(checkout, stateDir) ? [stateDir] : []),
  ...withheld.filter((path) => !BUILT.test(path)).map((path) => join(checkout, toText(path))),
];

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The links in a folder of programs or packages that lead into the checkout, by name, with their real paths. */
export function linksInto(checkout: string, folder: string): [string, string][] {
  if (realPaths([folder]).every((real) => isWithin(checkout, real))) return [];
  return entriesOf(folder).flatMap((entry): [string, string][] => {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name))
      return linksInto(checkout, path).map(([name, real]) => [`${entry.name}/${name}`, real]);
    const [real] = entry.isSymbolicLink() ? realPaths([path]) : [];
    return real !== undefined && isWithin(checkout, real) ? [[entry.name, real]] : [];
  });
}

/** Makes `folder` hold exactly `links`, and the entry `keep` as it is. */
async function writeLinks(folder: string, links: Links, keep?: string): Promise<void> {
  const present = new Set<string>();
  for (const entry of entriesOf(folder)) {
    const path = join(folder, entry.name);
    if (entry.name === keep || (entry.isSymbolicLink() && readlinkSync(path) === links.get(entry.name)))
      present.add(entry.name);
    else await removeTree(path);
  }
  if (links.size > 0) mkdirSync(folder, { recursive: true });
  for (const [name, target] of links) {
    if (present.has(name)) continue;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    if (typeof target === "string") symlinkSync(target, join(folder, name));
    else await writeLinks(join(folder, name), target);
  }
}

interface Move {
  checkout: string;
  /** The counterpart in the worktree of a path in the checkout. */
  move(path: string): string;
}

function linksFor(folder: string, entries: readonly Dirent[], { checkout, move }: Move): Links {
  const targetOf = (entry: Dirent): string | Links => {
    const path = join(folder, entry.name);
    const holdsPackages = /\/node_modules(\/(@[^/]+|\.bin))?$/.test(path) && linksInto(checkout, path).length > 0;
    if (holdsPackages) return linksFor(path, entriesOf(path), { checkout, move });
    const [real] = entry.isSymbolicLink() ? realPaths([path]) : [];
    return real !== undefined && isWithin(checkout, real) ? move(real) : path;
  };
  const isLinked = ({ name }: Dirent): boolean => !NEVER_LINKED.test(join(folder, name));
  return new Map(entries.filter(isLinked).map((entry) => [entry.name, targetOf(entry)]));
}

/** Fills the folders above the worktree like those above the checkout. The outermost also stands for all above it. */
async function linkNeighbours(slot: Slot, how: Move): Promise<void> {
  const own = foldersUpFrom(slot.root).filter((folder) => isWithin(dirname(slot.standIns), dirname(folder)));
  const real = foldersUpFrom(how.checkout);
  const linksAt = (level: number): Links => {
    const [folder, below] = [real[level], real[level - 1] ?? ""];
    if (folder === undefined) return new Map();
    const entries = entriesOf(folder);
    const isWhole = level < own.length && entries.length <= MOST_NEIGHBOURS;
    const links = linksFor(folder, isWhole ? entries : entries.filter(({ name }) => LOOKED_FOR.test(name)), how);
    if (level < own.length) links.set(basename(below), own[level - 1] ?? "");
    return level < own.length - 1 ? links : new Map([...linksAt(level + 1), ...links]);
  };
  for (const [level, folder] of own.entries())
    if (level > 0) await writeLinks(folder, linksAt(level), basename(own[level - 1] ?? ""));
}

/** Prepares all that lies around the worktree. */
export async function writeStandIns(
  slot: Slot,
  { record, tracked, env }: { record: SlotRecord; tracked: Listing; env: Environment },
): Promise<void> {
  const [checkout, staying] = [record.checkout, pathsThatStay(record)];
  const move = (path: string): string =>
    staying.some((folder) => isWithin(folder, path)) ? path : slot.root + path.slice(checkout.length);
  const linkedIn = (variable: string): [string, string][] =>
    (env[variable]?.split(":") ?? []).filter(isAbsolute).flatMap((folder) => linksInto(checkout, folder));
  const moved = (links: [string, string][]): Links => new Map(links.reverse().map(([name, to]) => [name, move(to)]));
  const isFoundFirst = ([name, real]: [string, string]): boolean =>
    realPaths([findProgram(name, { path: env.PATH }) ?? ""])[0] === real;

  await linkNeighbours(slot, { checkout, move });
  await removeTree(slot.standIns);
  const { programs, packages, python } = standInsOf(slot);
  await writeLinks(programs, moved(linkedIn("PATH").filter(isFoundFirst)));
  await writeLinks(packages, moved(linkedIn("NODE_PATH")));
  if (![...tracked.files.keys()].some((path) => /\.(py|pyx)$|pyproject\.toml$/.test(path))) return;
  mkdirSync(python, { recursive: true });
  writeFileSync(join(python, "sitecustomize.py"), pythonHook({ checkout, slot, staying }));
}
