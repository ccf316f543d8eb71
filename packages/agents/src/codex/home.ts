import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { symlink, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { homeOf } from "../cli/environment.js";
import { followFile, withLinkedFiles } from "../cli/files.js";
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

/** The variables of the `.env` in the user's home of Codex. As in Codex, none of its own switches can be set there. */
export function readUserVariables(userHome: string): Environment {
  const file = join(userHome, ".env");
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return {};
  const variables = Object.entries(parseEnv(readFileSync(file, "utf8")));
  return Object.fromEntries(variables.filter(([name]) => !/^CODEX_/i.test(name)));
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
  await symlink(join(userHome, "auth.lock"), join(home, "auth.lock"));
  return withLinkedFiles(["auth.json"], { home, userHome }, use);
}

/** Gives a function that yields the entries which the session log in `home` has gained since its last call. */
export function followSessionLog(home: string): () => Iterable<unknown> {
  const folder = join(home, "sessions");
  const list = (): string[] => (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : []);
  let newLines: (() => Iterable<string>) | undefined;
  return function* () {
    const name = newLines ? undefined : list().find((path) => path.endsWith(".jsonl"));
    if (name) newLines = followFile(join(folder, name));
    for (const line of newLines?.() ?? []) yield parseJson(line);
  };
}
