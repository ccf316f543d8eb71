import { execFile } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { splitFields } from "../git/command.js";
import { type BytePath, literalPattern, toText } from "../paths.js";

const ROOTS_PER_CALL = 200;

/** Writes a file whose time is not before any change made so far, and is before every change made later. */
export async function markTime(stamp: string): Promise<void> {
  const touch = (path: string): bigint => {
    writeFileSync(path, ".");
    return statSync(path, { bigint: true }).mtimeNs;
  };
  const marked = touch(stamp);
  while (touch(`${stamp}.tick`) === marked) await sleep(1);
}

/**
 * The paths at or below `roots` whose status changed after `stamp`, or null if that cannot be told. No program can set
 * a status time back, and `find` reads them several times faster than Node does. All paths are absolute.
 */
export async function changedSince(
  stamp: string,
  { roots, prune }: { roots: readonly BytePath[]; prune?: string },
): Promise<BytePath[] | null> {
  const marked = statSync(stamp, { throwIfNoEntry: false });
  if (!marked || marked.mtimeMs > Date.now() + 1000) return null;
  const skip = prune === undefined ? [] : ["-path", literalPattern(prune), "-prune", "-o"];
  let changed: BytePath[] = [];
  for (let at = 0; at < roots.length; at += ROOTS_PER_CALL) {
    const args = [...roots.slice(at, at + ROOTS_PER_CALL).map(toText), ...skip, "-cnewer", stamp, "-print0"];
    const output = await new Promise<Buffer | null>((resolve) => {
      const options = { cwd: "/", encoding: "buffer", maxBuffer: Number.POSITIVE_INFINITY } as const;
      execFile("find", args, options, (error, stdout) => resolve(error ? null : stdout));
    });
    if (!output) return null;
    changed = changed.concat(splitFields(output));
  }
  return changed;
}
