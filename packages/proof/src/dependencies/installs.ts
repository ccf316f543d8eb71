// The commands that install a project's declared dependencies.

import { posix } from "node:path";
import { parseJson } from "../checks/manifest.js";
import { packageManager } from "../checks/node-checks.js";
import type { Files } from "../types.js";
import { nodeRootOf } from "./node-declared.js";
import { isForTests, isMain, ownFiles, pythonRootOf, readGroups } from "./python-declared.js";
import { type Ecosystem, fromTop, nearestWith, type Side, shellWord, wayTo } from "./sides.js";
import { type Interpreter, type Usage, usageOf } from "./usage.js";

/** Where a package manager runs, from the top of the repository. */
export interface Root {
  ecosystem: Ecosystem;
  folder: string;
}

/**
 * None runs a package's scripts, since an install has the network and an agent may have edited the manifest. None insists
 * on the lock file either, which an agent without a network cannot bring up to date.
 */
const nodeCommands: Record<string, string> = {
  npm: "npm install --ignore-scripts --no-audit",
  pnpm: "pnpm install --ignore-scripts --no-frozen-lockfile --config.confirm-modules-purge=false",
  yarn: "yarn install --ignore-scripts",
  berry: "yarn install --mode=skip-build --no-immutable",
  bun: "bun install --ignore-scripts",
};

async function nodeInstall(side: Side, folder: string): Promise<string | undefined> {
  const has = (path: string): boolean => side.has(posix.join(folder, path));
  const read: Files["read"] = (path) => side.read(posix.join(folder, path));
  const manager = await packageManager({ paths: [], has, read, exists: has });
  const declared = String(parseJson(await read("package.json"))?.packageManager);
  const isBerry = manager === "yarn" && (has(".yarnrc.yml") || /^yarn@(?!1\.)/.test(declared));
  return nodeCommands[isBerry ? "berry" : manager];
}

async function pythonInstall(side: Side, root: string, interpreter?: Interpreter): Promise<string | undefined> {
  const groups = (await readGroups(side, ownFiles(side, root))).filter((one) => isMain(one) || isForTests(one));
  const flags = (flag: string, values: string[]): string => values.map((one) => ` ${flag} ${shellWord(one)}`).join("");
  const extras = groups.flatMap(({ name, extra }) => (extra ? name : []));
  const uses = (manager: string): boolean =>
    nearestWith(side, root, `${manager}.lock`) !== undefined ||
    (side.has(posix.join(root, "pyproject.toml")) && interpreter?.command.includes(`${manager} run`) === true);
  const named = groups.flatMap(({ name, extra }) => (name && name !== "dev" && !extra ? name : []));
  // An exact sync would remove the groups and extras that the user chose to install.
  if (uses("uv")) return `uv sync --inexact${flags("--extra", extras)}${flags("--group", named)}`;
  if (uses("poetry")) return `poetry lock && poetry install${flags("--extras", extras)}`;
  if (uses("pdm")) return "pdm install";

  const lists = groups.flatMap(({ file }) => (file.endsWith(".txt") ? wayTo(root, file) : []));
  const isPackage = groups.some((one) => !/\.(txt|in)$/.test(one.file) && (isMain(one) || one.extra));
  const own = isPackage ? [extras.length > 0 ? `.[${extras}]` : "."] : [];
  const what = flags("--requirement", lists) + flags("--editable", own);
  if (!what) return undefined;
  const { command = "", folder = root } = interpreter ?? {};
  if (!/^\S*\/python[\d.]*$/.test(command))
    return `${/^\S+$/.test(command) ? command : "python3"} -m pip install${what}`;
  const python = /^[\w.]/.test(command) ? wayTo(root, posix.join(folder, command)) : command;
  // An environment that uv made has no pip.
  return `if test -e ${posix.dirname(python)}/pip; then ${python} -m pip install${what}; else uv pip install --python ${python}${what}; fi`;
}

const manifests = { go: "go.mod", cargo: "Cargo.toml", maven: "pom.xml" };

async function installIn(side: Side, { ecosystem, folder }: Root, usage: Usage): Promise<string | undefined> {
  if (ecosystem === "node") return nodeInstall(side, folder);
  if (ecosystem === "python") return pythonInstall(side, folder, usage.python);
  const maven = `${side.has(posix.join(folder, "mvnw")) ? "./mvnw" : "mvn"} -B -q dependency:go-offline`;
  return { go: "go mod download", cargo: "cargo fetch", maven }[ecosystem];
}

/** The shell commands that install for each of the roots, when run in `folder`. */
export async function installsFor(
  roots: readonly Root[],
  { side, usage, folder }: { side: Side; usage: Usage; folder: string },
): Promise<string[]> {
  const commands = new Set<string>();
  for (const root of roots) {
    const command = await installIn(side, root, usage);
    const way = wayTo(folder, root.folder);
    if (command) commands.add(way === "." ? command : `(cd ${shellWord(way.replace(/^-/, "./-"))} && ${command})`);
  }
  return [...commands];
}

/** The nearest Go, Cargo or Maven project at or above `folder`. */
export function toolRootOf(side: Side, ecosystem: keyof typeof manifests, folder: string): Root[] {
  const found = nearestWith(side, folder, manifests[ecosystem]);
  return found === undefined ? [] : [{ ecosystem, folder: found }];
}

export const selfResolving = Object.keys(manifests) as (keyof typeof manifests)[];

/**
 * The command that installs what the checks need, or undefined if no package manager is known. `folder` is the one that
 * the paths are relative to, from the top of the repository.
 */
export async function findInstall(
  files: Files,
  { checks, folder: given }: { checks: readonly string[]; folder?: string },
): Promise<string | undefined> {
  const folder = given || ".";
  const side = fromTop(files, folder);
  const usage = await usageOf(checks, files, folder);
  // A manifest that serves only a formatter or the docs is left out.
  const node = (usage.node.length > 0 || checks.length === 0) && (await nodeRootOf(side, folder));
  const python = (usage.python || checks.length === 0) && pythonRootOf(side, folder);
  const roots: Root[] = [
    ...(node ? [{ ecosystem: "node" as const, folder: node }] : []),
    ...(python ? [{ ecosystem: "python" as const, folder: python }] : []),
    ...selfResolving.flatMap((ecosystem) => toolRootOf(side, ecosystem, folder)),
  ];
  return (await installsFor(roots, { side, usage, folder })).join(" && ") || undefined;
}
