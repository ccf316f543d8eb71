import { join } from "node:path";
import { diskUsage, removeTree } from "../files.js";
import { asLines } from "../git/command.js";
import { unusedObjects } from "./lfs.js";
import { missingObjects, type Store } from "./store.js";

/** Holds, while git collects, the commits that worktrees stand on. */
const LEASED_REFS = "refs/leased";

export interface Survivors {
  /** Folders of refs that count as gone. */
  dropped: readonly string[];
  /** Commits to keep, although no ref may lead to them. */
  leased: readonly string[];
}

/** The disk space of the objects that nothing would lead to. It changes nothing. */
export async function garbageBytes(store: Store, { dropped, leased }: Survivors): Promise<number> {
  const { git } = store;
  const refs = await git.lines(["for-each-ref", "--format=%(objectname) %(refname)"]);
  // The listing has one character for each byte.
  const gone = [...dropped, LEASED_REFS].map((folder) => Buffer.from(` ${folder}/`).toString("latin1"));
  const tips = refs
    .filter((line) => !gone.some((folder) => line.includes(folder)))
    .map((line) => line.split(" ")[0] ?? "");
  const walk = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"];
  const reachable = new Set(await git.lines(walk, { input: asLines([...tips, ...leased]) }));
  const objects = await git.lines([
    "cat-file",
    "--batch-all-objects",
    "--batch-check=%(objectname) %(objectsize:disk)",
  ]);
  const unused = await Promise.all((await unusedObjects(store, reachable)).map((file) => diskUsage(file)));
  return objects.reduce(
    (sum, line) => {
      const [id = "", size] = line.split(" ");
      return reachable.has(id) ? sum : sum + Number(size);
    },
    unused.reduce((sum, bytes) => sum + bytes, 0),
  );
}

/** Removes the objects that neither a ref nor `leased` leads to, however new. Call it within `store.exclusively`. */
export async function collectGarbage(store: Store, leased: readonly string[]): Promise<void> {
  const folder = join(store.gitDir, LEASED_REFS);
  await removeTree(folder);
  const absent = new Set(await missingObjects(store.git, leased));
  for (const commit of leased.filter((id) => !absent.has(id))) await store.keep(LEASED_REFS, commit);
  await store.git.run(["repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"]);
  await store.git.run(["prune", "--expire=now"]);
  const left = await store.git.lines(["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
  for (const file of await unusedObjects(store, left)) await removeTree(file);
  await removeTree(folder);
}
