import { realpathSync, type Stats, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { isAbsolute } from "node:path";
import { credentialPaths, type Environment } from "./secrets.js";

/** Follows links. Undefined when the path is absent or cannot be looked at. */
export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** The real paths of those that are absolute and exist, each once. */
export function realPaths(paths: readonly string[]): string[] {
  const resolved = [...new Set(paths)].flatMap((path) => {
    try {
      return isAbsolute(path) && statOf(path) ? realpathSync.native(path) : [];
    } catch {
      return [];
    }
  });
  return [...new Set(resolved)];
}

/** Programs differ in which of these they take for the home folder. */
export function homes(env: Environment): string[] {
  const found = [homedir(), env.HOME ?? ""];
  try {
    found.push(userInfo().homedir);
  } catch {
    // A container's user may have no account.
  }
  return [...new Set(found.filter((home) => isAbsolute(home)))];
}

/** The real paths of the credential files and folders that exist, for this process and for one with `env`. */
export const presentCredentials = (env: Environment): string[] =>
  realPaths(homes(env).flatMap((home) => [...credentialPaths(home, process.env), ...credentialPaths(home, env)]));
