import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";

/** The folder that holds one state folder per project. */
export function stateRoot(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "espalier");
}

/** The nearest folder at or above `cwd` that has a `.git`, or else `cwd`. */
export function projectRoot(cwd: string): string {
  const start = realpathSync(cwd);
  for (let dir = start; ; dir = dirname(dir)) {
    if (existsSync(join(dir, ".git"))) return dir;
    if (dir === dirname(dir)) return start;
  }
}

/** Where the journal, the private repository and the worktrees of the project at `cwd` live. */
export function stateDirFor(cwd: string): string {
  if (process.env.ESPALIER_HOME) return resolve(process.env.ESPALIER_HOME);
  const root = projectRoot(cwd);
  const name = basename(root)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40);
  return join(stateRoot(), `${name}-${createHash("sha256").update(root).digest("hex").slice(0, 10)}`);
}

/** The Postgres database that holds the journal and the memory instead of the state folder, if one is set. */
export function databaseUrl(): string | undefined {
  return process.env.ESPALIER_DATABASE_URL?.trim() || undefined;
}

export function journalPath(stateDir: string): string {
  return join(stateDir, "journal.db");
}

export function memoryPath(stateDir: string): string {
  return join(stateDir, "memory.db");
}
