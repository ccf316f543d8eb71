import { existsSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { ConfinedProcessOptions } from "../types.js";
import { macVariables } from "./mac-tools.js";
import { type Environment, withoutSecrets } from "./secrets.js";

/** Set inside a git hook, these would point a command's git at the user's repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;

/** Secrets stay only where the caller asked: by `credentials`, or by giving an unconfined process its own `env`. */
export function commandEnvironment(
  { confinement, env }: Pick<ConfinedProcessOptions, "confinement" | "env">,
  inherited: Environment,
): Environment {
  const keepsSecrets = confinement === false ? env !== undefined : confinement.credentials;
  const chosen = keepsSecrets
    ? (env ?? inherited)
    : withoutSecrets(env ?? inherited, confinement ? confinement.env : []);
  return Object.fromEntries(Object.entries(chosen).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
}

/** Programs and data that tools install below the cache folder, and cannot fetch again without a network. */
export const INSTALLED_IN_CACHE = [
  "node/corepack",
  "ms-playwright",
  "Cypress",
  "pypoetry/virtualenvs",
  "huggingface/hub",
  "torch",
];

/** Gives temporary files and caches a place in `folder`, and returns `env` pointing there. */
export async function withPrivateTemp(env: Environment, folder: string): Promise<Environment> {
  const cache = join(folder, ".cache");
  await mkdir(cache, { recursive: true });
  const userCache = env.XDG_CACHE_HOME ?? join(env.HOME ?? homedir(), ".cache");
  for (const path of INSTALLED_IN_CACHE.filter((path) => existsSync(join(userCache, path)))) {
    await mkdir(dirname(join(cache, path)), { recursive: true });
    await symlink(join(userCache, path), join(cache, path));
  }
  return {
    ...env,
    ...(process.platform === "darwin" && (await macVariables(env, folder))),
    TMPDIR: folder,
    TMP: folder,
    TEMP: folder,
    XDG_CACHE_HOME: cache,
    NPM_CONFIG_CACHE: undefined,
    npm_config_cache: join(cache, "npm"),
    npm_config_update_notifier: "false",
    PIP_CACHE_DIR: join(cache, "pip"),
    UV_CACHE_DIR: join(cache, "uv"),
    GOCACHE: join(cache, "go-build"),
    CCACHE_DIR: join(cache, "ccache"),
  };
}
