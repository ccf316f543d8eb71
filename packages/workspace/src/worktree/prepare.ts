import { mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Checkout } from "../checkout/checkout.js";
import type { Refs } from "../checkout/refs.js";
import { type FixedEnvironment, ignoredFilesOf } from "../environment/fixed.js";
import { changesFrom } from "../environment/sources.js";
import { lstatIfPresent, removeTree } from "../files.js";
import { asFields } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { markAsCheckedOut } from "../git/index-file.js";
import { type Listing, MODE, tracks } from "../git/listing.js";
import { ancestorsOf, type BytePath, onDisk, parentOf, raw, toBytes } from "../paths.js";
import { startOf } from "../process/table.js";
import { writeStandIns } from "../relocation/stand-ins.js";
import { noteStateFolder } from "../sandbox/state-folders.js";
import type { Store } from "../store/store.js";
import type { Seal } from "../types.js";
import { provideObjects, writeAgentRepository } from "./agent-repository.js";
import { changedSince, markTime } from "./changes.js";
import { provideContents } from "./contents.js";
import { identityOf, makeFolders } from "./folders.js";
import { coverInOverlay, type IgnoredFiles, ignoredFilesFor, removeCopies } from "./ignored.js";
import { canonical, type FolderPairs, type Mirror, MirrorCopy, settleAll } from "./mirror.js";
import { relocateLink } from "./relocate.js";
import { readRecord, type Slot, type SlotRecord } from "./slot.js";
import { setSourceTimes, writtenAtOnce } from "./times.js";
import { walk } from "./walk.js";

/**
 * How a worktree gets the ignored files. `relocated` copies work at the worktree's own path, and `copied` ones at the
 * checkout's. `overlaid` files are seen by confined commands only.
 */
export type Layout = "relocated" | "copied" | "overlaid";

export interface Order {
  store: Store;
  checkout: Checkout;
  rules: FileRules;
  commit: string;
  refs: Refs;
  environment: FixedEnvironment;
  layout: Layout;
  seal?: Seal;
}

