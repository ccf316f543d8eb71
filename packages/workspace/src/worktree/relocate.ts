import { posix } from "node:path";
import { type BytePath, isWithin } from "../paths.js";

/** A folder and the place of its copy. Both are absolute. */
export interface Move {
  from: BytePath;
  to: BytePath;
}

/**
 * The target for the copy of a symbolic link. A link into a moved folder follows the first such move, and any other
 * still leads where it did. `canonical` resolves links among the folders of a path.
 */
export function relocateLink(options: {
  link: Move;
  target: BytePath;
  moves: readonly Move[];
  canonical(path: BytePath): BytePath;
}): BytePath {
  const { link, target, moves, canonical } = options;
  const original = posix.resolve(posix.dirname(link.from), target);
  const moved = (path: BytePath): BytePath | undefined => {
    const move = moves.find(({ from }) => isWithin(from, path));
    return move && move.to + path.slice(move.from.length);
  };
  const destination = moved(original) ?? moved(canonical(original)) ?? moved(canonical(`${original}/.`));
  if (destination === undefined) return posix.isAbsolute(target) ? target : original;
  const folder = posix.dirname(link.to);
  return posix.resolve(folder, target) === destination ? target : posix.relative(folder, destination) || ".";
}

const INSTALLED = /\/\.?bin\/[^/]+$|\.(pth|egg-link)$|\/(__editable__[^/]*\.py|_editable[^/]*\.py|pyvenv\.cfg)$/;
const BUILD_RULES = /\.(ninja|make|cmake|d|internal)$|\/(Makefile2?|compile_commands\.json)$/;

/** Installers write absolute paths in launchers and the records of editable installs, and generators write them anywhere. */
export function mayHoldPaths(path: BytePath, { bytes, isGenerated }: { bytes: number; isGenerated: boolean }): boolean {
  if (bytes > 2 ** 20) return isGenerated && bytes < 2 ** 28 && BUILD_RULES.test(path);
  return isGenerated || INSTALLED.test(path);
}

/** Rewrites the paths in a script or record. Binary files come back unchanged. */
export function relocateText(bytes: string, moves: readonly Move[]): string {
  if (bytes.includes("\0")) return bytes;
  const folders = moves.map(({ from }) => from.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const pattern = new RegExp(`(?:(?<![\\w.-])|(?<=(?<!\\w)-[IL]))(${folders})(?![\\w.-])`, "g");
  const replace = (text: string): string =>
    text.replace(pattern, (folder) => moves.find(({ from }) => from === folder)?.to ?? folder);

  // The kernel cuts a `#!` line at a space or at its length limit. This header is both shell and a Python string.
  const [line, interpreter = "", flags = ""] = /^#!(\/\S*\/python[\d.]*)( .*)?\n/.exec(bytes) ?? [];
  const moved = replace(interpreter);
  if (!line || moved === interpreter || (!/\s/.test(moved) && moved.length < 120)) return replace(bytes);
  const program = moved.replace(/["$`\\]/g, "\\$&");
  return `#!/bin/sh\n""":"\nexec "${program}"${flags} "$0" "$@"\n"""\n${replace(bytes.slice(line.length))}`;
}
