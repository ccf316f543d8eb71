// Which Node projects and which Python some commands rest on.

import { posix } from "node:path";
import { followChecks, type Reach } from "../checks/check-scripts.js";
import type { Files } from "../types.js";
import { shellWord } from "./sides.js";

/** A shell command that starts a Python, and the folder in which to run it, from the top of the repository. */
export interface Interpreter {
  command: string;
  folder: string;
}

export interface Usage {
  /** The folders in which Node or one of its package managers is started. */
  node: string[];
  python: Interpreter | undefined;
}

/** The Python beside a program on the PATH, as in a virtual environment or among shims, or else that of its first line. */
const pythonOf = (program: string): string =>
  `p=$(command -v ${shellWord(program)}); py=$(sed -n '1s/^#! *\\([^ ]*python[^ ]*\\).*/\\1/p' "$p"); [ -x "\${p%/*}/python3" ] && [ ! -L "$p" ] && py=\${p%/*}/python3; "\${py:-python3}"`;

/** `text` is that of the commands and their scripts. */
function interpreterOf({ commands }: Reach, text: string, folder: string): Interpreter | undefined {
  const starts = (pattern: RegExp) => commands.find(({ words: [first = ""] }) => pattern.test(posix.basename(first)));
  const found = starts(/^(pytest|py\.test)$/) ?? starts(/^(python[\d.]*|pip3?|coverage|mypy)$/);
  const [program = ""] = found?.words ?? [];
  const at = posix.join(folder, found?.dir ?? ".");
  const named = /--python ([\w./-]*\/python[\d.]*)|([\w./~$-]*\/)activate\b/.exec(text);
  const path = program.includes("/") ? program : (named?.[1] ?? named?.[2]);
  if (path) {
    const python = /\/python[\d.]*$/.test(path) ? path : path.replace(/[^/]*$/, "python");
    // The shell must still expand a home folder or a variable.
    return { command: /^[~$][\w{}$/.-]*$/.test(python) ? python : shellWord(python), folder: at };
  }
  const manager = /(?:^|[\s;&|("])((?:[\w./-]*\/)?(?:uv|poetry|pdm|pipenv)) (?:run|sync|install|pip)\b/.exec(text)?.[1];
  if (manager) return { command: `${manager} run ${/\buv$/.test(manager) ? "--no-sync " : ""}python`, folder: at };
  return found && { command: program.startsWith("python") ? program : pythonOf(program), folder: at };
}

/** `files` are relative to `folder`, where the commands run. */
export async function usageOf(commands: readonly string[], files: Files, folder: string): Promise<Usage> {
  const reach = await followChecks(commands, files);
  const scripts = await Promise.all([...reach.makefiles, ...reach.programs].map((path) => files.read(path)));
  const text = [...commands, ...scripts].join("\n");
  const node = reach.commands
    .filter(({ words: [program = ""] }) => /(^|\/)(node|npm|pnpm|yarn|bun)$|node_modules\//.test(program))
    .map(({ dir }) => posix.join(folder, dir, "."));
  return { node: /\b(np|bun)x\b/.test(text) ? [folder, ...node] : node, python: interpreterOf(reach, text, folder) };
}
