// Packs of what the user's refs lead to, and of nothing else. They are read from the user's repository once, grow by
// what is new, and are shared between leases by hard link.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { type Refs, trunksOf } from "../checkout/refs.js";
import { flush, fullDiskNote, namesIn, removeTree } from "../files.js";
import { asLines, type Git } from "../git/command.js";
import { withLock } from "./ownership.js";
import { MAX_PACKS, markUsed, newestFirst, refCacheOf, removeCached, share } from "./pack-cache.js";
import { missingObjects, type Store } from "./store.js";
import { borrowing, shallowCommits, usersObjects } from "./transfer.js";

/** The history of a larger repository is not copied. */
const LARGEST_REPOSITORY_KB = 2_000_000;
/** How many sets of refs have their packs in the cache. */
const CACHED_SETS = 6;
const NOTES = "notes.json";

/** Says what the packs of a folder in the cache hold. */
interface Notes {
  tips: string[];
  /** Where the repository's own history was cut off. */
  cut: string[];
}

interface Job {
  store: Store;
  checkout: Checkout;
  cut: string[];
}

const distinct = (ids: readonly string[]): string[] => [...new Set(ids)].sort();

function folderOf({ store, cut }: Job, tips: readonly string[]): string {
  return join(refCacheOf(store), createHash("sha256").update(`${tips} ${cut}`).digest("hex").slice(0, 20));
}

/**
 * Creates `objects` as a git object folder with all that the refs lead to, and gives the commits at which the user's
 * own history is cut off. The folder stays empty if the repository is too large, or lacks some of that history.
 */
export async function provideRefHistory(
  store: Store,
  { checkout, refs, objects }: { checkout: Checkout; refs: Refs; objects: string },
): Promise<string[]> {
  const job = { store, checkout, cut: await shallowCommits(checkout.commonDir) };
  const tips = distinct([...Object.values(refs.tips), ...(refs.head ? [refs.head] : [])]);
  const [folder, packs] = [folderOf(job, tips), join(objects, "pack")];
  if (await take(folder, packs)) return job.cut;
  return withLock(join(store.folder, "refs-lock"), async () => {
    if (await isTooLarge(job)) return [];
    // Branches get rewritten, and then their packs cannot be built on. So what lasts has packs of its own.
    const trunks = trunksOf(refs).filter((name) => name.startsWith("refs/remotes/"));
    const lasting = Object.entries(refs.tips).filter(
      ([name]) => name.startsWith("refs/tags/") || trunks.includes(name),
    );
    try {
      if (lasting.length > 0) await addToCache(job, distinct(lasting.map(([, id]) => id)));
      await addToCache(job, tips);
    } catch (error) {
      if (fullDiskNote(store.folder)) throw error;
    }
    for (const old of newestFirst(refCacheOf(store)).slice(CACHED_SETS)) await removeCached(old);
    return (await take(folder, packs)) ? job.cut : [];
  });
}

/** False, with `packs` left empty, if the folder is not in the cache or a prune has just removed it. */
async function take(folder: string, packs: string): Promise<boolean> {
  try {
    markUsed(folder);
    share(join(folder, "pack"), packs);
    return true;
  } catch {
    await removeTree(packs);
    mkdirSync(packs, { recursive: true });
    return false;
  }
}

async function isTooLarge({ store, checkout }: Job): Promise<boolean> {
  const counts = await usersObjects(store, checkout).text(["count-objects", "-v"]);
  const sizes = [...counts.matchAll(/^size(?:-pack)?: (\d+)$/gm)].map(([, size]) => Number(size));
  return sizes.reduce((sum, size) => sum + size, 0) > LARGEST_REPOSITORY_KB;
}

async function addToCache(job: Job, wanted: string[]): Promise<void> {
  const { store, checkout, cut } = job;
  const folder = folderOf(job, wanted);
  if (existsSync(folder)) return markUsed(folder);
  await store.withScratch(async (scratch) => {
    const fresh = join(scratch, "objects");
    const packs = join(fresh, "pack");
    mkdirSync(packs, { recursive: true });
    const git = borrowing(store, checkout);
    const lost = new Set(await missingObjects(git, wanted));
    const tips = wanted.filter((id) => !lost.has(id));
    const held = await buildOnCached(job, { git, tips, packs });
    const flags = ["-q", "--revs", "--non-empty", "--window=0", "--delta-base-offset", "--missing=allow-any"];
    await git.run(["pack-objects", ...flags, join(packs, "pack")], {
      input: asLines([...tips, ...held.map((id) => `^${id}`)]),
      config: { "pack.writeReverseIndex": "false" },
    });
    writeFileSync(join(fresh, NOTES), JSON.stringify({ tips, cut } satisfies Notes));
    await Promise.all([join(fresh, NOTES), packs, fresh].map(flush));
    mkdirSync(refCacheOf(store), { recursive: true });
    renameSync(fresh, folder);
  });
}

/** Fills `packs` from a cached folder that holds nothing but what `tips` lead to, and gives that folder's tips. */
async function buildOnCached(
  { store, cut }: Job,
  { git, tips, packs }: { git: Git; tips: string[]; packs: string },
): Promise<string[]> {
  const current = new Set(tips);
  const candidates = newestFirst(refCacheOf(store)).flatMap((folder) => {
    try {
      const notes: Notes = JSON.parse(readFileSync(join(folder, NOTES), "utf8"));
      return { folder, notes, files: namesIn(join(folder, "pack")).length };
    } catch {
      return [];
    }
  });
  // A folder that was built on another has more packs, and leaves less to add.
  for (const { folder, notes, files } of candidates.sort((a, b) => b.files - a.files)) {
    if (`${notes.cut}` !== `${cut}` || files >= 2 * MAX_PACKS) continue;
    const input = asLines([...notes.tips.filter((id) => !current.has(id)), ...tips.map((id) => `^${id}`)]);
    const args = ["rev-list", "--objects", "--missing=allow-any", "--max-count=1", "--stdin"];
    const { code, bytes } = await git.run(args, { input, accept: [128], maxBytes: 1 });
    if (code === 0 && bytes.length === 0 && (await take(folder, packs))) return notes.tips;
  }
  return [];
}
