// Whether the installed Node packages are those that a commit declares.

import { createRequire } from "node:module";
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isLock, movedPins, pinMismatch, splitAtVersion } from "./locks.js";
import { type NodeDependency, readNodeDeclared } from "./node-declared.js";
import { declares, escaped, type Finding, type Sides, shellWord } from "./sides.js";

interface Package {
  name?: string;
  version?: string;
  /** It is a link to source, and not an installed copy. */
  isLinked?: boolean;
}

interface Installed {
  /** Whether anything was ever installed for the project. */
  present?: boolean;
  /** Yarn's Plug'n'Play keeps its packages in archives, which are not read. */
  archived?: boolean;
  /** What each folder gets when it imports a name, by `placeOf`. */
  direct?: Record<string, Package | undefined>;
  /** Every version that can be reached, of each name that was asked for. */
  versions?: Record<string, string[]>;
}

const placeOf = ({ folder, name }: NodeDependency): string => `${folder}:${name}`;

/** It follows links from the project and does not list pnpm's store, which keeps packages that nothing uses any more. */
const script = `
const fs = require("fs"), path = require("path");
const attempt = (work) => { try { return work(); } catch {} };
function describe(link) {
  const dir = attempt(() => fs.realpathSync.native(link));
  const { name, version } = attempt(() => JSON.parse(fs.readFileSync(dir + "/package.json", "utf8").trim())) ?? {};
  return dir && { dir, name, version, isLinked: !dir.includes("/node_modules/") };
}
const find = (at, name) =>
  describe(path.join(at, "node_modules", name)) ?? (at === "/" ? undefined : find(path.dirname(at), name));
const versions = new Map(names.map((name) => [name, new Set()]));
const queue = new Set(names.length ? folders.map((folder) => path.resolve(folder, "node_modules")) : []);
const list = (dir) => (attempt(() => fs.readdirSync(dir)) ?? []).filter((name) => name[0] !== ".").map((name) => dir + "/" + name);
for (const modules of queue) {
  for (const link of list(modules).flatMap((entry) => (path.basename(entry)[0] === "@" ? list(entry) : entry))) {
    const { dir, name, version, isLinked } = describe(link) ?? {};
    if (!version || isLinked) continue;
    versions.get(name)?.add(String(version));
    queue.add(dir + "/node_modules").add(dir.slice(0, dir.lastIndexOf("/node_modules/")) + "/node_modules");
  }
}
const archived = fs.existsSync(path.join(root, ".pnp.cjs"));
console.log("\\n" + JSON.stringify({
  archived,
  present: archived || fs.existsSync(path.join(root, "node_modules")),
  direct: Object.fromEntries(direct.map(([key, folder, name]) => [key, find(path.resolve(folder), name)])),
  versions: Object.fromEntries([...versions].map(([name, found]) => [name, [...found]])),
}));
`;

/** Most runs compare no range, and need not wait for the library. */
function loadSemver(): {
  satisfies(version: string, range: string, options: object): boolean;
  validRange(range: string): string | null;
} {
  const require = createRequire(import.meta.url);
  return require("semver");
}

function mismatchOf(dependency: NodeDependency, found: Package | undefined): Finding[] {
  const { folder, name, spec, optional } = dependency;
  const asks = `${posix.join(folder, "package.json")} asks for ${name} ${spec}`;
  if (!found) return optional ? [] : [{ text: `${asks}, which is not installed` }];
  if (found.isLinked && spec.startsWith("workspace:")) return [];
  const { satisfies, validRange } = loadSemver();
  const [real, range] = /^npm:.+@/.test(spec) ? splitAtVersion(spec.slice(4)) : [found.name, spec];
  if (validRange(range) === null) return [{ text: `${asks}, and what is installed may be another`, unsure: true }];
  const version = found.version ?? "0.0.0";
  const fits = real === found.name && satisfies(version, range, { loose: true, includePrerelease: true });
  return fits ? [] : [{ text: `${asks}, and ${version} is installed` }];
}

/** A package that is no longer declared stays installed, so the checks pass although a fresh install would lack it. */
async function stillImported(sides: Sides, { folder, name }: NodeDependency): Promise<Finding[]> {
  const pattern = `(require\\(|import\\(|from|import) *["']${escaped(name)}["'/]`;
  const path = await sides.search(folder, ["*js", "*ts", "[jt]sx", "vue", "svelte"], pattern);
  return path ? [{ text: `${name} is no longer declared, and ${path} still imports it`, unsure: true }] : [];
}

export interface NodeOptions {
  /** The folder of a project, or the top of a workspace. */
  root: string;
  /** Whether the commands are known to rest on it. Otherwise it counts only if something is installed there. */
  inUse: boolean;
  /** Look also at what the base already declared. */
  whole: boolean;
}

export async function nodeMismatches(sides: Sides, { root, inUse, whole }: NodeOptions): Promise<Finding[]> {
  const [before, after] = [await readNodeDeclared(sides.base, root), await readNodeDeclared(sides.result, root)];
  const idOf = (one: NodeDependency): string => `${placeOf(one)} ${one.optional} ${one.spec}`;
  const known = new Set(before.dependencies.map(idOf));
  const isNew = (one: NodeDependency): boolean => !known.has(idOf(one));
  const wanted = after.dependencies.filter((one) => isNew(one) || (whole && !one.optional));
  const kept = new Set(after.dependencies.map(({ name }) => name));
  const removed = before.dependencies.filter(({ name }) => !kept.has(name));
  const files = sides.changed.filter((path) => declares("node", path));
  const locks = files.filter((path) => isLock(path) && posix.dirname(path) === root);
  const pins = (await Promise.all(locks.map((file) => movedPins(file, sides)))).flat();
  const isPatched =
    !isDeepStrictEqual([before.overrides, before.patches], [after.overrides, after.patches]) ||
    files.some((path) => posix.dirname(path) === posix.join(root, "patches"));
  if (wanted.length + removed.length + pins.length === 0 && !isPatched) return [];

  const question = {
    root,
    folders: [...new Set([root, ...after.dependencies.map(({ folder }) => folder)])],
    direct: [...wanted, ...removed].map((one) => [placeOf(one), one.folder, one.name]),
    names: pins.map(({ name }) => name),
  };
  const node = `NODE_OPTIONS= ${shellWord(process.execPath)} --input-type=commonjs`;
  const input = `const { root, folders, direct, names } = ${JSON.stringify(question)};${script}`;
  const { present, archived, direct = {}, versions = {} }: Installed = await sides.ask(".", node, input);
  if (!inUse && !present) return [];
  if (archived) {
    const isStale = files.length > 0 && !sides.changed.includes(posix.join(root, ".pnp.cjs"));
    return isStale ? [{ text: `${files[0]} has changed since Yarn installed`, unsure: true }] : [];
  }
  const findings = await Promise.all([
    ...wanted.map((one) => {
      const found = direct[placeOf(one)];
      // An override outranks any range.
      if (found && Object.hasOwn(after.overrides, one.name)) return [];
      return mismatchOf(one, found).filter(({ unsure }) => isNew(one) || !unsure);
    }),
    ...removed.map((one) => (direct[placeOf(one)] ? stillImported(sides, one) : [])),
  ]);
  return [
    ...findings.flat(),
    ...pins.flatMap((pin) => pinMismatch(pin, versions[pin.name] ?? [])),
    ...(isPatched ? [{ text: "the overrides or patches of packages have changed", unsure: true }] : []),
  ];
}
