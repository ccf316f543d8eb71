import { findProgram } from "@espalier/workspace";
import { setupError } from "./failures.js";
import type { Environment } from "./options.js";

/** The absolute path of a program. Relative paths start at this process's folder, never at a worktree. */
export function requireProgram(command: string, { env, fix }: { env: Environment; fix: string }): string {
  const program = findProgram(command, { path: env.PATH });
  if (!program) throw setupError(`"${command}" was not found, or is not executable. ${fix}`);
  return program;
}
