// Tells one repository from another, wherever its folder is. Reading needs no git call, so every command can afford it.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn } from "../files.js";
import { Git, NO_USER_CONFIG } from "../git/command.js";

/** A git repository, as one of its checkouts sees it. */
export interface Repository {
  /** The top of that checkout. */
  root: string;
  /** The git folder that linked worktrees share. */
  commonDir: string;
  /** `espalier.id` in its git config. A copy of the folder has the same id, and a clone has none. */
  id?: string;
}

const LOCK_PATIENCE_MS = 2000;

function textOf(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

const pathIn = (file: string): string => textOf(file).replace(/^gitdir: |\r?\n$/g, "");

/** Of several ids the first counts, so processes that each add one agree. */
function idIn(commonDir: string): string | undefined {
  let isOurs = false;
  for (const line of textOf(join(commonDir, "config")).split("\n")) {
    if (/^\s*\[/.test(line)) isOurs = /^\s*\[espalier\]/i.test(line);
    const id = isOurs && /^\s*id\s*=\s*"?([\w-]{1,64})/i.exec(line)?.[1];
    if (id) return id;
  }
  return undefined;
}

/** The repository that has a checkout whose top is exactly `root`. */
export function repositoryAt(root: string): Repository | undefined {
  const entry = join(root, ".git");
  const gitDir = resolve(root, pathIn(entry) || entry);
  if (!existsSync(join(gitDir, "HEAD"))) return undefined;
  const common = resolve(gitDir, pathIn(join(gitDir, "commondir")));
  if (!existsSync(common)) return undefined;
  const commonDir = realpathSync(common);
  return { root, commonDir, id: idIn(commonDir) };
}

/** The repository's id, which is written now if it has none. Undefined if its git config cannot be written. */
export async function identify({ commonDir }: Repository): Promise<string | undefined> {
  const [file, fresh] = [join(commonDir, "config"), randomUUID()];
  const edit = (...args: string[]): Promise<boolean> =>
    new Git("/", NO_USER_CONFIG).run(["config", "--file", file, ...args]).then(
      () => true,
      (error: Error) => !error.message.includes("File exists"),
    );
  /** Tries again while another git holds the config's lock. */
  const patiently = async (attempt: () => Promise<boolean>): Promise<void> => {
    const deadline = performance.now() + LOCK_PATIENCE_MS;
    while (!(await attempt()) && performance.now() < deadline) await sleep(20);
  };
  await patiently(async () => idIn(commonDir) !== undefined || edit("--add", "espalier.id", fresh));
  const id = idIn(commonDir);
  if (id !== fresh && textOf(file).includes(fresh)) await patiently(() => edit("--unset", "espalier.id", fresh));
  return id;
}

/** The tops of the repository's checkouts that exist: the main one first, and then its linked worktrees. */
export function checkoutsOf({ root, commonDir }: Repository): string[] {
  const main = basename(commonDir) === ".git" ? [dirname(commonDir)] : [];
  const linked = namesIn(join(commonDir, "worktrees")).map((name) => {
    const folder = join(commonDir, "worktrees", name);
    return dirname(resolve(folder, pathIn(join(folder, "gitdir"))));
  });
  // A copy of a repository still lists the linked worktrees of its original.
  const own = [...main, ...linked].filter((top) => repositoryAt(top)?.commonDir === commonDir);
  return [...new Set([...own.map((top) => realpathSync(top)), root])];
}

/** When the repository was made or cloned, in milliseconds since the epoch. 0 if that is too long ago to tell. */
export function createdAt({ commonDir }: Repository): number {
  const born = statSync(commonDir).birthtimeMs;
  const [first = ""] = textOf(join(commonDir, "logs/HEAD")).split("\n", 1);
  if (first === "") return born;
  // A backup or a move to another disk renews the folder's birth, and keeps the log. Git expires the log's old entries.
  const seconds = /^0+ /.test(first) ? Number(/> (\d+) [+-]\d{4}/.exec(first)?.[1] ?? 0) : 0;
  return born > 0 ? Math.min(born, (seconds + 1) * 1000) : seconds * 1000;
}

/** The commits that Espalier itself has put on the run's branch here. A clone gets a branch, but never this log. */
export function publishedCommits({ commonDir }: Repository, runId: string): string[] {
  return textOf(join(commonDir, "logs/refs/heads/espalier", runId))
    .split("\n")
    .flatMap((line) => (line.endsWith("\tespalier: publish") && line.split(" ")[1]) || []);
}
