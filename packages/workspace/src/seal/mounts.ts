// Which of the host's folders a sealed command finds empty, and what it still sees in them.

import { dirname, join } from "node:path";
import { lstatIfPresent, namesIn } from "../files.js";
import { isWithin, outermost } from "../paths.js";
import { homes, realPaths, statOf } from "../sandbox/host-files.js";
import type { Environment } from "../sandbox/secrets.js";
import type { Seal } from "../types.js";

const SYSTEM_FOLDER = /^(bin|boot|dev|etc|gnu|lib\w*|nix|proc|run|sbin|snap|sys|usr)$/;
/** Places for source code and drives among those. */
const IN_SYSTEM_FOLDERS = ["/usr/src", "/usr/local/src", "/run/media"];

export interface SealedView {
  /** Each is replaced by an empty folder. */
  emptied: string[];
  /** What is mounted in those again. */
  shown: string[];
  /** What is covered although it lies in the system's folders, or in one that is shown or kept. */
  covered: string[];
}

/** Those that exist and give no way into a whole home folder or a `closed` one, with the paths that their links lead to. */
export function showable(
  paths: readonly string[],
  { env, closed }: { env: Environment; closed: readonly string[] },
): string[] {
  const whole = realPaths([...homes(env), "/tmp", "/var/tmp", ...closed]);
  return paths.flatMap((path) => {
    const [real] = realPaths([path]);
    if (!real || whole.some((folder) => isWithin(real, folder))) return [];
    return [path, real].filter((one) => !closed.some((folder) => isWithin(folder, one) || isWithin(folder, real)));
  });
}

export function planSealedView(
  seal: Seal,
  terms: {
    /** Where the worktree is mounted. */
    root: string;
    /** Further folders to empty. */
    emptied: readonly string[];
    /** Further paths to show. */
    shown: readonly string[];
    /** The paths that the caller mounts itself. */
    kept: readonly string[];
  },
): SealedView {
  const isOutside = (path: string): boolean => !isWithin(terms.root, path);
  const tops = namesIn("/").flatMap((name) => (SYSTEM_FOLDER.test(name) ? [] : join("/", name)));
  const shown = [...new Set([...(seal.shown ?? []), ...terms.shown])].filter((path) => isOutside(path) && statOf(path));
  const folders = seal.shown ? [...new Set([...tops, ...IN_SYSTEM_FOLDERS, ...terms.emptied])] : [];
  const emptied = folders.filter((path) => isOutside(path) && lstatIfPresent(path)?.isDirectory());
  const depthIn = (list: readonly string[], path: string): number =>
    Math.max(0, ...list.filter((folder) => isWithin(folder, path)).map(({ length }) => length));
  const mounted = shown.filter((path) => depthIn(emptied, path) > depthIn(shown, dirname(path)));
  // A folder that is shown under a link's name has all its files under that name too.
  const namesOf = (path: string): string[] =>
    mounted.flatMap((name) =>
      realPaths([name]).flatMap((real) =>
        real !== name && isWithin(real, path) ? name + path.slice(real.length) : [],
      ),
    );
  const isSeen = (path: string): boolean => depthIn([...mounted, ...terms.kept], path) >= depthIn(emptied, path);
  const hidden = seal.hidden.filter(statOf).flatMap((path) => [path, ...namesOf(path)]);
  return {
    emptied: emptied.filter((path) => !mounted.includes(path)),
    shown: mounted,
    covered: outermost(hidden.filter((path) => isOutside(path) && isSeen(path))),
  };
}
