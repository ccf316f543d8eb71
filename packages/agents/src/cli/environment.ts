import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import {
  copyRegistrySettings,
  credentialPaths,
  isWithin,
  type PrivatePaths,
  privatePaths,
  withoutSecrets,
} from "@espalier/workspace";
import type { Environment } from "../options.js";

/** Inside a git hook these point at the user's repository. */
const GIT_LOCATIONS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;

/** An agent that could reach the journal could rewrite the record of what it did. */
const JOURNAL = "ESPALIER_DATABASE_URL";

/** This process's environment without the names that match `drop`, then `overrides`, where undefined unsets. */
export function inheritEnvironment({ drop, overrides }: { drop?: RegExp; overrides?: Environment }): Environment {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !drop?.test(name) && name !== JOURNAL && !GIT_LOCATIONS.test(name),
  );
  const merged = Object.entries({ ...Object.fromEntries(inherited), ...overrides });
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}

export const homeOf = (env: Environment): string => env.HOME || homedir();

/** The variables that the CLI may see but its commands may not. */
export function secretNames(env: Environment): string[] {
  const harmless = withoutSecrets(env);
  return Object.keys(env).filter((name) => !(name in harmless));
}

const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));

/** The real paths of the credential files and folders that exist. */
function existingCredentials(env: Environment): string[] {
  const listed = [...credentialPaths(homeOf(env), env), ...credentialPaths(homedir(), process.env)];
  return listed.filter((path) => existsSync(path)).map((path) => realpathSync(path));
}

/** What a CLI's own sandbox has to hide from commands at `cwd`, and what has to stay readable inside that. */
export function readLimits({ command, env }: { command: string; env: Environment }, cwd: string): PrivatePaths {
  const project = privatePaths({ cwd, env, programs: [command] });
  return {
    ...project,
    hidden: outermost([...existingCredentials(env), ...project.hidden]),
    revealed: project.revealed.filter((path) => realpathSync(path) === path),
  };
}

/** Sends the writes of common tools to `temp`, since a confined command cannot write in the home folder. */
const cachesIn = (temp: string): Record<string, string> => ({
  TMPDIR: temp,
  npm_config_cache: join(temp, "npm"),
  npm_config_update_notifier: "false",
  PIP_CACHE_DIR: join(temp, "pip"),
  UV_CACHE_DIR: join(temp, "uv"),
  GOCACHE: join(temp, "go-build"),
  CCACHE_DIR: join(temp, "ccache"),
});

/** The variables that let common tools work in a CLI's sandbox. It writes the files that they name in `temp`. */
export const toolVariables = async (
  env: Environment,
  temp: string,
  sandbox: { network: boolean },
): Promise<Record<string, string>> => ({
  ...cachesIn(temp),
  // Java ignores TMPDIR, and a CLI's sandbox leaves /tmp read-only.
  JAVA_TOOL_OPTIONS: `${withoutSecrets(env).JAVA_TOOL_OPTIONS ?? ""} "-Djava.io.tmpdir=${temp}"`.trim(),
  ...(await copyRegistrySettings(env, temp, sandbox)),
});
