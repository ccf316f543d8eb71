import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { lstatIfPresent } from "../files.js";
import { hashFiles } from "../git/blobs.js";
import { Git } from "../git/command.js";
import { type Listing, MODE } from "../git/listing.js";
import { type BytePath, childOf, isWithin, nameOf, onDisk, parentOf, toBytes, toText } from "../paths.js";
import { commitNestedEdits } from "../store/nested.js";
import type { Store } from "../store/store.js";
import { changedSince } from "./changes.js";
import type { Slot, SlotRecord } from "./slot.js";

export interface NestedEdits {
  /** The submodules and nested repositories that hold them. */
  repositories: BytePath[];
  /** The files there that are new or changed. */
  written: BytePath[];
  /** The files and folders there that are gone. */
  removed: BytePath[];
}

/** The files at or directly in `path` that differ from the checkout's, which the copy was made from. */
function differences(path: BytePath, { copy, checkout }: { copy: string; checkout: string }): BytePath[] {
  const [now, before] = [copy, checkout].map((root) => lstatIfPresent(onDisk(root, path)));
  if (now?.isFile()) {
    const same = before?.isFile() && readFileSync(onDisk(copy, path)).equals(readFileSync(onDisk(checkout, path)));
    return same ? [] : [path];
  }
  if (!before?.isDirectory()) return [];
  return readdirSync(onDisk(checkout, path), "latin1")
    .map((name) => childOf(path, name))
    .filter((child) => !child.endsWith("/.git") && !lstatIfPresent(onDisk(copy, child)));
}

/** What was written or deleted in submodules and nested repositories since the lease began, but for ignored files. */
export async function findNestedEdits(
  { slot, record, tracked }: { slot: Slot; record: SlotRecord; tracked: Listing },
  ignoredAmong: (paths: readonly BytePath[]) => Promise<BytePath[]>,
): Promise<NestedEdits> {
  const nested = record.mirrors.filter(({ kind }) => kind === "repository").map(({ path }) => path);
  const all = [...new Set([...nested, ...tracked.submodules])];
  const top = `${toBytes(slot.root)}/`;
  const present = all.filter((path) => lstatIfPresent(onDisk(slot.root, path)));
  const touched = await changedSince(slot.copyStamp, { roots: present.map((path) => top + path) });
  if (!touched) return { repositories: all, written: [], removed: [] };

  const suspects = [...touched.map((path) => path.slice(top.length)), ...all.filter((path) => !present.includes(path))];
  const differing = suspects
    .filter((path) => !/\/(\.git|node_modules|__pycache__)(\/|$)/.test(path))
    .flatMap((path) => differences(path, { copy: slot.root, checkout: record.checkout }));
  // A deleted folder is no longer one, so a rule such as `build/` would not match it without the slash.
  const asListed = (path: BytePath): BytePath =>
    lstatIfPresent(onDisk(record.checkout, path))?.isDirectory() ? `${path}/` : path;
  const ignored = new Set(await ignoredAmong(differing.map(asListed)));
  const edits = differing.filter((path) => !ignored.has(asListed(path)));
  return {
    repositories: all.filter((repository) => edits.some((path) => isWithin(repository, path))),
    written: edits.filter((path) => lstatIfPresent(onDisk(slot.root, path))),
    removed: edits.filter((path) => !lstatIfPresent(onDisk(slot.root, path))),
  };
}

/** Saves the edits apart from the worktree's own files. Gives the commit to use as a change's second parent. */
export async function saveNestedEdits(
  store: Store,
  { slot, record }: { slot: Slot; record: SlotRecord },
  { written, removed }: Omit<NestedEdits, "repositories">,
): Promise<string> {
  const gone = await trackedAt(record.checkout, removed);
  const [from, to] = await Promise.all([
    treeOf(store, record.checkout, [...written, ...gone]),
    treeOf(store, slot.root, written),
  ]);
  return commitNestedEdits(store, { from, to });
}

/** The files at or below `paths` that their own repository tracks. A folder's other files may be secrets. */
async function trackedAt(root: string, paths: readonly BytePath[]): Promise<BytePath[]> {
  const files: BytePath[] = [];
  for (const path of paths) {
    const isFolder = lstatIfPresent(onDisk(root, path))?.isDirectory();
    const folder = isFolder ? path : parentOf(path);
    const only = isFolder ? [] : [`:(literal)${toText(nameOf(path))}`];
    const listed = await new Git(join(root, toText(folder))).fields(["ls-files", "-z", "--", ...only], {
      accept: [128],
    });
    files.push(...listed.map((name) => childOf(folder, name)));
  }
  return files;
}

/** A tree of those of `paths` that are regular files, byte for byte. Git would not add a file of another repository. */
async function treeOf(store: Store, root: string, paths: readonly BytePath[]): Promise<string> {
  const files = paths.filter((path) => lstatIfPresent(onDisk(root, path))?.isFile());
  const ids = await hashFiles(store.git, { root, paths: files, write: true });
  const modeAt = (path: BytePath): string => (statSync(onDisk(root, path)).mode & 0o100 ? MODE.executable : MODE.file);
  return store.buildTree({ entries: [...ids].map(([path, id]) => [path, { id, mode: modeAt(path) }]) });
}
