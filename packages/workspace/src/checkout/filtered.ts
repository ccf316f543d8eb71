// Files whose blobs are not their contents: those of Git LFS, and those with a filter program of the user's.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { lstatIfPresent } from "../files.js";
import type { Git } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { type Entry, isRegular, type Listing, listingOf, MODE } from "../git/listing.js";
import { type BytePath, inBrief, isUnderAny, onDisk, toCaller } from "../paths.js";
import { withAttributes } from "../store/attributes.js";
import {
  copyObjects,
  hasObject,
  lfsFilesAmong,
  lfsFolderOf,
  type Pointer,
  pointersAt,
  readPointers,
  storeAsPointers,
} from "../store/lfs.js";
import { missingObjects, type Store } from "../store/store.js";
import { usersObjects } from "../store/transfer.js";
import type { Snapshot } from "../types.js";
import type { Checkout } from "./checkout.js";
import { clean, encrypts, type FilterSource, withProgram } from "./filter-programs.js";

interface Source {
  checkout: Checkout;
  rules: FileRules;
  commit: string;
}

/**
 * Stores those of the files at `paths` that have a filter, as `git add` would, and leaves the rest to `read`. `git` sees
 * the files in `root`, and `before` has their last versions.
 */
export async function storeFiltered(
  store: Store,
  options: FilterSource & { git: Git; root: string; paths: readonly BytePath[]; before: Listing["files"] },
): Promise<{ entries: [BytePath, Entry][]; read: BytePath[] }> {
  const { rules, git, root, paths, before } = options;
  const regular = rules.filters ? paths.filter((path) => lstatIfPresent(onDisk(root, path))?.isFile()) : [];
  const cleaned = await clean(store, { ...options, paths: regular });
  const lfs = (await lfsFilesAmong(git, rules, regular)).filter((path) => !cleaned.has(path));
  const onlyKnown = rules.filters?.lfs === "unchanged";
  const ids = new Map([...cleaned, ...(await storeAsPointers(store, { root, paths: lfs, before, onlyKnown }))]);
  const isExecutable = (path: BytePath): boolean =>
    rules.core.filemode === "false"
      ? before.get(path)?.mode === MODE.executable
      : Boolean(statSync(onDisk(root, path)).mode & 0o100);
  return {
    entries: [...ids].map(([path, id]) => [path, { id, mode: isExecutable(path) ? MODE.executable : MODE.file }]),
    read: paths.filter((path) => !ids.has(path)),
  };
}

export interface FilteredFiles {
  /** The LFS files whose contents the store has. */
  lfs: Map<BytePath, Pointer>;
  /** The other LFS files. */
  missing: BytePath[];
  /** The files that a worktree gets through a smudge program. */
  smudged: BytePath[];
  /** The secret files, which it gets as they are stored, since `include` does not name them. */
  encrypted: BytePath[];
}

/** Sorts the commit's filtered files, after giving the store the LFS contents that the user's repository has. */
export async function filteredFilesOf(store: Store, { checkout, rules, commit }: Source): Promise<FilteredFiles> {
  if (!rules.filters) return { lfs: new Map(), missing: [], smudged: [], encrypted: [] };
  const { files } = await store.listing(commit);
  const regular = [...files.keys()].filter((path) => isRegular(files.get(path)));
  const programs = await withProgram({ checkout: checkout.root, rules }, "smudge", regular);
  const named = new Set(checkout.include);
  const isShown = (path: BytePath): boolean => !encrypts(programs.get(path) ?? "") || isUnderAny(named, path);
  const paths = await withAttributes(store, { commit, rules, about: /filter=lfs/ }, (git) =>
    lfsFilesAmong(git, rules, regular),
  );
  const [pointers, to] = [await pointersAt(store, files, paths ?? []), lfsFolderOf(store)];
  const lacking = [...pointers].filter(([, pointer]) => !hasObject(to, pointer));
  if (lacking.length > 0) await copyObjects(new Map(lacking).values(), { from: await usersLfsFolder(checkout), to });
  const missing = lacking.filter(([, pointer]) => !hasObject(to, pointer)).map(([path]) => path);
  for (const path of missing) pointers.delete(path);
  return {
    lfs: pointers,
    missing,
    smudged: [...programs.keys()].filter(isShown),
    encrypted: [...programs.keys()].filter((path) => !isShown(path)),
  };
}

/** What a snapshot says about the files whose contents its worktrees lack. */
export async function findUnreadable(
  store: Store,
  source: Source,
): Promise<Pick<Snapshot, "missingLfsFiles" | "encryptedFiles">> {
  const { missing, encrypted } = await filteredFilesOf(store, source);
  if (missing.length + encrypted.length === 0) return {};
  const { files } = await store.listing(source.commit);
  const shown = (paths: BytePath[]): string[] => {
    const others = new Map(files);
    for (const path of paths) others.delete(path);
    return inBrief(paths, listingOf(others).folders).map((path) => toCaller(source.checkout.prefix, path));
  };
  return {
    ...(missing.length > 0 && { missingLfsFiles: shown(missing) }),
    ...(encrypted.length > 0 && { encryptedFiles: shown(encrypted) }),
  };
}

async function usersLfsFolder({ git, commonDir }: Checkout): Promise<string> {
  const storage = await git.text(["config", "lfs.storage"], { accept: [1] });
  return join(resolve(commonDir, storage || "lfs"), "objects");
}

/** Gives the user's repository the contents for those pointers in the history of `commit` that it lacks. */
export async function exportLfsObjects(store: Store, checkout: Checkout, commit: string): Promise<void> {
  const from = lfsFolderOf(store);
  if (!existsSync(from)) return;
  const objects = await store.git.lines(["rev-list", "--objects", "--no-object-names", commit]);
  const pointers = await readPointers(store.git, await missingObjects(usersObjects(store, checkout), objects));
  await copyObjects(pointers.values(), { from, to: await usersLfsFolder(checkout) });
}
