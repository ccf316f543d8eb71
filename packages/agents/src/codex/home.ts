import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from "node:fs";
import { chmod, copyFile, lstat, realpath, rename, symlink, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { LineSplitter } from "@espalier/workspace";
import { homeOf } from "../cli/environment.js";
import { setupError } from "../failures.js";
import { parseJson } from "../json.js";
import type { Environment } from "../options.js";
import type { Config } from "./config.js";

export const userHomeOf = (env: Environment): string => resolve(env.CODEX_HOME || join(homeOf(env), ".codex"));

/** Loaded on first use, and at once, since an agent's price depends on the user's provider. */
const toml = (): typeof import("smol-toml") => createRequire(import.meta.url)("smol-toml");

export function readUserConfig(userHome: string): Config {
  const file = join(userHome, "config.toml");
  if (!existsSync(file)) return {};
  try {
    return toml().parse(readFileSync(file, "utf8"), { integersAsBigInt: "asNeeded" });
  } catch (error) {
    // The rest of the parser's message quotes the file, which may hold a key.
    throw setupError(`${file} cannot be read: ${(error as Error).message.split("\n")[0]}. Correct it.`);
  }
}

export async function writeConfig(home: string, config: Config): Promise<void> {
  await writeFile(join(home, "config.toml"), toml().stringify(config));
}

/**
 * Runs `use` with the user's login in the private `home`. A refresh token works once, so the login is linked rather
 * than copied: a refresh reaches the user's file and every parallel call at once.
 */
export async function withLogin<T>(
  { home, userHome }: { home: string; userHome: string },
  use: () => Promise<T>,
): Promise<T> {
  if (!existsSync(join(userHome, "auth.json"))) return use();
  const [login, link] = [await realpath(join(userHome, "auth.json")), join(home, "auth.json")];
  await symlink(login, link);
  await symlink(join(userHome, "auth.lock"), join(home, "auth.lock"));
  try {
    return await use();
  } finally {
    // A Codex that saves by renaming has replaced the link with the only valid tokens.
    if ((await lstat(link).catch(() => undefined))?.isFile()) {
      const staged = `${login}.${basename(dirname(home))}`;
      await chmod(link, 0o600);
      await copyFile(link, staged);
      await rename(staged, login);
    }
  }
}

const READ_BYTES = 2 ** 16;

/** Gives a function that yields the entries which the session log in `home` has gained since its last call. */
export function followSessionLog(home: string): () => Iterable<unknown> {
  const folder = join(home, "sessions");
  const list = (): string[] => (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : []);
  const [chunk, decoder] = [Buffer.alloc(READ_BYTES), new StringDecoder()];
  const entries: unknown[] = [];
  const lines = new LineSplitter((line) => entries.push(parseJson(line)));
  let name: string | undefined;
  let offset = 0;
  return function* () {
    name ??= list().find((path) => path.endsWith(".jsonl"));
    const path = name && join(folder, name);
    const size = (path && statSync(path, { throwIfNoEntry: false })?.size) || 0;
    if (!path || size <= offset) return;
    const file = openSync(path, "r");
    try {
      for (let read = 1; read > 0 && offset < size; ) {
        read = readSync(file, chunk, { position: offset });
        offset += read;
        lines.push(decoder.write(chunk.subarray(0, read)));
        yield* entries.splice(0);
      }
    } finally {
      closeSync(file);
    }
  };
}
