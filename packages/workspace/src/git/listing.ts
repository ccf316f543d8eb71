import { type BytePath, parentOf } from "../paths.js";

export const MODE = { file: "100644", executable: "100755", symlink: "120000", submodule: "160000" } as const;

export interface Entry {
  mode: string;
  id: string;
}

export const isRegular = (entry: Entry | null | undefined): boolean =>
  entry?.mode === MODE.file || entry?.mode === MODE.executable;

/** What a commit or an index tracks. Submodules count as files. */
export interface Listing {
  files: ReadonlyMap<BytePath, Entry>;
  folders: ReadonlySet<BytePath>;
  submodules: readonly BytePath[];
  symlinks: readonly BytePath[];
}

export function listingOf(files: ReadonlyMap<BytePath, Entry>): Listing {
  const folders = new Set<BytePath>([""]);
  const submodules: BytePath[] = [];
  const symlinks: BytePath[] = [];
  for (const [path, { mode }] of files) {
    for (let folder = parentOf(path); !folders.has(folder); folder = parentOf(folder)) folders.add(folder);
    if (mode === MODE.submodule) submodules.push(path);
    if (mode === MODE.symlink) symlinks.push(path);
  }
  return { files, folders, submodules, symlinks };
}

export const tracks = (listing: Listing, path: BytePath): boolean =>
  listing.files.has(path) || listing.folders.has(path);

/** Reads the fields of `ls-tree -r -z`. */
export function parseTree(fields: readonly string[]): Listing {
  const files = new Map<BytePath, Entry>();
  for (const field of fields) {
    const tab = field.indexOf("\t");
    const id = field.slice(field.lastIndexOf(" ", tab) + 1, tab);
    files.set(field.slice(tab + 1), { mode: field.slice(0, 6), id });
  }
  return listingOf(files);
}

export interface Difference {
  path: BytePath;
  /** Null where the file is absent. */
  before: Entry | null;
  after: Entry | null;
  /** From `--numstat`. Null for a binary file. */
  lines?: { added: number; removed: number } | null;
}

/** Reads the fields of a diff with `--raw -z --no-renames`, and optionally `--numstat`. */
export function parseDiff(fields: readonly string[]): Difference[] {
  const differences = new Map<BytePath, Difference>();
  const entry = (mode = "", id = ""): Entry | null => (mode === "000000" ? null : { mode, id });
  for (let at = 0; at < fields.length; at++) {
    const field = fields[at] ?? "";
    if (field.startsWith(":")) {
      const [oldMode, newMode, oldId, newId] = field.slice(1).split(" ");
      const path = fields[++at] ?? "";
      differences.set(path, { path, before: entry(oldMode, oldId), after: entry(newMode, newId) });
      continue;
    }
    const [added, removed, ...path] = field.split("\t");
    const difference = differences.get(path.join("\t"));
    if (difference) difference.lines = added === "-" ? null : { added: Number(added), removed: Number(removed) };
  }
  return [...differences.values()];
}

export function listingAfter(listing: Listing, differences: readonly Difference[]): Listing {
  const files = new Map(listing.files);
  for (const { path, after } of differences) {
    if (after) files.set(path, after);
    else files.delete(path);
  }
  return listingOf(files);
}
