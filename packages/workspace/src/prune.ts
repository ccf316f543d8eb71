import { realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { findCheckout } from "./checkout/checkout.js";
import { pruneEnvironments } from "./environment/fixed.js";
import { diskUsage, removeTree } from "./files.js";
import { collectGarbage, garbageBytes } from "./store/collect.js";
import { FREE } from "./store/ownership.js";
import { cachedFolders, removeCached } from "./store/pack-cache.js";
import { refsOf, Store } from "./store/store.js";
import type { PruneOptions, PruneResult } from "./types.js";
import { type Occupancy, Pool } from "./worktree/pool.js";
import { readRecord } from "./worktree/slot.js";

/** Resolves the links in the part of the path that still exists. */
function realLocation(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realLocation(dirname(path)), basename(path)));
}

/** A checkout that is gone cannot say where its top was, so each folder above `cwd` is tried, nearest first. */
async function findStore({ stateDir, cwd }: Pick<PruneOptions, "stateDir" | "cwd">): Promise<Store | undefined> {
  const state = await realLocation(resolve(stateDir));
  // A link may have taken the place of a checkout that has moved.
  const named = Store.existing(state, resolve(cwd));
  if (named) return named;
  const top = await findCheckout(cwd).catch(() => null);
  for (let root = await realLocation(resolve(cwd)); ; root = dirname(root)) {
    const store = Store.existing(state, root);
    if (store || root === top || root === dirname(root)) return store;
  }
}

export const commitsInUse = (slots: readonly Occupancy[]): string[] =>
  slots.flatMap(({ slot, holder }) => (holder === FREE ? [] : (readRecord(slot)?.commit ?? [])));

/**
 * Frees the space of one checkout's private repository, while other processes may be using it. It removes the
 * cached packs, the environments that no run has pinned, the worktrees that no live process holds, the refs of `dropRuns`, and the objects that nothing leads to
 * any more.
 */
export async function pruneStore({ dropRuns = [], dryRun = false, ...place }: PruneOptions): Promise<PruneResult> {
  const dropped = dropRuns.map(refsOf);
  const result = { worktrees: 0, bytes: 0, busy: false };
  const store = await findStore(place);
  if (!store) return result;

  const counted = new Set<number>();
  for (const folder of cachedFolders(store)) {
    result.bytes += await diskUsage(folder, counted);
    if (!dryRun) await removeCached(folder);
  }

  result.bytes += await pruneEnvironments(store, { dropRuns, dryRun });

  const pool = new Pool(store);
  const before = await pool.survey();
  const leasedBefore = commitsInUse(before);
  for (const occupancy of before.filter(({ isIdle }) => isIdle)) {
    const bytes = await diskUsage(occupancy.slot.folder, counted);
    const evict = (): Promise<boolean> => pool.evict(occupancy);
    // A free worktree has nothing to save, and removing it must need no room on the disk.
    if (!dryRun && !(await (occupancy.holder === FREE ? evict() : store.whileInUse(evict)))) continue;
    result.worktrees++;
    result.bytes += bytes;
  }
  if (dryRun)
    return { ...result, bytes: result.bytes + (await garbageBytes(store, { dropped, leased: leasedBefore })) };

  for (const folder of dropped) await removeTree(join(store.gitDir, folder));
  const freed = await store.exclusively(async () => {
    const leased = [...leasedBefore, ...commitsInUse(await pool.survey())];
    const bytes = await garbageBytes(store, { dropped: [], leased });
    if (bytes > 0) await collectGarbage(store, leased);
    return bytes;
  });
  return { ...result, bytes: result.bytes + (freed ?? 0), busy: freed === undefined };
}
