import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { isWithin } from "../paths.js";
import type { Environment } from "../sandbox/secrets.js";
import { readRecord, slotAt, TREE } from "./slot.js";

const SEARCH_PATHS = ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "PWD"];

/**
 * If `cwd` is in a leased worktree, points the search paths in `env` that lead into the checkout at the worktree.
 * Otherwise an activated virtual environment would go on testing the checkout's code.
 */
export function worktreeEnvironment(cwd: string, env: Environment): Environment {
  for (let root = resolve(cwd); root !== dirname(root); root = dirname(root)) {
    const checkout = basename(root) === TREE ? readRecord(slotAt(dirname(root)))?.checkout : undefined;
    if (checkout === undefined) continue;
    const move = (path: string): string => {
      const counterpart = root + path.slice(checkout.length);
      return isWithin(checkout, path) && existsSync(counterpart) ? counterpart : path;
    };
    const present = SEARCH_PATHS.filter((name) => env[name]);
    return { ...env, ...Object.fromEntries(present.map((name) => [name, env[name]?.split(":").map(move).join(":")])) };
  }
  return env;
}
