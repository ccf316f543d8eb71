import { existsSync } from "node:fs";
import { isWithin } from "../paths.js";
import type { Environment } from "../sandbox/secrets.js";
import { worktreeAround } from "./slot.js";

const SEARCH_PATHS = ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "PWD"];

/**
 * If `cwd` is in a leased worktree, points the search paths in `env` that lead into the checkout at the worktree.
 * Otherwise an activated virtual environment would go on testing the checkout's code.
 */
export function worktreeEnvironment(cwd: string, env: Environment): Environment {
  const worktree = worktreeAround(cwd);
  if (!worktree) return env;
  const { checkout } = worktree.record;
  const move = (path: string): string => {
    const counterpart = worktree.root + path.slice(checkout.length);
    return isWithin(checkout, path) && existsSync(counterpart) ? counterpart : path;
  };
  const present = SEARCH_PATHS.filter((name) => env[name]);
  return { ...env, ...Object.fromEntries(present.map((name) => [name, env[name]?.split(":").map(move).join(":")])) };
}