/** Makes the slot hold exactly the commit and the environment's files, whatever its last user left there. */
export async function prepare(slot: Slot, order: Order): Promise<SlotRecord> {
  const { store, checkout, rules, commit, environment, layout } = order;
  const boot = await startOf(1);
  const previous = await takeOver(slot, boot);
  const nextStamp = `${slot.sourceStamp}.next`;
  await markTime(nextStamp);
  const oldCopies = previous?.mirrors.filter(({ path }) => previous.copied.includes(path)) ?? [];
  const changed = findChanges(slot, oldCopies).catch(() => null);
  noteStateFolder(checkout.stateDir);
  await settleAll([slot.history, slot.disposable].map(removeTree));
  const history = provideObjects(slot, order);
  const listing = store.listing(commit);
  // If one fails, the other must not go on writing in a slot that is being removed.
  await Promise.allSettled([history, listing]);
  const [past, tracked] = [await history, await listing];
  const changes = changesFrom(environment.sources, tracked);
  const isRelocated = layout === "relocated";
  const ignored = ignoredFilesFor(environment, { tracked, changes, isRelocated });
  const copies = ignored.mirrors.filter(({ kind }) => layout !== "overlaid" || kind === "repository");
  const old = new Map(oldCopies.map((mirror) => [mirror.path, mirror]));
  const kept = copies.filter((mirror) => isDeepStrictEqual(old.get(mirror.path), mirror));
  const holders = layout === "overlaid" ? holdersOf(ignored, tracked) : [];
  const replaced = holders.filter((folder) => previous?.holders[folder] !== identityOf(slot.root, folder));

  await removeStrays(slot, tracked, { kept, replaced });
  const attributes = attributesOf(tracked);
  // Without an index git writes every file again, which new rules for line endings call for.
  const hasNewRules = previous?.attributes !== attributes || !isDeepStrictEqual(previous.rules, rules);
  // Under a seal, the files' times must not tell which of them a later commit or the last task has changed.
  if (hasNewRules || order.seal) await removeTree(slot.gitDir);
  const git = store.view({ gitDir: slot.gitDir, workTree: slot.root, rules });
  await git.run(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
  const { lfs, smudged } = await provideContents(slot, order);
  const times = { checkout: checkout.root, tracked, sources: environment.sources, changes, isRelocated };
  if (!order.seal && setSourceTimes(slot.root, times))
    await git.run(["update-index", "-q", "--ignore-submodules", "--refresh"]);
  // The contents of LFS files then stay for the next lease, and no git command has to read them.
  markAsCheckedOut(join(slot.gitDir, "index"), {
    root: slot.root,
    paths: new Set(lfs.keys()),
    objectFormat: store.objectFormat,
  });
  await updateCopies(slot, order, { copies, kept, changed: await changed });
  await hideFiles(slot, ignored, layout);
  makeFolders(slot.root, checkout.prefix);

  const { root, include, prefix } = checkout;
  const record = {
    checkout: root,
    privateFolders: privateFoldersOf(checkout),
    stateDir: checkout.stateDir,
    seal: order.seal,
    ...{ commit, rules, attributes, include, prefix, boot },
    mirrors: [...ignored.mirrors, ...ignored.large],
    copied: copies.map(({ path }) => path),
    large: ignored.large.map(({ path }) => path),
    withheld: environment.withheld.map(({ path }) => path),
    overlays: environment.overlays,
    ...(layout === "overlaid" && { lower: ignoredFilesOf(environment.folder) }),
    holders: Object.fromEntries(holders.map((folder) => [folder, identityOf(slot.root, folder)])),
    stale: [...ignored.stale, ...(environment.outputs ?? []).filter((path) => !tracks(tracked, path))],
    links: isRelocated ? relocateLinks(slot, checkout, tracked) : [],
  };
  if (isRelocated) await writeStandIns(slot, { record, tracked, env: process.env });
  await writeAgentRepository(slot, record, { store, git, smudged, ...past });
  renameSync(nextStamp, slot.sourceStamp);
  await markTime(slot.copyStamp);
  await writeFile(slot.record, JSON.stringify(record));
  return record;
}

/** The tracked folders in which an overlay adds files. */
function holdersOf({ mirrors, large }: IgnoredFiles, tracked: Listing): BytePath[] {
  const folders = [...mirrors, ...large]
    .filter(({ kind }) => kind !== "repository")
    .flatMap(({ path }) => ancestorsOf(path));
  return [...new Set(folders)].filter((folder) => tracked.folders.has(folder));
}

/** Takes stale outputs and secrets away, and makes the upper folders for the overlays of the large folders. */
async function hideFiles(slot: Slot, { hidden, large }: IgnoredFiles, layout: Layout): Promise<void> {
  const isInLarge = (path: BytePath): boolean => large.some((mirror) => path.startsWith(`${mirror.path}/`));
  for (const { path, source } of large) if (lstatIfPresent(raw(source))?.isDirectory()) makeFolders(slot.root, path);
  if (layout !== "overlaid") await removeCopies(slot, hidden);
  coverInOverlay(slot, layout === "overlaid" ? hidden : hidden.filter(isInLarge));
}

/** For a linked worktree, the main checkout is the folder around the shared `.git`. */
function privateFoldersOf({ root, commonDir, stateDir }: Checkout): string[] {
  return [...new Set([root, basename(commonDir) === ".git" ? dirname(commonDir) : commonDir, stateDir])];
}

/** Returns the slot's record if its contents can be built on, and otherwise empties it. */
async function takeOver(slot: Slot, boot: string | null): Promise<SlotRecord | undefined> {
  const record = readRecord(slot);
  rmSync(slot.record, { force: true });
  if (record?.copied && record.boot === boot && lstatIfPresent(slot.root)?.isDirectory()) return record;
  await settleAll([slot.root, slot.gitDir, slot.pairs].map(removeTree));
  mkdirSync(slot.root, { recursive: true });
  return undefined;
}

/** What changed in the copies or their sources since the last lease. */
async function findChanges(slot: Slot, copies: readonly Mirror[]): Promise<BytePath[] | null> {
  const present = (paths: BytePath[]): BytePath[] => paths.filter((path) => lstatIfPresent(raw(path)));
  const [inSources, inCopies] = await Promise.all([
    changedSince(slot.sourceStamp, { roots: present(copies.map(({ source }) => source)) }),
    changedSince(slot.copyStamp, { roots: present(copies.map(({ path }) => `${toBytes(slot.root)}/${path}`)) }),
  ]);
  return inSources && inCopies ? inSources.concat(inCopies) : null;
}

async function removeStrays(
  slot: Slot,
  tracked: Listing,
  { kept, replaced }: { kept: readonly Mirror[]; replaced: readonly BytePath[] },
): Promise<void> {
  const { root } = slot;
  const mayBeEdited = writtenAtOnce(slot);
  const unusable = new Set(replaced);
  const tops = new Set(kept.map(({ path }) => path));
  const above = new Set(kept.flatMap(({ path }) => ancestorsOf(path)));
  const strays: BytePath[] = [];
  await walk(root, [""], (path, kind) => {
    const entry = tracked.files.get(path);
    if (kind === "file" && entry && entry.mode !== MODE.submodule && !mayBeEdited(path)) return false;
    if (tops.has(path) && (kind === "folder" || !entry)) return false;
    const belongs = tracked.folders.has(path) || above.has(path) || tracked.submodules.includes(path);
    if (kind === "folder" && belongs && !unusable.has(path)) return true;
    strays.push(path);
    return false;
  });
  await settleAll(strays.map((path) => removeTree(onDisk(root, path))));
}

function attributesOf({ files }: Listing): string {
  const paths = [...files.keys()].filter((path) => path.endsWith(".gitattributes"));
  return asFields(paths.sort().map((path) => `${files.get(path)?.id} ${path}`));
}

async function updateCopies(
  slot: Slot,
  { checkout, layout }: Order,
  { copies, kept, changed }: { copies: Mirror[]; kept: Mirror[]; changed: BytePath[] | null },
): Promise<void> {
  const saved = kept.length > 0 ? await readFile(slot.pairs, "utf8") : "{}";
  const pairs: FolderPairs = JSON.parse(saved);
  const whole = { from: toBytes(checkout.root), to: toBytes(layout === "relocated" ? slot.root : checkout.root) };
  const isKept = new Set(kept);
  await settleAll(
    copies.map(async (mirror) => {
      const { path } = mirror;
      makeFolders(slot.root, parentOf(path));
      const use = { from: `${whole.from}/${path}`, to: `${whole.to}/${path}` };
      const copy = new MirrorCopy({ ...mirror, copy: `${toBytes(slot.root)}/${path}`, moves: [use, whole], pairs });
      await copy.update(isKept.has(mirror) ? changed : null);
    }),
  );
  const updated = JSON.stringify(pairs);
  if (updated !== saved || kept.length === 0) await writeFile(slot.pairs, updated);
}

/** Tracked links that name the checkout, or climb out of it, would lead to the wrong place from a worktree. */
function relocateLinks(slot: Slot, checkout: Checkout, tracked: Listing): [BytePath, BytePath][] {
  const worktree = { from: toBytes(checkout.root), to: toBytes(slot.root) };
  return tracked.symlinks.flatMap((path): [BytePath, BytePath][] => {
    const link = { from: `${worktree.from}/${path}`, to: `${worktree.to}/${path}` };
    if (!lstatIfPresent(raw(link.to))?.isSymbolicLink()) return [];
    const target = readlinkSync(raw(link.to), "latin1");
    const relocated = relocateLink({ link, target, moves: [worktree], canonical });
    if (relocated === target) return [];
    rmSync(raw(link.to));
    symlinkSync(raw(relocated), raw(link.to));
    return [[path, relocated]];
  });
}
