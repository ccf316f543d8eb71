// Looks for a tool in the files in which a project says what it runs: its CI, its task runners and its commit hooks.

import { simpleCommands } from "./command-text.js";
import { maxParsedLength, parseToml, tableAt } from "./manifest.js";
import type { Project } from "./project.js";

const taskFiles =
  /^(\.github\/workflows\/[^/]+\.ya?ml|\.(gitlab-ci|travis|pre-commit-config|circleci\/config)\.ya?ml|(GNUm|[Mm])akefile|[Jj]ustfile|Taskfile\.ya?ml|tox\.ini|(tox|hatch|pyproject)\.toml|noxfile\.py|(scripts?|ci)\/(check|lint)[\w-]*(\.sh)?)$/;
const maxFiles = 40;

export interface Mention {
  source: string;
  /** The words after the tool's name. */
  args: string[];
}

/** The commands among a task runner's settings. One may be a list of words. */
function commandsIn(value: unknown, key = "", depth = 0): string[] {
  if (depth > 12 || /dep|group|extras|description|help/.test(key)) return [];
  if (typeof value === "string") return [value];
  if (Array.isArray(value) && key === "" && value.every((word) => typeof word === "string")) return [value.join(" ")];
  return Object.entries(tableAt(value)).flatMap(([name, inner]) =>
    commandsIn(inner, Array.isArray(value) ? "" : name, depth + 1),
  );
}

async function commandText(project: Project, path: string): Promise<string> {
  const text = ((await project.read(path)) ?? "").slice(0, maxParsedLength / 8);
  if (!path.endsWith(".toml")) return text;
  const table = await parseToml(text);
  const tool = tableAt(table, "tool");
  const tasks = [tool.tox, tool.poe, tool.taskipy, tableAt(tool, "hatch").envs, tableAt(tool, "pdm").scripts];
  return commandsIn(path === "pyproject.toml" ? tasks : table).join("\n");
}

/** Each place that names the tool, other than in a comment. */
export async function mentionsOf(project: Project, tool: RegExp): Promise<Mention[]> {
  const mentions: Mention[] = [];
  for (const source of project.paths.filter((path) => taskFiles.test(path)).slice(0, maxFiles)) {
    for (const parts of simpleCommands(await commandText(project, source))) {
      const words = parts.map((word) => word.replace(/^(@|\$\{\w+\}\/?|[\w./]{0,40}bin\/)|,$/g, ""));
      const at = words.findIndex((word) => tool.test(word));
      // A step's name, or the install of a tool, does not run it.
      const isAside = words.slice(0, at).some((word) => /^(name:|components:|install|add|echo)$/.test(word));
      if (at >= 0 && !isAside) mentions.push({ source, args: words.slice(at + 1) });
    }
  }
  return mentions;
}
