// Where the journals, memories and private repositories of all of this user's projects are, so that a sandbox can hide them.

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { lstatIfPresent } from "../files.js";
import { isWithin } from "../paths.js";
import { homes, realPaths, statOf } from "./host-files.js";
import type { Environment } from "./secrets.js";

/** A folder in the state root, with a link to each state folder that lies elsewhere. */
const ELSEWHERE = ".elsewhere";
/** What Espalier keeps in a state folder. */
const STATE_ENTRY = /^((journal|memory)\.db.*|repository\.json|locations|checkouts|compiled|mined|ui-token)$/;

const defaultRoot = (home: string): string => join(home, ".local", "state", "espalier");

/** The folder that holds one state folder per project. */
export function stateRoot(): string {
  return process.env.XDG_STATE_HOME ? join(process.env.XDG_STATE_HOME, "espalier") : defaultRoot(homedir());
}

function pathsIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** Lets the sandboxes of other runs know of a state folder outside the state root. */
export function noteStateFolder(stateDir: string): void {
  if (realPaths([stateRoot()]).some((root) => isWithin(root, stateDir))) return;
  const links = join(stateRoot(), ELSEWHERE);
  const link = join(links, createHash("sha256").update(stateDir).digest("hex").slice(0, 16));
  try {
    if (lstatIfPresent(link)) return;
    mkdirSync(links, { recursive: true, mode: 0o700 });
    for (const stale of pathsIn(links).filter((path) => !statOf(path))) rmSync(stale, { force: true });
    symlinkSync(stateDir, link);
  } catch {
    // A home folder that cannot be written is a common reason to keep the state elsewhere.
  }
}

/** A state folder that the user chose may hold other things too. Then only Espalier's own entries are state. */
function stateIn(folder: string): string[] {
  const entries = pathsIn(folder);
  const own = entries.filter((path) => STATE_ENTRY.test(path.slice(join(folder, "/").length)));
  return own.length > 0 && own.length === entries.length ? [folder] : own;
}

/** The real paths of all state that exists, as far as this process, one with `env`, or `stateDir` tells of it. */
export function statePaths(env: Environment, stateDir?: string): string[] {
  const moved = env.XDG_STATE_HOME ? [join(env.XDG_STATE_HOME, "espalier")] : [];
  const roots = realPaths([stateRoot(), ...moved, ...homes(env).map(defaultRoot)]);
  const chosen = [stateDir, process.env.ESPALIER_HOME, env.ESPALIER_HOME].filter((path) => path !== undefined);
  const noted = roots.flatMap((root) => pathsIn(join(root, ELSEWHERE)));
  return realPaths([...roots, ...realPaths([...chosen, ...noted]).flatMap(stateIn)]);
}
