// A private repository is named after its origin: the top of the checkout that it was made for, where that was then.
// This file finds one again, and says what it shows about the repository that it was made for.

import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createdAt, publishedCommits, type Repository } from "../checkout/repository.js";
import { namesIn } from "../files.js";
import { asLines, NO_USER_CONFIG } from "../git/command.js";
import { Store } from "./store.js";

const RUNS = "refs/espalier";
const COMPARED_COMMITS = 1000;

/** The work that a state folder holds: all of it, or that of one run. */
export interface SavedWork {
  stateDir: string;
  run?: { runId: string; origin: string; userHead: string | null };
}

/** The origin of the private repository that has the commits of a run that began in `cwd`, which may be gone. */
export function findOrigin(stateDir: string, { cwd, runId }: { cwd: string; runId: string }): string | undefined {
  let nearest: string | undefined;
  for (let root = resolve(cwd); ; root = dirname(root)) {
    const store = Store.existing(stateDir, root);
    if (store && existsSync(join(store.gitDir, RUNS, runId))) return root;
    if (store) nearest ??= root;
    if (root === dirname(root)) return nearest;
  }
}

function gitDirsOf({ stateDir, run }: SavedWork): string[] {
  if (run) return [Store.existing(stateDir, run.origin)?.gitDir ?? []].flat();
  const folder = join(stateDir, "checkouts");
  return namesIn(folder).map((name) => join(folder, name, "repository.git"));
}

/** Whether the repository has a branch that was published from this work. Only a copy of its folder has that too. */
export function wasPublishedIn(repository: Repository, work: SavedWork): boolean {
  return gitDirsOf(work).some((gitDir) =>
    (work.run ? [work.run.runId] : namesIn(join(gitDir, RUNS))).some((runId) =>
      publishedCommits(repository, runId).some((commit) => existsSync(join(gitDir, RUNS, runId, "published", commit))),
    ),
  );
}

function linesOf(args: string[], env: Record<string, string>, input?: string): string[] {
  const { stdout } = spawnSync("git", args, {
    cwd: "/",
    env: { PATH: process.env.PATH, ...NO_USER_CONFIG, ...env },
    input,
    encoding: "utf8",
  });
  return (stdout ?? "").split("\n").filter(Boolean);
}

/** Undefined if the private repository has none of the user's history to compare. */
function sharesHistory({ commonDir }: Repository, gitDir: string, head?: string): boolean | undefined {
  const own = { GIT_DIR: gitDir };
  const commits = linesOf(["rev-list", `--max-count=${COMPARED_COMMITS}`, head ?? "--glob=refs/imported"], own);
  if (commits.length === 0) return undefined;
  // History that was rewritten has new commits, but still has the files that a run began from.
  const trees = head ? linesOf(["rev-parse", `${head}^{tree}`], own) : [];
  // Being the private repository, it never fetches what a partial clone lacks.
  const env = { GIT_DIR: gitDir, GIT_OBJECT_DIRECTORY: join(commonDir, "objects") };
  const found = linesOf(["cat-file", "--batch-check=%(objectsize)"], env, asLines([...commits, ...trees]));
  // Git has the empty tree in every repository.
  return found.some((size) => /^[1-9]\d*$/.test(size));
}

/**
 * Whether the work can have been done in this repository. It cannot if the repository has none of the history that the
 * work began from, or was made after the last run began, as a new clone is. Undefined if nothing shows either way.
 */
export function fitsRepository(repository: Repository, work: SavedWork): boolean | undefined {
  if (wasPublishedIn(repository, work)) return true;
  const [gitDirs, { run }] = [gitDirsOf(work), work];
  const times = gitDirs.flatMap(
    (gitDir) => statSync(join(gitDir, RUNS, run?.runId ?? ""), { throwIfNoEntry: false })?.mtimeMs ?? [],
  );
  if (times.length > 0 && createdAt(repository) > Math.max(...times)) return false;
  const head = run?.userHead;
  const answers = head === null ? [] : gitDirs.flatMap((gitDir) => sharesHistory(repository, gitDir, head) ?? []);
  return answers.length > 0 ? answers.includes(true) : undefined;
}
