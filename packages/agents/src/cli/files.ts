// The files in a CLI's private home that outlast the call, or that are read while the CLI writes them.

import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { chmod, copyFile, lstat, realpath, rename, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { LineSplitter } from "@espalier/workspace";

/** Runs `use` with links in the private `home` to those of the user's files that exist. */
export async function withLinkedFiles<T>(
  names: readonly string[],
  { home, userHome }: { home: string; userHome: string },
  use: () => Promise<T>,
): Promise<T> {
  const present = names.filter((name) => existsSync(join(userHome, name)));
  const files = await Promise.all(
    present.map(async (name) => ({ own: await realpath(join(userHome, name)), link: join(home, name) })),
  );
  for (const { own, link } of files) await symlink(own, link);
  try {
    return await use();
  } finally {
    for (const { own, link } of files) {
      // A CLI that saves by renaming has replaced the link with the only valid tokens.
      if (!(await lstat(link).catch(() => undefined))?.isFile()) continue;
      const staged = `${own}.${basename(dirname(home))}`;
      await chmod(link, 0o600);
      await copyFile(link, staged);
      await rename(staged, own);
    }
  }
}

const READ_BYTES = 2 ** 16;

/** Gives a function that yields the whole lines which the file has gained since its last call. It need not exist yet. */
export function followFile(path: string): () => Iterable<string> {
  const [chunk, decoder] = [Buffer.alloc(READ_BYTES), new StringDecoder()];
  const gained: string[] = [];
  const lines = new LineSplitter((line) => gained.push(line));
  let offset = 0;
  return function* () {
    const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (size <= offset) return;
    const file = openSync(path, "r");
    try {
      for (let read = 1; read > 0 && offset < size; ) {
        read = readSync(file, chunk, { position: offset });
        offset += read;
        lines.push(decoder.write(chunk.subarray(0, read)));
        yield* gained.splice(0);
      }
    } finally {
      closeSync(file);
    }
  };
}
