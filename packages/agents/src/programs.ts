import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { setupError } from "./failures.js";
import type { Environment } from "./options.js";

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The absolute path of a program. Relative paths start at this process's folder, never at a worktree. */
export function findProgram(command: string, env: Environment): string | undefined {
  const folders = command.includes("/") ? ["."] : (env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, command)).find(isExecutable);
}

export function requireProgram(command: string, { env, fix }: { env: Environment; fix: string }): string {
  const program = findProgram(command, env);
  if (!program) throw setupError(`"${command}" was not found, or is not executable. ${fix}`);
  return program;
}
