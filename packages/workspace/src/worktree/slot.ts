import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { FileRules } from "../git/folder.js";
import type { BytePath } from "../paths.js";
import type { Mirror } from "./mirror.js";

export const TREE = "tree";

/** One place in the pool. An agent gets `root` alone; the rest is out of its reach. */
export function slotAt(folder: string) {
  return {
    folder,
    root: join(folder, TREE),
    /** The git folder through which we read and reset the worktree. */
    gitDir: join(folder, "git"),
    /** Exists only while the worktree is fully prepared. */
    record: join(folder, "espalier-worktree.json"),
    pairs: join(folder, "folders.json"),
    /** When the checkout was last looked at. */
    sourceStamp: join(folder, "source-stamp"),
    /** When the worktree was handed out. */
    copyStamp: join(folder, "copy-stamp"),
  };
}

export type Slot = ReturnType<typeof slotAt>;

/** What a worktree was prepared with. */
export interface SlotRecord {
  checkout: string;
  commit: string;
  rules: FileRules;
  /** The `.gitattributes` files of the commit, and their ids. */
  attributes: string;
  include: readonly BytePath[];
  prefix: BytePath;
  mirrors: Mirror[];
  /** Tracked links that lead somewhere else in the worktree than in the commit, with their targets here. */
  links: [BytePath, BytePath][];
  /** Copies are not flushed to disk, so none is trusted after the machine restarts. */
  boot: string | null;
}

export function readRecord(slot: Slot): SlotRecord | undefined {
  try {
    return JSON.parse(readFileSync(slot.record, "utf8"));
  } catch {
    return undefined;
  }
}
