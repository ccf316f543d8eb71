import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stateRoot } from "@espalier/workspace";

/** The state folders of all the user's projects. */
export function allStateDirs(): string[] {
  const root = stateRoot();
  try {
    return readdirSync(root).map((name) => join(root, name));
  } catch {
    return [];
  }
}

/** The nearest folder at or above `cwd` that has a `.git`, or else `cwd`. */
export function projectRoot(cwd: string): string {
  const start = realpathSync(cwd);
  for (let dir = start; ; dir = dirname(dir)) {
    if (existsSync(join(dir, ".git"))) return dir;
    if (dir === dirname(dir)) return start;
  }
}

/** The JSON in a small file of a state folder, or undefined if it cannot be read. */
export function readNote<Note>(path: string): Note | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}

/** Replaces such a file in one step. */
export function writeNote(path: string, note: unknown): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const temporary = `${path}.${randomUUID()}`;
  writeFileSync(temporary, JSON.stringify(note), { mode: 0o600, flush: true });
  renameSync(temporary, path);
}

/** Says that a state folder belongs to the repository with this id, and since when. */
export interface Claim {
  repository: string;
  since: number;
}

export const claimPath = (stateDir: string): string => join(stateDir, "repository.json");
export const claimOn = (stateDir: string): Claim | undefined => readNote(claimPath(stateDir));

/** The state folders that a repository has claimed, in the order of the claims. The first holds its memory. */
export function claimedBy(repository: string): string[] {
  return allStateDirs()
    .flatMap((dir) => {
      const claim = claimOn(dir);
      return claim?.repository === repository ? { dir, since: claim.since } : [];
    })
    .sort((a, b) => a.since - b.since)
    .map(({ dir }) => dir);
}

/** The Postgres database that holds the journal and the memory instead of the state folder, if one is set. */
export function databaseUrl(): string | undefined {
  return process.env.ESPALIER_DATABASE_URL?.trim() || undefined;
}

export function remoteName({ remote }: { remote?: string }): string {
  return remote ?? (process.env.ESPALIER_REMOTE?.trim() || "origin");
}

export function journalPath(stateDir: string): string {
  return join(stateDir, "journal.db");
}

export function memoryPath(stateDir: string): string {
  return join(stateDir, "memory.db");
}
