// What a Node project, with its workspaces, says that it depends on.

import { posix } from "node:path";
import picomatch from "picomatch";
import { parseJson, type Table, tableAt } from "../checks/manifest.js";
import { declares, type Side, upFrom, wayTo } from "./sides.js";

export interface NodeDependency {
  /** The folder of the `package.json` that declares it. */
  folder: string;
  name: string;
  /** A range, an address or the like. A reference to a catalog is already looked up. */
  spec: string;
  /** It may be absent, as a peer or an optional dependency may. */
  optional: boolean;
}

export interface NodeDeclared {
  dependencies: NodeDependency[];
  /** The versions that it forces on packages, by name. */
  overrides: Table;
  patches: Table;
}

const manifestIn = async (side: Side, folder: string): Promise<Table> =>
  parseJson(await side.read(posix.join(folder, "package.json"))) ?? {};

async function pnpmSettingsIn(side: Side, folder: string): Promise<Table> {
  const text = await side.read(posix.join(folder, "pnpm-workspace.yaml"));
  try {
    return text ? tableAt((await import("yaml")).parse(text, { logLevel: "error", schema: "failsafe" })) : {};
  } catch {
    return {};
  }
}

/** Gives a test of whether a folder is one of the workspaces of `root`. */
async function membership(side: Side, root: string): Promise<(folder: string) => boolean> {
  const { workspaces } = await manifestIn(side, root);
  const globs = [(await pnpmSettingsIn(side, root)).packages ?? tableAt(workspaces).packages ?? workspaces]
    .flat()
    .flatMap((glob) => (typeof glob === "string" ? glob.replace(/^(!?)\.\/|\/$/g, "$1") || [] : []));
  const ignore = globs.flatMap((glob) => (glob.startsWith("!") ? glob.slice(1) || [] : []));
  const wanted = globs.filter((glob) => !glob.startsWith("!"));
  const matches = picomatch(wanted, { ignore });
  return (folder) => matches(wayTo(root, folder));
}

/** The folder whose install serves this one: the top of its workspace, or else the nearest with a `package.json`. */
export async function nodeRootOf(side: Side, folder: string): Promise<string | undefined> {
  const [own, ...above] = upFrom(folder).filter((at) => side.has(posix.join(at, "package.json")));
  for (const root of above) if (own && (await membership(side, root))(own)) return root;
  return own;
}

export async function readNodeDeclared(side: Side, root: string): Promise<NodeDeclared> {
  const isMember = await membership(side, root);
  const folders = side.paths
    .filter((path) => posix.basename(path) === "package.json" && declares("node", path))
    .map((path) => posix.dirname(path))
    .filter((folder) => folder === root || isMember(folder));
  const top = await manifestIn(side, root);
  const settings = [top, tableAt(top, "pnpm"), tableAt(top, "workspaces"), await pnpmSettingsIn(side, root)];
  const merged = (...keys: string[]): Table => Object.assign({}, ...settings.map((table) => tableAt(table, ...keys)));
  const lookUp = (name: string, spec: string): string => {
    if (!spec.startsWith("catalog:")) return spec;
    const catalog = spec.slice("catalog:".length) || "default";
    return String({ ...(catalog === "default" && merged("catalog")), ...merged("catalogs", catalog) }[name] ?? spec);
  };

  const dependencies: NodeDependency[] = [];
  for (const folder of folders) {
    const manifest = await manifestIn(side, folder);
    for (const field of ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"]) {
      for (const [name, spec] of Object.entries(tableAt(manifest, field))) {
        const optional = field === "peerDependencies" || Object.hasOwn(tableAt(manifest, "optionalDependencies"), name);
        if (typeof spec === "string") dependencies.push({ folder, name, spec: lookUp(name, spec), optional });
      }
    }
  }
  const overrides = { ...merged("resolutions"), ...merged("overrides") };
  return { dependencies, overrides, patches: merged("patchedDependencies") };
}
