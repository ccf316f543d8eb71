// Codex has no setting for a script that runs before each command, so the shells' own start-up files stand in.

import { mkdir, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { basename, join } from "node:path";
import { assignments } from "../cli/shell.js";
import type { Environment } from "../options.js";

export interface Startup {
  variables: Environment;
  /** For a model whose default shell reads no start-up file. */
  instructions?: string;
}

const USE_BASH =
  'Local services, such as databases, answer only in commands that run in bash. Always give exec_command shell: "bash".';

/** Reads the user's own start-up file, as the shell would have. */
const OWN_FILE = `if [ -n "$ZSH_VERSION" ]; then _own=\${ZDOTDIR:-$HOME}/.zshenv; else _own=$BASH_ENV; fi
if [ -r "$_own" ]; then . "$_own"; fi
unset _own`;

/** Codex takes the shell from the user's account, and bash in place of one that it does not know. */
function usesPlainShell(): boolean {
  try {
    return basename(userInfo().shell ?? "") === "sh";
  } catch {
    return false;
  }
}

/** Makes bash and zsh run `command` first, from a file in `folder`. The shells that they start do not run it again. */
export async function runFirst(
  command: string,
  { folder, env }: { folder: string; env: Environment },
): Promise<Startup> {
  const file = join(folder, ".zshenv");
  const lines = [...assignments({ BASH_ENV: env.BASH_ENV, ZDOTDIR: env.ZDOTDIR }), command];
  await mkdir(folder, { recursive: true });
  await writeFile(file, [...lines, OWN_FILE, ""].join("\n"));
  return { variables: { BASH_ENV: file, ZDOTDIR: folder }, ...(usesPlainShell() && { instructions: USE_BASH }) };
}
