import { constants, lstatSync, readdirSync } from "node:fs";
import { copyFile, mkdir, readlink, symlink } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../paths.js";
import { realPaths } from "./host-files.js";
import type { Policy } from "./policy.js";

const TMP = "/tmp";
/** Each mount costs bubblewrap more than the one before. */
const MAX_MOUNTS = 128;
const MAX_COPIES = 128;
const MAX_COPY_BYTES = 64 * 1024;

/** A folder that takes the place of `/tmp`. What the host has there is mounted in it, read-only. */
export interface PrivateTmp {
  folder: string;
  mounts: readonly string[];
}

export interface TmpEntry {
  path: string;
  kind: "link" | "file" | "socket" | "other";
  bytes: number;
  changedMs: number;
}

/**
 * Small files are copied, so that a test can overwrite one that it left in `/tmp` when it ran in the checkout. Where
 * there are too many entries, those that `mentions` names are kept, and then the newest.
 */
export function planTmp(entries: readonly TmpEntry[], mentions: string): { copies: TmpEntry[]; mounts: string[] } {
  const named = new Set(entries.filter(({ path }) => mentions.includes(path)));
  const ranked = [...entries].sort((a, b) => Number(named.has(b)) - Number(named.has(a)) || b.changedMs - a.changedMs);
  const first = (list: TmpEntry[], count: number): TmpEntry[] =>
    list.filter((entry, at) => at < count || named.has(entry));
  const isCopied = ({ kind, bytes }: TmpEntry): boolean =>
    kind === "link" || (kind === "file" && bytes <= MAX_COPY_BYTES);
  return {
    copies: first(ranked.filter(isCopied), MAX_COPIES),
    mounts: first(
      ranked.filter((entry) => !isCopied(entry)),
      MAX_MOUNTS,
    ).map(({ path }) => path),
  };
}

function listTmp(): TmpEntry[] {
  return readdirSync(TMP).flatMap((name): TmpEntry[] => {
    const path = join(TMP, name);
    try {
      const stats = lstatSync(path);
      // A copy of another user's file would shed its owner, and with it the limits on reading it.
      const isOwnFile = stats.isFile() && stats.uid === process.getuid?.();
      const kind = stats.isSymbolicLink() ? "link" : isOwnFile ? "file" : stats.isSocket() ? "socket" : "other";
      return [{ path, kind, bytes: stats.size, changedMs: stats.ctimeMs }];
    } catch {
      return [];
    }
  });
}

/**
 * Fills `folder` to stand in for `/tmp`. `mentions` are the strings that the command is given. Undefined when `/tmp`
 * is no plain folder, or when the policy already decides about all of it.
 */
export async function preparePrivateTmp(
  folder: string,
  { policy, mentions }: { policy: Policy; mentions: readonly string[] },
): Promise<PrivateTmp | undefined> {
  const bound = (policy.binds ?? []).map(({ path }) => path);
  const isDecided = [...policy.writable, ...policy.hiddenFolders, ...bound].some((path) => isWithin(path, TMP));
  if (isDecided || realPaths([TMP])[0] !== TMP) return undefined;
  const hidden = new Set([...policy.hiddenFolders, ...policy.hiddenFiles]);
  const shown = listTmp().filter(({ path, kind }) => !hidden.has(path) && (kind !== "socket" || policy.hostServices));
  const { copies, mounts } = planTmp(
    shown,
    [policy.cwd, ...bound, ...policy.writable, ...policy.revealed, ...mentions].join("\0"),
  );
  await mkdir(folder);
  // An entry that has gone since the listing is left out.
  await Promise.allSettled(
    copies.map(async ({ path, kind }) => {
      const copy = folder + path.slice(TMP.length);
      await (kind === "link" ? symlink(await readlink(path), copy) : copyFile(path, copy, constants.COPYFILE_EXCL));
    }),
  );
  return { folder, mounts };
}
