import { readdirSync, type Stats } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { someOf, WorkspaceError } from "../errors.js";
import { lstatIfPresent } from "../files.js";
import { asFields } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { type Difference, isRegular, MODE } from "../git/listing.js";
import { removals } from "../git/staging.js";
import { ancestorsOf, type BytePath, onDisk, toCaller } from "../paths.js";
import { mergeTrees } from "../store/commits.js";
import { hasObject, lfsFilesAmong, lfsFolderOf, pointersAt, replacePointer } from "../store/lfs.js";
import { withLock } from "../store/ownership.js";
import type { Store } from "../store/store.js";
import { withoutUnchanged } from "../store/unchanged.js";
import type { Range } from "../types.js";
import { type Checkout, readIndex } from "./checkout.js";
import { entriesAt, smudge, withProgram } from "./filter-programs.js";
import { storeFiltered } from "./filtered.js";
import { replaceFiles } from "./replace-files.js";

interface Job {
  store: Store;
  checkout: Checkout;
  rules: FileRules;
  scratch: string;
}

/** Merges in the store, from the files that the range touches as they are on disk, tracked or not. */
export function apply(
  store: Store,
  { checkout, rules, range }: { checkout: Checkout; rules: FileRules; range: Range },
): Promise<Difference[]> {
  return withLock(join(store.folder, "apply-lock"), () =>
    store.withScratch(async (scratch) => {
      const job = { store, checkout, rules, scratch };
      const { touched, seen, merged, changes } = await plan(job, range);
      if (changes.length === 0) return [];
      const staged = await stage(job, merged, changes);

      // Nothing is awaited from here on, so the checkout is as checked when it is written.
      const edited = [...seen.keys()].filter(
        (path) => versionOf(seen.get(path)) !== versionOf(fileAt(checkout.root, path)),
      );
      refuse(checkout, edited, "changed while the merge was being made. Apply again.");
      // Where the run adds a file that exists, git sees no conflict if the existing one is empty.
      const added = new Set(touched.filter(({ before }) => !before).map(({ path }) => path));
      const taken = changes.filter(({ path, before }) => before && added.has(path)).map(({ path }) => path);
      refuse(checkout, [...taken, ...obstacles(checkout.root, changes, seen)], IN_THE_WAY);
      replaceFiles({ root: checkout.root, staged, changes, keepFolder: checkout.prefix });
      return changes;
    }),
  );
}

/** Whether `apply` would succeed and change nothing. It writes nothing in the checkout. */
export function isApplied(
  store: Store,
  { checkout, rules, range }: { checkout: Checkout; rules: FileRules; range: Range },
): Promise<boolean> {
  return store.withScratch(async (scratch) => {
    try {
      return (await plan({ store, checkout, rules, scratch }, range)).changes.length === 0;
    } catch (error) {
      if (error instanceof WorkspaceError && error.code === "apply_conflict") return false;
      throw error;
    }
  });
}

interface Plan {
  touched: Difference[];
  /** The touched files, as they were on disk when they were read. */
  seen: Map<BytePath, Stats | undefined>;
  merged: string;
  /** From the checkout to `merged`. */
  changes: Difference[];
}

async function plan(job: Job, range: Range): Promise<Plan> {
  const { store, checkout } = job;
  const touched = await store.diff(range);
  const seen = new Map(touched.map(({ path }) => [path, fileAt(checkout.root, path)]));
  if (touched.length === 0) return { touched, seen, merged: range.from, changes: [] };
  const current = await readCurrent(job, { base: range.from, touched, seen });
  const merged = await mergeOnto(job, current, range);
  return { touched, seen, merged, changes: await store.diff({ from: current, to: merged }, { countLines: true }) };
}

const IN_THE_WAY = "would be overwritten. Move what is there out of the way, then apply again.";

function refuse(checkout: Checkout, files: readonly BytePath[], problem: string): void {
  if (files.length === 0) return;
  const paths = [...new Set(files)].map((path) => toCaller(checkout.prefix, path));
  throw new WorkspaceError("apply_conflict", `Nothing was applied: ${someOf(paths)} ${problem}`, { paths });
}

