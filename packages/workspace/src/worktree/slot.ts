import { readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { FileRules } from "../git/folder.js";
import type { BytePath } from "../paths.js";
import type { Seal } from "../types.js";
import type { Mirror } from "./mirror.js";

const TREE = "tree";
/** A slot whose name starts with this is used at its own path, and has folders that stand for those above the checkout. */
export const RELOCATED_PREFIX = "r";
const ABOVE = "_/_/_";

/** The paths of one place in the pool. An agent gets `root` and reads `objects`; the rest is out of its reach. */
export interface Slot {
  folder: string;
  root: string;
  /** Holds `objects`, and nothing that outlasts a lease. */
  history: string;
  /** The objects of the leased commit and its history, which git in the worktree reads. */
  objects: string;
  /** The git folder through which we read and reset the worktree. */
  gitDir: string;
  /** Holds the `SlotRecord`, and exists only while the worktree is fully prepared. */
  record: string;
  /** Holds the `FolderPairs` of the mirrors. */
  pairs: string;
  /** Holds what commands write in the home folder and the temporary folders, until the next lease. */
  disposable: string;
  /** What commands at the worktree's own path read beside it: the folders above it, and `standIns`. */
  around?: string;
  /** Holds what leads editable installs and linked packages to the worktree. */
  standIns: string;
  /** Its time is when the environment was last looked at. */
  sourceStamp: string;
  /** Its time is when the worktree was handed out. */
  copyStamp: string;
}

export function slotAt(folder: string): Slot {
  const around = basename(folder).startsWith(RELOCATED_PREFIX) ? join(folder, "at") : undefined;
  return {
    folder,
    root: around ? join(around, ABOVE, TREE) : join(folder, TREE),
    around,
    standIns: join(folder, "at", "stand-ins"),
    history: join(folder, "history"),
    objects: join(folder, "history", "objects"),
    gitDir: join(folder, "git"),
    record: join(folder, "espalier-worktree.json"),
    pairs: join(folder, "folders.json"),
    disposable: join(folder, "disposable"),
    sourceStamp: join(folder, "source-stamp"),
    copyStamp: join(folder, "copy-stamp"),
  };
}

/** What a worktree was prepared with. */
export interface SlotRecord {
  checkout: string;
  /** What a task must not read: the checkout, the repository that it belongs to, and the state folder. */
  privateFolders: string[];
  stateDir: string;
  seal?: Seal;
  commit: string;
  rules: FileRules;
  /** The `.gitattributes` files of the commit, and their ids. */
  attributes: string;
  include: readonly BytePath[];
  prefix: BytePath;
  /** All that the worktree has from the environment, as copies or through an overlay. */
  mirrors: Mirror[];
  /** The paths of the `mirrors` that are copies. */
  copied: BytePath[];
  /** The paths that commands get from the checkout itself, since they are too large to copy. */
  large: BytePath[];
  /** The secret and large files of the checkout that the worktree lacks. */
  withheld?: BytePath[];
  /** Whether commands get overlays. */
  overlays: boolean;
  /** The folder of ignored files that lies below the worktree in an overlay. */
  lower?: string;
  /** Tells each tracked folder that holds ignored files from one that a task has put in its place. */
  holders: Record<BytePath, string>;
  /** The build outputs that were left out, since the commit has changed their sources. */
  stale: BytePath[];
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

/** The prepared worktree that `path` lies in, if any. */
export function worktreeAround(path: string): { root: string; slot: Slot; record: SlotRecord } | undefined {
  for (let root = resolve(path); root !== dirname(root); root = dirname(root)) {
    const folder = basename(root) === TREE && dirname(root).replace(new RegExp(`/at/${ABOVE}$`), "");
    const slot = folder && slotAt(folder);
    const record = slot && slot.root === root && readRecord(slot);
    if (slot && record) return { root, slot, record };
  }
  return undefined;
}
