// The versions that a lock file pins. The project's own packages are left out, so a new version of its own is no change.

import { posix } from "node:path";
import { normalized, parseJson, tableAt } from "../checks/manifest.js";
import type { Finding, Sides } from "./sides.js";

/** By package. What comes from git or from an address is pinned as its version, a space and its source. */
type Pins = Map<string, Set<string>>;
type Pin = [name: string, version: string];

export const pythonName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, "-");

const isLocal = (source: string): boolean => /^(workspace|link|portal|file|root):/.test(source);

/** Splits `name@rest`, where the name may have a scope. */
export function splitAtVersion(text: string): [name: string, rest: string] {
  const at = text.indexOf("@", 1);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

function* npmPins(text: string): Iterable<Pin> {
  const lock = parseJson(text);
  for (const [path, entry] of Object.entries(tableAt(lock, lock?.packages ? "packages" : "dependencies"))) {
    const { name, version, resolved, link } = tableAt(entry);
    // The first format names its entries without a folder.
    if (lock?.packages && (link || !path.includes("node_modules/"))) continue;
    if (typeof version !== "string" || isLocal(version)) continue;
    const source = /^(git|file)/.test(String(resolved)) ? ` ${resolved}` : "";
    if (version.startsWith("npm:")) yield splitAtVersion(version.slice(4));
    else yield [String(name ?? path.split("node_modules/").at(-1)), version + source];
  }
}

/** Only the keys of `packages` matter, and a YAML parser takes seconds for a large lock file. */
function* pnpmPins(text: string): Iterable<Pin> {
  for (const section of text.split(/^(?=\w)/m).filter((one) => one.startsWith("packages:"))) {
    for (const [, key = ""] of section.matchAll(/^ {2}['"]?\/?([^\s'"(]+).*:(?: \{\})?$/gm)) {
      const [, name, version] = /^((?:@[^/]+\/)?[^/@]+)[/@](.+)$/.exec(key) ?? [];
      if (name && version && !isLocal(version))
        yield [name, /^\d/.test(version) ? version.replace(/_.*/, "") : ` ${version}`];
    }
  }
}

function* yarnPins(text: string): Iterable<Pin> {
  for (const entry of text.split(/^(?=[^\s#])/m)) {
    const [alias, wanted] = splitAtVersion(/^"?([^",\n]+?)"?(?:,|:$)/m.exec(entry)?.[1] ?? "");
    const version = /^ {2}version:? "?([^"\n]+)/m.exec(entry)?.[1];
    if (!version || !wanted || isLocal(wanted)) continue;
    const name = /^npm:(@?[^@]+)@/.exec(wanted)?.[1] ?? alias;
    const source = /^(git|https?:)|^[\w-]+\//.test(wanted) && /^ {2}resol\w+:? (.*)/m.exec(entry)?.[1];
    yield [name, source ? `${version} ${source}` : version];
  }
}

function* bunPins(text: string): Iterable<Pin> {
  for (const [, id = ""] of text.matchAll(/^ {4}"[^"]+": \["(@?[^"@]+@[^"]+)"/gm)) {
    const [name, version] = splitAtVersion(id);
    if (!isLocal(version)) yield [name, /^\d/.test(version) ? version : ` ${version}`];
  }
}

/** For uv, Poetry and PDM, whose lock files are often too large to parse whole. */
function* pythonPins(text: string): Iterable<Pin> {
  for (const entry of text.split(/^\[\[package\]\]$/m).slice(1)) {
    const [name, version] = ["name", "version"].map((key) => new RegExp(`^${key} = "(.*)"`, "m").exec(entry)?.[1]);
    if (!name || !version || /^(source = \{ (editable|virtual|directory) |type = "directory")/m.test(entry)) continue;
    const source = /^(?:source = \{ (?:git|url|path)|resolved_reference|revision) = "(.*?)"/m.exec(entry)?.[1];
    yield [pythonName(name), source ? `${version} ${source}` : version];
  }
}

const readers: Record<string, (text: string) => Iterable<Pin>> = {
  "package-lock.json": npmPins,
  "npm-shrinkwrap.json": npmPins,
  "pnpm-lock.yaml": pnpmPins,
  "yarn.lock": yarnPins,
  "bun.lock": bunPins,
  "uv.lock": pythonPins,
  "poetry.lock": pythonPins,
  "pdm.lock": pythonPins,
};

export const isLock = (path: string): boolean => Object.hasOwn(readers, posix.basename(path));

function pinsOf(path: string, text: string | null): Pins {
  const pins: Pins = new Map();
  for (const [name, version] of readers[posix.basename(path)]?.(normalized(text ?? "")) ?? [])
    pins.set(name, (pins.get(name) ?? new Set()).add(version));
  return pins;
}

/** A package whose pins differ between the two sides, and that the result still pins. */
export interface MovedPin {
  file: string;
  name: string;
  /** All that the result pins. */
  versions: string[];
  hasNewSource: boolean;
}

export async function movedPins(file: string, { base, result }: Sides): Promise<MovedPin[]> {
  const [before, after] = [pinsOf(file, await base.read(file)), pinsOf(file, await result.read(file))];
  return [...after].flatMap(([name, pins]) => {
    const old = before.get(name) ?? new Set();
    const added = [...pins].filter((pin) => !old.has(pin));
    if (added.length === 0 && old.size === pins.size) return [];
    const versions = [...pins].map((pin) => pin.split(" ")[0] ?? "");
    return { file, name, versions, hasNewSource: added.some((pin) => pin.includes(" ")) };
  });
}

/**
 * A lock file also pins what other platforms and optional parts need, so a package that is absent is no mismatch. One
 * that is needed shows in the manifest, or in the pin of the package that needs it.
 */
export function pinMismatch({ file, name, versions, hasNewSource }: MovedPin, installed: readonly string[]): Finding[] {
  if (installed.length === 0) return [];
  if (hasNewSource) return [{ text: `${file} takes ${name} from another source`, unsure: true }];
  // What follows a plus sign names a build of that version, as in 2.1.0+cpu.
  const bare = (version: string): string => version.replace(/^v|\+.*/g, "");
  const stale = installed.find((version) => !versions.includes("") && !versions.map(bare).includes(bare(version)));
  return stale ? [{ text: `${file} pins ${name} ${versions.join(" and ")}, and ${stale} is installed` }] : [];
}
