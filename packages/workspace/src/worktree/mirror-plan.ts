import { existsSync, realpathSync } from "node:fs";
import { mkdtemp, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { sortUntracked, type Untracked } from "../checkout/dependencies.js";
import { isRepository, listUntracked, privatePathsIn, projectAt } from "../checkout/untracked.js";
import { type Listing, tracks } from "../git/listing.js";
import { ancestorsOf, type BytePath, isWithin, onDisk, toBytes } from "../paths.js";
import { changedSince } from "./changes.js";
import type { Mirror } from "./mirror.js";

/** What a worktree of the commit `tracked` gets from the checkout as it is now. */
export async function planMirrors(checkout: Checkout, tracked: Listing, untracked: Untracked): Promise<Mirror[]> {
  const { root, include } = checkout;
  const { carried, repositories } = sortUntracked(untracked, { ...projectAt(root, tracked), include });
  const top = toBytes(root);
  const state = toBytes(checkout.stateDir);
  // Below a symbolic link of the commit, a copy would land outside the worktree.
  const fits = (path: BytePath): boolean =>
    !ancestorsOf(path).some((folder) => tracked.files.has(folder)) && existsSync(onDisk(root, path));

  const mirrors = carried.filter(fits).map((path): Mirror => {
    const real = realpathSync.native(onDisk(root, path), "latin1");
    const source = isWithin(top, real) && isShared(real.slice(top.length + 1)) ? `${top}/${path}` : real;
    return { path, source, skip: isWithin(source, state) ? [state] : [], kind: "dependency" };
  });
  for (const path of [...repositories.filter((path) => !tracks(tracked, path)), ...tracked.submodules]) {
    if (!fits(path) || !isRepository(checkout, path)) continue;
    const skip = (await privatePathsIn(checkout, path)).map((inner) => `${top}/${inner}`);
    if (isWithin(`${top}/${path}`, state)) skip.push(state);
    mirrors.push({ path, source: `${top}/${path}`, skip, kind: "repository" });
  }
  return mirrors;

  /** A link to something that the worktree has anyway stays a link. Any other is replaced by what it points to. */
  function isShared(path: BytePath): boolean {
    return tracks(tracked, path) || carried.some((folder) => isWithin(folder, path));
  }
}

/** True also when that cannot be told. */
export async function mirrorsChangedSince(
  checkout: Checkout,
  { tracked, timeMs }: { tracked: Listing; timeMs: number },
): Promise<boolean> {
  const mirrors = await planMirrors(checkout, tracked, await listUntracked(checkout));
  const folder = await mkdtemp(join(tmpdir(), "espalier-"));
  try {
    const stamp = join(folder, "stamp");
    await writeFile(stamp, "");
    await utimes(stamp, timeMs / 1000, timeMs / 1000);
    const changed = await changedSince(stamp, { roots: mirrors.map(({ source }) => source) });
    return changed?.length !== 0;
  } finally {
    await rm(folder, { recursive: true });
  }
}
