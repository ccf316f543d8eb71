// Git LFS without its program. A commit holds a pointer, and the content is a file that is named after its SHA-256.

import { createHash, randomUUID } from "node:crypto";
import { chmodSync, constants, copyFileSync, createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { chmod, copyFile, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { flush } from "../files.js";
import { hashFiles, readBlobs } from "../git/blobs.js";
import type { Git } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import type { Listing } from "../git/listing.js";
import { type BytePath, onDisk } from "../paths.js";
import { filtersOf } from "./attributes.js";
import type { Store } from "./store.js";

export interface Pointer {
  oid: string;
  size: number;
}

const VERSION = "version https://git-lfs.github.com/spec/v1";
const POINTER = /^oid sha256:([0-9a-f]{64})\nsize (\d+)\n?$/;
export const LARGEST_POINTER_BYTES = 1024;

/** A pointer that names an extension counts as none: only that extension's program could give its content. */
function parsePointer(content: Buffer): Pointer | undefined {
  const [version, ...rest] = content.toString("latin1").split(/\r?\n/);
  const [, oid, size] = (version === VERSION && POINTER.exec(rest.join("\n"))) || [];
  return oid ? { oid, size: Number(size) } : undefined;
}

/** Those of the blobs that are pointers, by id. */
export async function readPointers(git: Git, ids: Iterable<string>): Promise<Map<string, Pointer>> {
  const pointers = new Map<string, Pointer>();
  for (const [id, content] of await readBlobs(git, ids, LARGEST_POINTER_BYTES)) {
    const pointer = parsePointer(content);
    if (pointer) pointers.set(id, pointer);
  }
  return pointers;
}

export async function lfsFilesAmong(git: Git, { filters }: FileRules, paths: readonly BytePath[]): Promise<BytePath[]> {
  const names = await filtersOf(git, filters?.lfs ? paths : []);
  return paths.filter((path) => names.get(path) === "lfs");
}

/** Those of `paths` that are pointers in `files`. */
export async function pointersAt(
  store: Store,
  files: Listing["files"],
  paths: readonly BytePath[],
): Promise<Map<BytePath, Pointer>> {
  const byId = await readPointers(
    store.git,
    paths.flatMap((path) => files.get(path)?.id ?? []),
  );
  const pointers = new Map<BytePath, Pointer>();
  for (const path of paths) {
    const pointer = byId.get(files.get(path)?.id ?? "");
    if (pointer) pointers.set(path, pointer);
  }
  return pointers;
}

/** Where the store keeps contents. It is laid out as `.git/lfs/objects` is. */
export const lfsFolderOf = (store: Pick<Store, "folder">): string => join(store.folder, "lfs");

export const objectPath = (folder: string, { oid }: Pointer): string =>
  join(folder, oid.slice(0, 2), oid.slice(2, 4), oid);

export const hasObject = (folder: string, pointer: Pointer): boolean =>
  statSync(objectPath(folder, pointer), { throwIfNoEntry: false })?.size === pointer.size;

/** Gives the file the content from the store, which must have it. */
export function replacePointer(store: Store, file: Buffer, pointer: Pointer): void {
  const { mode } = statSync(file);
  copyFileSync(objectPath(lfsFolderOf(store), pointer), file, constants.COPYFILE_FICLONE);
  chmodSync(file, mode);
}

async function pointerTo(file: string | Buffer): Promise<Pointer> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const piece of createReadStream(file, { highWaterMark: 2 ** 20 })) {
    hash.update(piece);
    size += piece.length;
  }
  return { oid: hash.digest("hex"), size };
}

/** Without `pointer` the copy is hashed, so a file that changes meanwhile still gets the right name. */
async function addObject(folder: string, file: string | Buffer, pointer?: Pointer): Promise<Pointer> {
  await mkdir(folder, { recursive: true });
  const fresh = join(folder, randomUUID());
  try {
    await copyFile(file, fresh, constants.COPYFILE_FICLONE);
    await chmod(fresh, 0o444);
    const named = pointer ?? (await pointerTo(fresh));
    const path = objectPath(folder, named);
    await Promise.all([flush(fresh), mkdir(dirname(path), { recursive: true })]);
    await rename(fresh, path);
    await flush(dirname(path));
    return named;
  } finally {
    await rm(fresh, { force: true });
  }
}

const COPIES_AT_ONCE = 16;

/** Gives the folder `to` the contents that it lacks and `from` has. */
export async function copyObjects(
  pointers: Iterable<Pointer>,
  { from, to }: { from: string; to: string },
): Promise<void> {
  const wanted = [...pointers].filter((pointer) => !hasObject(to, pointer) && hasObject(from, pointer));
  for (let at = 0; at < wanted.length; at += COPIES_AT_ONCE) {
    const batch = wanted.slice(at, at + COPIES_AT_ONCE);
    await Promise.all(batch.map((pointer) => addObject(to, objectPath(from, pointer), pointer)));
  }
}

/**
 * Keeps the contents of files in `root`, and gives the id of each one's pointer. It leaves out empty files and pointers,
 * which git stores as they are, and with `onlyKnown` all that differ from their versions in `before`.
 */
export async function storeAsPointers(
  store: Store,
  options: { root: string; paths: readonly BytePath[]; before: Listing["files"]; onlyKnown: boolean },
): Promise<Map<BytePath, string>> {
  const { root, paths, before, onlyKnown } = options;
  const ids = new Map<BytePath, string>();
  if (paths.length === 0) return ids;
  const [folder, known] = [lfsFolderOf(store), await pointersAt(store, before, paths)];
  return store.withScratch(async (scratch) => {
    const written: BytePath[] = [];
    for (const path of paths) {
      const file = onDisk(root, path);
      const bytes = statSync(file).size;
      if (bytes === 0 || (bytes <= LARGEST_POINTER_BYTES && parsePointer(await readFile(file)))) continue;
      const hashed = await pointerTo(file);
      if (onlyKnown && known.get(path)?.oid !== hashed.oid) continue;
      const { oid, size } = hasObject(folder, hashed) ? hashed : await addObject(folder, file);
      if (known.get(path)?.oid === oid) ids.set(path, before.get(path)?.id ?? "");
      else await writeFile(join(scratch, String(written.push(path))), `${VERSION}\noid sha256:${oid}\nsize ${size}\n`);
    }
    const names = written.map((_, index) => String(index + 1));
    const hashes = await hashFiles(store.git, { root: scratch, paths: names, write: true });
    for (const [index, path] of written.entries()) ids.set(path, hashes.get(String(index + 1)) ?? "");
    return ids;
  });
}

/** The store's files of contents that none of the objects `ids` points to. */
export async function unusedObjects(store: Store, ids: Iterable<string>): Promise<string[]> {
  const folder = lfsFolderOf(store);
  if (!existsSync(folder)) return [];
  const used = new Set([...(await readPointers(store.git, ids)).values()].map(({ oid }) => oid));
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((file) => !used.has(basename(file)));
}
