import type { Files } from "../types.js";

/** The same files, of which each is read at most once, and a missing one never. */
export function readingOnce(files: Files): Files & { has(path: string): boolean } {
  const paths = new Set(files.paths);
  const texts = new Map<string, Promise<string | null>>();
  return {
    paths: files.paths,
    has: (path) => paths.has(path),
    async read(path) {
      if (paths.has(path) && !texts.has(path)) texts.set(path, files.read(path));
      return texts.get(path) ?? null;
    },
  };
}
