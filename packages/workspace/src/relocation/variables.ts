// Points a command that sees its worktree at the worktree's own path away from the checkout, whose code it would test.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isWithin } from "../paths.js";
import { realPaths } from "../sandbox/host-files.js";
import { CREDENTIAL_VARIABLES, type Environment } from "../sandbox/secrets.js";
import { type Slot, type SlotRecord, worktreeAround } from "../worktree/slot.js";
import { mentionsIn, type Places, quotedAfter, replaceMentions } from "./mentions.js";
import { pathsThatStay, standInsOf } from "./stand-ins.js";
import { toolchainVariables } from "./toolchains.js";

/** These name the user's settings and state, which may lie in the checkout and are no part of the code. */
const USERS_OWN = /^(HOME|TMPDIR|TMP|TEMP|SHELL|XDG_.*|ESPALIER_.*|GIT_CONFIG_.*)$/;

export function placesOf(checkout: string, env: Environment): Places {
  const known = new Map<string, string | undefined>();
  const realPath = (path: string): string | undefined => {
    if (!known.has(path)) known.set(path, realPaths([path])[0]);
    return known.get(path);
  };
  const home = env.HOME ?? homedir();
  return { checkout, home: realPath(home) ?? home, realPath };
}

function mover({ slot, record }: { slot: Slot; record: SlotRecord }, env: Environment) {
  const [places, staying] = [placesOf(record.checkout, env), pathsThatStay(record)];
  return (text: string, quote = (_before: string, path: string): string => path): string => {
    const mentions = mentionsIn(text, places).filter(({ path }) => !staying.some((one) => isWithin(one, path)));
    return replaceMentions(text, mentions, ({ start, folder }) =>
      quote(text.slice(0, start), slot.root + folder.slice(record.checkout.length)),
    );
  };
}

/** A search path with `folder` at its front, if that folder exists. */
function withFirst(name: string, env: Environment, folder: string): Environment {
  const others = env[name]?.split(":").filter((entry) => entry !== folder) ?? [];
  return existsSync(folder) ? { [name]: [folder, ...(env[name] ? others : [])].join(":") } : {};
}

/**
 * If `cwd` is in a leased worktree, points the paths in `env` that lead into the checkout at the worktree, and adds the
 * variables that do the same for editable installs and linked packages.
 */
export function worktreeEnvironment(cwd: string, env: Environment): Environment {
  const worktree = worktreeAround(cwd);
  if (!worktree) return env;
  const move = mover(worktree, env);
  const moved = Object.fromEntries(
    Object.entries(env).map(([name, value]) => [
      name,
      value && !USERS_OWN.test(name) && !CREDENTIAL_VARIABLES.includes(name) ? move(value) : value,
    ]),
  );
  const { programs, packages, python } = standInsOf(worktree.slot);
  return {
    ...moved,
    ...withFirst("PATH", moved, programs),
    ...withFirst("NODE_PATH", moved, packages),
    ...withFirst("PYTHONPATH", moved, python),
    ...toolchainVariables(worktree, moved),
  };
}

/** If `cwd` is in a leased worktree, points the paths in a shell script that lead into the checkout at the worktree. */
export function worktreeScript(cwd: string, script: string, env: Environment): string {
  const worktree = worktreeAround(cwd);
  if (!worktree) return script;
  const moved = mover(worktree, env)(script, quotedAfter);
  const { python } = standInsOf(worktree.slot);
  if (!existsSync(python)) return moved;
  return moved.replace(
    /(?<![\w$])PYTHONPATH=(?=[^\s;])/g,
    (assignment, at: number) => `${assignment}${quotedAfter(moved.slice(0, at), python)}:`,
  );
}
