// The store holds the objects of all runs, so git in a worktree is never pointed at it. Each lease gets packs that hold
// its commit and that commit's history, and nothing else. The large packs are cached, and shared by hard link.

import { mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { flush, namesIn, removeTree } from "../files.js";
import { asLines } from "../git/command.js";
import { commitCacheOf, MAX_PACKS, markUsed, newestFirst, removeCached, share } from "./pack-cache.js";
import type { Store } from "./store.js";
import { shallowCommits } from "./transfer.js";

/** How many commits have their packs in the cache. Those that were used longest ago leave first. */
export const CACHED_COMMITS = 6;
/** A run's own work is packed anew for each lease until it comes to this much. */
const WORTH_CACHING_BYTES = 256 * 1024;

interface Leased {
  commit: string;
  userHead: string | null;
}

interface History {
  /** The commit and its first parents, newest first. Each leads to all that follow it. */
  line: string[];
  /** The user's commit that the run rests on, or else the oldest of `line`. Later runs are likely to build on it too. */
  shared: string;
  /** The commits whose parents the store lacks. */
  shallow: string[];
}

async function historyOf(store: Store, { commit, userHead }: Leased): Promise<History> {
  const rows = await store.git.lines(["rev-list", "--parents", commit]);
  const parents = new Map(
    rows.map((row) => {
      const [id = "", parent = ""] = row.split(" ");
      return [id, parent];
    }),
  );
  const line: string[] = [];
  for (let id = commit; parents.has(id); id = parents.get(id) ?? "") line.push(id);
  return {
    line,
    shared: line.find((id) => id === userHead) ?? line.at(-1) ?? commit,
    shallow: (await shallowCommits(store.gitDir)).filter((id) => parents.has(id)),
  };
}

/**
 * Creates `objects` as a git object folder that holds `commit` with its history, and nothing else. Gives the commits
 * at which that history is cut off. The packs are shared, so no task may be able to write in the folder.
 */
export async function provideHistory(store: Store, leased: Leased, objects: string): Promise<string[]> {
  const { commit } = leased;
  const { line, shared, shallow } = await historyOf(store, leased);
  const packs = join(objects, "pack");
  const cached = new Set(namesIn(commitCacheOf(store)));
  const [nearest, sharedAt] = [line.findIndex((id) => cached.has(id)), line.indexOf(shared)];
  let held = line[nearest];
  const isWorn = held && nearest > sharedAt && namesIn(join(commitCacheOf(store), held)).length >= 2 * MAX_PACKS;
  if (!held || isWorn || !takeCached(store, held, packs)) {
    held = undefined;
    await removeTree(packs);
    mkdirSync(packs, { recursive: true });
  }
  if (!held || nearest > sharedAt) {
    await addPack(store, { commit: shared, held, packs });
    await addToCache(store, shared, packs);
    held = shared;
  }
  markUsed(join(commitCacheOf(store), shared));
  if (held !== commit && (await addPack(store, { commit, held, packs })) >= WORTH_CACHING_BYTES) {
    await addToCache(store, commit, packs);
  }
  return shallow;
}

/** Packs what `commit` leads to and `held` does not. Gives the size of the pack. */
async function addPack(
  store: Store,
  { commit, held, packs }: { commit: string; held: string | undefined; packs: string },
): Promise<number> {
  const args = ["pack-objects", "-q", "--revs", "--window=0", "--delta-base-offset", join(packs, "pack")];
  const name = await store.git.text(args, {
    input: asLines(held ? [commit, `^${held}`] : [commit]),
    config: { "core.fsync": "none", "pack.writeReverseIndex": "false" },
  });
  return statSync(join(packs, `pack-${name}.pack`)).size;
}

/** False if another process has removed the commit from the cache meanwhile. */
function takeCached(store: Store, commit: string, packs: string): boolean {
  try {
    markUsed(join(commitCacheOf(store), commit));
    return share(join(commitCacheOf(store), commit), packs).length > 0;
  } catch {
    return false;
  }
}

async function addToCache(store: Store, commit: string, packs: string): Promise<void> {
  const cache = commitCacheOf(store);
  await store.withScratch(async (scratch) => {
    const fresh = join(scratch, "packs");
    await Promise.all([...share(packs, fresh), "."].map((name) => flush(join(fresh, name))));
    try {
      mkdirSync(cache, { recursive: true });
      renameSync(fresh, join(cache, commit));
    } catch {
      // Another lease was first, or a prune is under way.
    }
  });
  for (const folder of newestFirst(cache).slice(CACHED_COMMITS)) await removeCached(folder);
}
