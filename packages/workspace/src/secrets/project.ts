import { type Dirent, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { includedPaths } from "../checkout/include.js";
import { secretValuesIn } from "./values.js";

/** A larger file is data, not settings. */
const MAX_FILE_BYTES = 256 * 1024;
/** How many entries of one included folder are looked at, nearest to its top first. */
const MAX_ENTRIES = 2000;

const DOTENV = /^\.env(rc)?($|\.)/;
const EXAMPLE = /\.(example|sample|template|dist)$/;
const SETTINGS =
  /(^|\.)env|secret|credential|token|passw|^id_|^\.\w+rc$|\.(pem|key|p12|pfx|jks|json|ya?ml|ini|toml|conf|cfg|properties)$/i;

/** The secret values in the `.env` files of the folder `cwd`, and in the files and folders of `include`. */
export function secretValuesOfProject(cwd: string, include: readonly string[] = []): string[] {
  const dotenv = entriesOf(cwd).flatMap(({ name }) => (DOTENV.test(name) && !EXAMPLE.test(name) ? name : []));
  const files = [...dotenv, ...includedPaths(cwd, include)]
    .map((path) => resolve(cwd, path))
    .flatMap((path) => [path, ...filesBelow(path)]);
  return [...new Set(files.flatMap((file) => secretValuesIn(file, textOf(file))))];
}

/** The files in a folder, at any depth, whose names suggest keys or settings. */
export function filesBelow(top: string): string[] {
  const [folders, files] = [[top], [] as string[]];
  let seen = 0;
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      if (++seen > MAX_ENTRIES) return files;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      else if (SETTINGS.test(entry.name) || /secret|credential|keys/i.test(folder.slice(top.lastIndexOf("/"))))
        files.push(path);
    }
  }
  return files;
}

/** Nothing, for a path that is no folder or cannot be read. */
function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Nothing, for what is no small file or cannot be read. Reading a named pipe would never end. */
function textOf(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(file, "utf8") : "";
  } catch {
    return "";
  }
}