/** The tree of `base`, with each touched file as it is in the checkout. */
async function readCurrent(
  { store, checkout, rules, scratch }: Job,
  { base, touched, seen }: { base: string; touched: Difference[]; seen: Map<BytePath, Stats | undefined> },
): Promise<string> {
  const index = await readIndex(checkout);
  const refuseWhere = (test: (difference: Difference) => boolean, problem: string): void => {
    const paths = touched.filter(test).map(({ path }) => path);
    refuse(checkout, paths, problem);
  };
  const leftOut = (path: BytePath): boolean => !seen.get(path) && index.sparse.has(path);
  refuseWhere(
    ({ before, after }) => before?.mode === MODE.submodule || after?.mode === MODE.submodule,
    "would change as a submodule, which needs the index. Merge the run's branch instead.",
  );
  refuseWhere(
    ({ path, before, after }) => leftOut(path) && (!after || before?.id !== index.files.get(path)?.id),
    'must be in the sparse checkout. Add the folder with "git sparse-checkout add", then apply again.',
  );
  if (rules.core.ignorecase === "true") {
    const deleted = new Set(touched.filter(({ after }) => !after).map(({ path }) => path.toLowerCase()));
    refuseWhere(
      ({ path, before }) => !before && deleted.has(path.toLowerCase()),
      "would change only in letter case, which this file system ignores. Merge the run's branch instead.",
    );
  }

  const paths = touched.map(({ path }) => path).filter((path) => !leftOut(path));
  const view = store.view({ gitDir: join(scratch, "read"), workTree: checkout.root, rules });
  const entries = removals(paths.filter((path) => !seen.get(path)));
  const present = paths.filter((path) => seen.get(path));
  const { root } = checkout;
  const before = (await store.listing(base)).files;
  const filtered = await storeFiltered(store, { checkout: root, rules, git: view, root, paths: present, before });
  const read = await withoutUnchanged(store, { view, root, commit: base, paths: filtered.read });
  return store.buildTree({ base, entries: [...entries, ...filtered.entries], read }, view);
}

async function mergeOnto(
  { store, checkout, rules, scratch }: Job,
  current: string,
  { from, to }: Range,
): Promise<string> {
  // Two children of `from` make it the merge base, whatever the history between `from` and `to`.
  const side = (tree: string): Promise<string> => store.commit({ tree, parents: [from], message: "Apply" });
  const [ours, theirs] = await Promise.all([side(current), side(`${to}^{tree}`)]);
  // Git reads the checkout's attributes, and writes nothing there.
  const git = store.view({ gitDir: join(scratch, "merge"), workTree: checkout.root, rules });
  const merged = await mergeTrees(git, { ours, theirs }, { "merge.directoryRenames": "false" });
  if ("tree" in merged) return merged.tree;
  refuse(
    checkout,
    merged.conflicts,
    "changed both in the run and in the checkout. Undo or move your version and apply again, or merge the run's branch.",
  );
  throw new WorkspaceError("apply_conflict", "Nothing was applied: the merge failed. Merge the run's branch instead.");
}

/** Writes the new files, with the checkout's line endings and filters, into a folder of their own. */
async function stage(
  { store, checkout, rules, scratch }: Job,
  tree: string,
  changes: readonly Difference[],
): Promise<string> {
  const workTree = join(scratch, "files");
  await mkdir(workTree);
  const git = store.view({ gitDir: join(scratch, "write"), workTree, rules });
  await git.run(["read-tree", tree]);
  const written = changes.filter(({ after }) => after).map(({ path }) => path);
  await git.run(["checkout-index", "-z", "--stdin"], { input: asFields(written) });
  const files = new Map(changes.flatMap(({ path, after }) => (after && isRegular(after) ? [[path, after]] : [])));
  for (const [path, pointer] of await pointersAt(store, files, await lfsFilesAmong(git, rules, [...files.keys()]))) {
    if (hasObject(lfsFolderOf(store), pointer)) replacePointer(store, onDisk(workTree, path), pointer);
  }
  const programs = await withProgram({ checkout: checkout.root, rules }, "smudge", [...files.keys()]);
  await smudge(store, { checkout: checkout.root, files: entriesAt(files, programs.keys()), into: workTree });
  return workTree;
}

/** A file or symbolic link, unless the way to it leads through a link. */
function fileAt(root: string, path: BytePath): Stats | undefined {
  if (!ancestorsOf(path).every((folder) => lstatIfPresent(onDisk(root, folder))?.isDirectory())) return undefined;
  const stats = lstatIfPresent(onDisk(root, path));
  return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
}

const versionOf = (stats?: Stats): string => (stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : "");

/** What the merge did not see, and writing would destroy or pass through. */
function obstacles(root: string, changes: readonly Difference[], seen: Map<BytePath, Stats | undefined>): BytePath[] {
  const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const survivors = (path: BytePath): BytePath[] => {
    const stats = lstatIfPresent(onDisk(root, path));
    if (!stats || removed.has(path)) return [];
    if (!stats.isDirectory()) return [path];
    return readdirSync(onDisk(root, path), "latin1").flatMap((name) => survivors(`${path}/${name}`));
  };
  return changes.flatMap(({ path, after }) => {
    if (!after || seen.get(path)) return [];
    const notFolder = ancestorsOf(path).find((folder) => !lstatIfPresent(onDisk(root, folder))?.isDirectory());
    return survivors(notFolder ?? path);
  });
}
