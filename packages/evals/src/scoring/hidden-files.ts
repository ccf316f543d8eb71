import { lstat, mkdir, readdir, readFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { refusal } from "../common.js";

export interface HiddenFile {
  /** Where it is kept, with no symbolic link on the way. */
  source: string;
  /** Where it goes in the worktree. */
  path: string;
  content: Buffer;
  mode: number;
}

const maxBytes = 64 * 2 ** 20;

/** A file goes to the top of the worktree's folder, and a folder's files keep their places below it. */
export async function readHidden(top: string): Promise<HiddenFile[]> {
  const found = await stat(top).catch(() => undefined);
  if (!found) throw refusal(`There are no hidden files at ${top}. The path is relative to the file that names it.`);
  const paths = found.isDirectory() ? (await readdir(top, { recursive: true })).sort() : [""];
  const files: HiddenFile[] = [];
  let bytes = 0;
  for (const path of paths.filter((entry) => !entry.split(sep).includes(".git"))) {
    const stats = await stat(join(top, path));
    if (!stats.isFile()) continue;
    bytes += stats.size;
    if (bytes > maxBytes)
      throw refusal(`The hidden files at ${top} are over 64 MB. Name a folder with only the tests.`);
    const source = await realpath(join(top, path));
    files.push({ source, path: path || basename(top), content: await readFile(source), mode: stats.mode });
  }
  if (files.length === 0) throw refusal(`The hidden folder ${top} has no file. Put the tests there.`);
  return files;
}

/** Replaces whatever the agents left in the way. A symbolic link of theirs is never followed. */
export async function layOver(dir: string, files: readonly HiddenFile[]): Promise<void> {
  for (const { path, content, mode } of files) {
    let folder = dir;
    for (const name of path.split(sep).slice(0, -1)) {
      folder = join(folder, name);
      if ((await lstat(folder).catch(() => undefined))?.isDirectory()) continue;
      await rm(folder, { force: true });
      await mkdir(folder);
    }
    await rm(join(dir, path), { force: true, recursive: true });
    await writeFile(join(dir, path), content, { mode, flag: "wx" });
  }
}
