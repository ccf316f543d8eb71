// Looks for a tool in the files in which a project says what it runs: its CI, its task runners and its commit hooks.

import { simpleCommands } from "./command-text.js";
import { maxParsedLength } from "./manifest.js";
import type { Project } from "./project.js";

const taskFiles =
  /^(\.github\/workflows\/[^/]+\.ya?ml|\.(gitlab-ci|travis|pre-commit-config|circleci\/config)\.ya?ml|(GNUm|[Mm])akefile|[Jj]ustfile|Taskfile\.ya?ml|tox\.(ini|toml)|noxfile\.py|(scripts?|ci)\/(check|lint)[\w-]*(\.sh)?)$/;
const maxFiles = 40;

export interface Mention {
  source: string;
  /** The words after the tool's name. */
  args: string[];
}

/** Each place that names the tool, other than in a comment. */
export async function mentionsOf(project: Project, tool: RegExp): Promise<Mention[]> {
  const mentions: Mention[] = [];
  for (const source of project.paths.filter((path) => taskFiles.test(path)).slice(0, maxFiles)) {
    const text = ((await project.read(source)) ?? "").slice(0, maxParsedLength / 8);
    for (const words of simpleCommands(text)) {
      const at = words.findIndex((word) => tool.test(word.replace(/^@|,$/g, "")));
      // A step's name, or the install of a tool, does not run it.
      const isAside = words.slice(0, at).some((word) => /^(name:|components:|install|add|echo)$/.test(word));
      if (at >= 0 && !isAside) mentions.push({ source, args: words.slice(at + 1) });
    }
  }
  return mentions;
}
