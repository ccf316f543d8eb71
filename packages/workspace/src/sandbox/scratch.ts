import { lstatSync, mkdirSync, realpathSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WorkspaceError } from "../errors.js";
import { realPaths } from "./host-files.js";

const nameOfRoot = (): string => `espalier-${process.getuid?.() ?? "user"}`;

/** The temporary folder that macOS gives a user has so long a path that no socket's would fit below it. */
export const shortTemp = (folder: string): string =>
  folder.startsWith("/private/var/folders/") ? "/private/tmp" : folder;

/**
 * The folder that holds the temporary folders of all of this user's runs. A sandbox hides it whole, and so also hides
 * the folders that other runs make after the command has started.
 */
export function scratchRoot(): string {
  const root = join(shortTemp(realpathSync.native(tmpdir())), nameOfRoot());
  if (!lstatSync(root, { throwIfNoEntry: false })) mkdirSync(root, { recursive: true, mode: 0o700 });
  const stats = lstatSync(root);
  if (stats.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid) && !(stats.mode & 0o022)) return root;
  throw new WorkspaceError(
    "sandbox_unavailable",
    `${root} must be a folder that only you can write in. Remove it, or set TMPDIR to another folder.`,
  );
}

/** A new, empty folder that no confined command can read unless the folder is given to it. The caller removes it. */
export const makeScratch = (): Promise<string> => mkdtemp(`${scratchRoot()}/`);

/** Those that exist. Another run may have been started without this one's `TMPDIR`. */
export const scratchRoots = (): string[] => realPaths([tmpdir(), "/tmp"].map((folder) => join(folder, nameOfRoot())));
