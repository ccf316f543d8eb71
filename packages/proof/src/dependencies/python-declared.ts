// What the files of a Python project say that it depends on.

import { posix } from "node:path";
import { normalized, parseIni, parseToml, type Table, tableAt } from "../checks/manifest.js";
import { isLock } from "./locks.js";
import { declares, type Side, upFrom } from "./sides.js";

/** Requirements that are installed together or not at all. */
export interface Group {
  file: string;
  /** Empty for what the file asks of everyone. */
  name: string;
  /** As PEP 508 or pip has them. */
  lines: string[];
  /** It is asked for as `project[name]`. */
  extra: boolean;
}

const isOwn = (root: string, file: string): boolean =>
  [root, posix.join(root, "requirements")].includes(posix.dirname(file));

/** The files in which the project at `root` declares or locks its dependencies. */
export const ownFiles = (side: Side, root: string): string[] =>
  side.paths.filter((path) => declares("python", path) && isOwn(root, path));

export const pythonRootOf = (side: Side, folder: string): string | undefined =>
  upFrom(folder).find((at) => ownFiles(side, at).length > 0);

export const isMain = ({ file, name }: Group): boolean =>
  !name && /^(pyproject|setup|requirements|base)\.(toml|cfg|py|txt)$/.test(posix.basename(file));

/** Whether contributors install a group to run the tests, as far as its name tells. */
export const isForTests = ({ file, name }: Group): boolean =>
  /(^|[^a-z])(dev|develop|development|tests?|testing)([^a-z]|$)/i.test(name || posix.basename(file));

/** The lists in one section of a `setup.cfg`. */
function listsIn(lines: string[] = []): Table {
  const lists: Record<string, string[]> = Object.create(null);
  let list: string[] = [];
  for (const line of lines) {
    const [, key, first] = /^([\w.-]+)\s*=(?!=)(.*)/.exec(line) ?? [];
    if (key) lists[key] = list = [];
    list.push(first ?? line);
  }
  return lists;
}

async function listsOf(name: string, text: string): Promise<{ lists: Table; extras?: Table }> {
  if (name === "pyproject.toml") {
    const pyproject = await parseToml(text);
    const groups = tableAt(pyproject, "dependency-groups");
    const dev = [groups.dev, tableAt(pyproject, "tool", "uv")["dev-dependencies"]].flat();
    const project = tableAt(pyproject, "project");
    return { lists: { ...groups, dev, "": project.dependencies }, extras: tableAt(project, "optional-dependencies") };
  }
  if (name === "setup.cfg") {
    const { options, "options.extras_require": extras } = parseIni(text);
    return { lists: { "": listsIn(options).install_requires }, extras: listsIn(extras) };
  }
  if (name !== "setup.py") return { lists: { "": text.replaceAll("\\\n", " ").split("\n") } };
  // It is a program, so only a list that is written out is read.
  const list = /\binstall_requires\s*=\s*\[((?:"[^"\n]*"|'[^'\n]*'|[^\]"'])*)/i.exec(text.replace(/(^|\s)#.*/g, ""));
  return { lists: { "": list?.[1]?.match(/"[^"]*"|'[^']*'/g)?.map((line) => line.slice(1, -1)) } };
}

export async function readGroups(side: Side, files: readonly string[]): Promise<Group[]> {
  const groups: Group[] = [];
  for (const file of files.filter((path) => !isLock(path))) {
    const { lists, extras = {} } = await listsOf(posix.basename(file), normalized((await side.read(file)) ?? ""));
    for (const table of [lists, extras]) {
      for (const [name, list] of Object.entries(table)) {
        const lines = [list]
          .flat()
          .map((line) => (typeof line === "string" ? line.replace(/(^|\s)#.*|\s--[a-z].*|^-e\s+/g, "").trim() : ""))
          .filter((line) => /^\w|^\..*\.(whl|tar\.gz|zip)$/.test(line));
        if (lines.length > 0) groups.push({ file, name, lines, extra: table === extras });
      }
    }
  }
  return groups;
}

/** The parts of a `pyproject.toml` that choose packages in a tool's own way, and cannot be compared with installed files. */
export async function toolSettingsOf(side: Side, file: string): Promise<string> {
  const tool = tableAt(await parseToml(await side.read(file)), "tool");
  const [uv, poetry] = [tableAt(tool, "uv"), tableAt(tool, "poetry")];
  return JSON.stringify([
    ...["sources", "override-dependencies", "constraint-dependencies"].map((key) => uv[key]),
    ...["dependencies", "dev-dependencies", "group"].map((key) => poetry[key]),
  ]);
}
