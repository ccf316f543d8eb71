import { randomUUID } from "node:crypto";
import {
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { messageOf, WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import { type Difference, MODE } from "../git/listing.js";
import { ancestorsOf, type BytePath, childOf, isWithin, onDisk, parentOf } from "../paths.js";

/**
 * Makes `changes` in `root`, taking new files from `staged`. On any failure it puts everything back and throws
 * `apply_failed`. Folders that become empty go, except `keepFolder` and those above it.
 */
export function replaceFiles(options: {
  root: string;
  staged: string;
  changes: readonly Difference[];
  keepFolder: BytePath;
}): void {
  const { root, staged, changes, keepFolder } = options;
  const deleted = changes.filter(({ after }) => !after).map(({ path }) => path);
  const edit = new Edit(root);
  try {
    for (const path of deleted) edit.setAside(path);
    for (const change of changes) if (change.after) edit.write(change, onDisk(staged, change.path));
  } catch (cause) {
    const outcome = edit.undo()
      ? "Nothing was applied."
      : `Not all could be put back: the originals are beside their files, named ${ASIDE}*.`;
    const problem = `Could not write in the checkout (${messageOf(cause)}). ${outcome} Fix that, then apply again.`;
    throw new WorkspaceError("apply_failed", problem, { cause });
  }
  edit.finish();
  for (const folder of deleted.flatMap((path) => ancestorsOf(path).reverse())) {
    if (!isWithin(folder, keepFolder) && edit.isPlainFolder(folder)) attempt(() => rmdirSync(onDisk(root, folder)));
  }
}

const ASIDE = ".espalier-";

/** Old files are only renamed until `finish`, so that `undo` needs no free space. */
class Edit {
  readonly #root: string;
  readonly #undo: (() => void)[] = [];
  readonly #aside: BytePath[] = [];

  constructor(root: string) {
    this.#root = root;
  }

  setAside(path: BytePath): void {
    const aside = this.#sibling(path);
    this.#rename(path, aside);
    this.#aside.push(aside);
  }

  write({ path, before, after }: Difference, source: Buffer): void {
    for (const folder of ancestorsOf(path).map((folder) => onDisk(this.#root, folder))) {
      if (lstatIfPresent(folder)?.isDirectory()) continue;
      mkdirSync(folder);
      this.#undo.push(() => rmdirSync(folder));
    }
    const fresh = this.#sibling(path);
    const file = onDisk(this.#root, fresh);
    const old = lstatIfPresent(onDisk(this.#root, path));
    this.#undo.push(() => rmSync(file, { force: true }));
    if (lstatSync(source).isSymbolicLink()) {
      symlinkSync(readlinkSync(source, "buffer"), file);
    } else {
      copyFileSync(source, file, constants.COPYFILE_EXCL);
      if (old?.isFile()) chmodSync(file, permissionsAfter(old.mode, before?.mode, after?.mode));
    }
    if (old) this.setAside(path);
    this.#rename(fresh, path);
  }

  /** False if a step could not be reversed. */
  undo(): boolean {
    return this.#undo.toReversed().map(attempt).every(Boolean);
  }

  finish(): void {
    for (const path of this.#aside.filter((path) => this.isPlainFolder(parentOf(path)))) {
      attempt(() => rmSync(onDisk(this.#root, path), { recursive: true }));
    }
  }

  isPlainFolder(path: BytePath): boolean {
    return [...ancestorsOf(path), path].every((folder) => lstatIfPresent(onDisk(this.#root, folder))?.isDirectory());
  }

  #sibling(path: BytePath): BytePath {
    return childOf(parentOf(path), ASIDE + randomUUID());
  }

  #rename(from: BytePath, to: BytePath): void {
    renameSync(onDisk(this.#root, from), onDisk(this.#root, to));
    this.#undo.push(() => renameSync(onDisk(this.#root, to), onDisk(this.#root, from)));
  }
}

/** A file keeps its permissions, but for a change to its executable bit. */
function permissionsAfter(current: number, before?: string, after?: string): number {
  const bits = current & 0o777;
  if (before === after) return bits;
  return after === MODE.executable ? bits | ((bits & 0o444) >> 2) : bits & ~0o111;
}

function attempt(step: () => void): boolean {
  try {
    step();
    return true;
  } catch {
    return false;
  }
}
