import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { WorkspaceError } from "../errors.js";
import { readOptional, writeDurably } from "../files.js";
import { asLines, type Git } from "../git/command.js";
import { quoted } from "../git/folder.js";
import { withLock } from "./ownership.js";
import { missingObjects, type Store } from "./store.js";

/** How many of the user's commits the store copies. A worktree has these even when the user's repository has lost them. */
export const HISTORY_DEPTH = 100;
/** Fewer objects than this arrive in the user's repository loose, as they do with `git fetch`. */
const UNPACK_LIMIT = 100;

const idOf = (line: string): string => line.split(" ", 1)[0] ?? "";

/** Reads the user's objects too. Being the private repository, it never fetches what a partial clone lacks. */
export function borrowing(store: Store, checkout: Checkout): Git {
  return store.git.with({
    GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(join(checkout.commonDir, "objects")),
    GIT_SHALLOW_FILE: join(checkout.commonDir, "shallow"),
  });
}

/** Reads the user's objects alone, and likewise fetches none. */
export function usersObjects(store: Store, checkout: Checkout): Git {
  return store.git.with({ GIT_OBJECT_DIRECTORY: join(checkout.commonDir, "objects") });
}

export async function shallowCommits(gitDir: string): Promise<string[]> {
  return (await readOptional(join(gitDir, "shallow"))).split("\n").filter(Boolean);
}

/** Copies `head` and its recent history from the user's repository. */
export function copyHistory(store: Store, checkout: Checkout, head: string): Promise<void> {
  return withLock(join(store.folder, "import-lock"), async () => {
    const source = borrowing(store, checkout);
    if ((await missingObjects(store.git, [head])).length > 0) {
      const history = await source.lines(["rev-list", "--parents", `--max-count=${HISTORY_DEPTH}`, head]);
      const copy = (lines: string[]): Promise<boolean> => copyCommits(store, checkout, lines);
      // A partial clone may have the files of its newest commit only.
      if (!(await copy(history)) && !(await copy(history.slice(0, 1)))) throw incompleteClone();
    }
  });
}

/** The same, and no prune removes them. */
export async function importHistory(store: Store, checkout: Checkout, head: string): Promise<void> {
  await copyHistory(store, checkout, head);
  await store.keep("refs/imported", head);
}

/** Each line is a commit and its parents. False, with nothing copied, if the user's repository lacks an object. */
async function copyCommits(store: Store, checkout: Checkout, history: readonly string[]): Promise<boolean> {
  const family = history.map((line) => line.split(" "));
  const absent = new Set(await missingObjects(store.git, family.flat()));
  const wanted = new Set(history.map(idOf).filter((id) => absent.has(id)));
  const args = ["rev-list", "--objects", "--no-walk", "--missing=print", "--stdin"];
  const objects = await borrowing(store, checkout).lines(args, { input: asLines([...wanted]) });
  if (objects.some((line) => line.startsWith("?"))) return false;

  const cutByUser = new Set(await shallowCommits(checkout.commonDir));
  const boundary = family.flatMap(([id = "", ...parents]) => {
    const cut = cutByUser.has(id) || parents.some((parent) => absent.has(parent) && !wanted.has(parent));
    return wanted.has(id) && cut ? id : [];
  });
  // The boundary goes first, so that no reader ever finds a commit without its parent.
  if (boundary.length > 0) {
    const all = new Set([...(await shallowCommits(store.gitDir)), ...boundary]);
    await writeDurably(join(store.gitDir, "shallow"), asLines([...all]));
  }
  await importObjects(store, checkout, objects.map(idOf));
  return true;
}

/** Copies those of `ids` that the store lacks, all or none. */
export async function importObjects(store: Store, checkout: Checkout, ids: readonly string[]): Promise<void> {
  const wanted = await missingObjects(store.git, ids);
  if (wanted.length === 0) return;
  const source = borrowing(store, checkout);
  if ((await missingObjects(source, wanted)).length > 0) throw incompleteClone();
  await source.run(["pack-objects", "-q", "--window=0", join(store.objects, "pack/pack")], { input: asLines(wanted) });
}

function incompleteClone(): WorkspaceError {
  return new WorkspaceError(
    "unsupported_repository",
    "The repository lacks the contents of some tracked files, as a sparse partial clone does. " +
      "Fetch them with: git sparse-checkout disable",
  );
}

/** Gives the user's repository every object of `commit` and its history that it lacks. */
export async function exportCommit(store: Store, checkout: Checkout, commit: string): Promise<void> {
  const theirs = usersObjects(store, checkout);
  const objects = await store.git.lines(["rev-list", "--objects", "--no-object-names", commit]);
  const wanted = await missingObjects(theirs, objects);
  if (wanted.length === 0) return;

  const cutByUser = new Set(await shallowCommits(checkout.commonDir));
  const boundary = (await shallowCommits(store.gitDir)).filter((id) => wanted.includes(id) && !cutByUser.has(id));
  for (const id of boundary) {
    const [header = ""] = (await store.git.text(["cat-file", "commit", id])).split("\n\n", 1);
    const parents = [...header.matchAll(/^parent (\w+)$/gm)].map((match) => match[1] ?? "");
    if ((await missingObjects(theirs, parents)).length === 0) continue;
    throw new WorkspaceError(
      "history_missing",
      "The history that this run started from is no longer in your repository, so it cannot have a branch there. " +
        "The work is safe: apply it to the checkout instead.",
    );
  }

  await store.withScratch(async (scratch) => {
    const name = await store.git.text(["pack-objects", "-q", join(scratch, "out")], { input: asLines(wanted) });
    const input = await readFile(join(scratch, `out-${name}.pack`));
    await checkout.git.run(wanted.length < UNPACK_LIMIT ? ["unpack-objects", "-q"] : ["index-pack", "--stdin"], {
      input,
    });
  });
}
