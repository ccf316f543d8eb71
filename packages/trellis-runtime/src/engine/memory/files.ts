// The files that memories are about. A memory names them from the top of the repository, wherever its run began.

import { lstat, readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import type { LearnedOn, ReadFiles } from "@espalier/memory-core";
import type { Workspace } from "@espalier/workspace";
import type { Head, RunFiles } from "../files.js";

/** A larger file is only looked for. */
const maxBytes = 2 ** 18;

export function readFolder(top: string): ReadFiles {
  const read = async (path: string): Promise<[string, string][]> => {
    const file = join(top, posix.join("/", path));
    const stats = await lstat(file).catch(() => undefined);
    if (!stats) return [];
    return [[path, stats.isFile() && stats.size <= maxBytes ? await readFile(file, "utf8").catch(() => "") : ""]];
  };
  return async (paths) => new Map((await Promise.all(paths.map(read))).flat());
}

const folderOf = ({ root, dir }: Workspace): string => `/${posix.relative(root, dir)}`;

export function readCommit(files: RunFiles, head: Head): ReadFiles {
  return async (paths) => {
    const workspace = await files.workspace();
    const seen = new Map(paths.map((path) => [posix.relative(folderOf(workspace), `/${path}`), path]));
    const texts = await workspace.readFiles(await files.commit(head), [...seen.keys()], maxBytes);
    return new Map(Array.from(texts, ([path, text]) => [seen.get(path) as string, text]));
  };
}

/** `changed` is relative to the run's folder. Undefined for a run that has needed no files. */
export async function learnedOn(
  files: RunFiles,
  { commit, changed = [] }: { commit: Head; changed?: readonly string[] },
): Promise<LearnedOn | undefined> {
  if (!files.start) return undefined;
  const workspace = await files.workspace();
  const folder = folderOf(workspace);
  const fromTop = (paths: readonly string[]) =>
    folder === "/" ? paths : paths.map((path) => posix.join(folder, path).slice(1));
  return {
    paths: fromTop(await workspace.listFiles(await files.commit(commit))),
    changed: fromTop(changed),
    after: readCommit(files, commit),
    before: readCommit(files, null),
  };
}
