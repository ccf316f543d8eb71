import { randomUUID } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, readFileSync, type Stats, statfsSync, statSync } from "node:fs";
import { lstat, open, readdir, readFile, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { errnoOf } from "./errors.js";

type Path = string | Buffer;

/** Undefined when nothing is there, also when a parent is a file. */
export function lstatIfPresent(path: Path): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errnoOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** The names in a folder, in order. None if it cannot be read. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** The text of a file of up to 1 MB. Empty for any other, for a binary one, and for one that cannot be read. */
export function textOf(path: string): string {
  try {
    const stats = statSync(path);
    const text = stats.isFile() && stats.size <= 1e6 ? readFileSync(path, "utf8") : "";
    return text.includes("\0") ? "" : text;
  } catch {
    return "";
  }
}

/** Removes a file or folder, even one with read-only folders inside. It follows no symbolic link. */
export async function removeTree(path: Path): Promise<void> {
  if (!lstatIfPresent(path)) return;
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    unlockFolders(Buffer.from(path));
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

function unlockFolders(path: Buffer): void {
  if (!lstatIfPresent(path)?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path, "buffer")) unlockFolders(Buffer.concat([path, Buffer.from("/"), name]));
}

/**
 * The space that a file or folder takes on disk. It follows no link, and counts nothing that it cannot read. Calls that
 * share `counted` count a file with several names once.
 */
export async function diskUsage(path: Path, counted = new Set<number>()): Promise<number> {
  const stats = await lstat(path).catch(() => undefined);
  if (stats?.isFile() && counted.has(stats.ino)) return 0;
  if (stats?.isFile() && stats.nlink > 1) counted.add(stats.ino);
  const names = stats?.isDirectory() ? await readdir(path, "buffer").catch(() => []) : [];
  const inside = await Promise.all(
    names.map((name) => diskUsage(Buffer.concat([Buffer.from(path), Buffer.from("/"), name]), counted)),
  );
  return inside.reduce((sum, bytes) => sum + bytes, (stats?.blocks ?? 0) * 512);
}

/** The bytes of a file, one character each, or "" if it cannot be read. */
export function readOptional(path: string): Promise<string> {
  return readFile(path, "latin1").catch(() => "");
}

/** Replaces a file in one step, and returns once it is on disk. */
export async function writeDurably(path: string, text: string): Promise<void> {
  // Git passes over names that end in `.lock`.
  const temporary = `${path}.${randomUUID()}.lock`;
  const file = await open(temporary, "wx");
  try {
    await file.writeFile(text);
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(temporary, path);
  await flush(dirname(path));
}

export async function flush(path: string): Promise<void> {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}

/** A step that fails removes what it had written, so a disk that was full may have this much room again. */
const NEARLY_FULL_BYTES = 64e6;

/** A sentence for the message of a failure, if the disk that holds `path` is nearly full. */
export function fullDiskNote(path: string): string | undefined {
  try {
    const { bavail, bsize, blocks } = statfsSync(path);
    if (blocks === 0 || bavail * bsize > NEARLY_FULL_BYTES) return undefined;
    return `The disk has only ${((bavail * bsize) / 1e6).toFixed(1)} MB free. Make room there; "espalier prune" may help.`;
  } catch {
    return undefined;
  }
}
