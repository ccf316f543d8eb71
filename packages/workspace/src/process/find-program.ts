import { accessSync, constants, statSync } from "node:fs";
import { resolve } from "node:path";

const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The absolute path of a program. A relative command or entry of `path` starts at `cwd`, by default this process's. */
export function findProgram(
  command: string,
  { path = DEFAULT_PATH, cwd = "." }: { path: string | undefined; cwd?: string },
): string | undefined {
  const folders = command.includes("/") ? ["."] : path.split(":").filter(Boolean);
  return folders.map((folder) => resolve(cwd, folder, command)).find(isExecutable);
}
