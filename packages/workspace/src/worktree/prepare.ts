import { mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Checkout } from "../checkout/checkout.js";
import { listUntracked } from "../checkout/untracked.js";
import { lstatIfPresent, removeTree } from "../files.js";
import { asFields } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { type Listing, MODE } from "../git/listing.js";
import { ancestorsOf, type BytePath, onDisk, raw, toBytes, toText } from "../paths.js";
import { startOf } from "../process/table.js";
import { noteStateFolder } from "../sandbox/state-folders.js";
import { provideHistory } from "../store/history.js";
import type { Store } from "../store/store.js";
import { writeAgentRepository } from "./agent-repository.js";
import { changedSince, markTime } from "./changes.js";
import { canonical, type FolderPairs, type Mirror, MirrorCopy, settleAll } from "./mirror.js";
import { planMirrors } from "./mirror-plan.js";
import { relocateLink } from "./relocate.js";
import { readRecord, type Slot, type SlotRecord } from "./slot.js";
import { walk } from "./walk.js";

export interface Order {
  store: Store;
  checkout: Checkout;
  rules: FileRules;
  commit: string;
}

/** Makes the slot hold exactly the commit and the mirrors, whatever its last user left there. */
export async function prepare(slot: Slot, { store, checkout, rules, commit }: Order): Promise<SlotRecord> {
  const boot = await startOf(1);
  const previous = await takeOver(slot, boot);
  const nextStamp = `${slot.sourceStamp}.next`;
  await markTime(nextStamp);
  const changes = findChanges(slot, checkout, previous?.mirrors ?? []).catch(() => null);
  noteStateFolder(checkout.stateDir);
  await removeTree(slot.history);
  const history = provideHistory(store, commit, slot.objects);
  const listings = Promise.all([store.listing(commit), listUntracked(checkout)]);
  // If one fails, the other must not go on writing in a slot that is being removed.
  await Promise.allSettled([history, listings]);
  const [shallow, [tracked, untracked]] = [await history, await listings];
  const mirrors = await planMirrors(checkout, tracked, untracked);
  const kept = mirrors.filter((mirror) => previous?.mirrors.some((old) => isDeepStrictEqual(old, mirror)));

  await removeStrays(slot.root, tracked, kept);
  const attributes = attributesOf(tracked);
  // Without an index git writes every file again, which new rules for line endings call for.
  if (previous?.attributes !== attributes || !isDeepStrictEqual(previous.rules, rules)) await removeTree(slot.gitDir);
  const git = store.view({ gitDir: slot.gitDir, workTree: slot.root, rules });
  await git.run(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
  await updateMirrors(slot, checkout, { mirrors, kept, changed: await changes });
  makeFolders(slot.root, checkout.prefix);

  const { root, include, prefix } = checkout;
  const links = relocateLinks(slot, checkout, tracked);
  const record = {
    checkout: root,
    privateFolders: privateFoldersOf(checkout),
    stateDir: checkout.stateDir,
    commit,
    rules,
    attributes,
    include,
    prefix,
    mirrors,
    links,
    boot,
  };
  await writeAgentRepository(slot, record, { store, git, shallow });
  renameSync(nextStamp, slot.sourceStamp);
  await markTime(slot.copyStamp);
  await writeFile(slot.record, JSON.stringify(record));
  return record;
}

/** For a linked worktree, the main checkout is the folder around the shared `.git`. */
function privateFoldersOf({ root, commonDir, stateDir }: Checkout): string[] {
  return [...new Set([root, basename(commonDir) === ".git" ? dirname(commonDir) : commonDir, stateDir])];
}

/** Returns the slot's record if its contents can be built on, and otherwise empties it. */
async function takeOver(slot: Slot, boot: string | null): Promise<SlotRecord | undefined> {
  const record = readRecord(slot);
  rmSync(slot.record, { force: true });
  if (record && record.boot === boot && lstatIfPresent(slot.root)?.isDirectory()) return record;
  await settleAll([slot.root, slot.gitDir, slot.pairs].map(removeTree));
  mkdirSync(slot.root);
  return undefined;
}

/** What changed in the mirrors, on either side, since the last lease. */
async function findChanges(slot: Slot, checkout: Checkout, mirrors: readonly Mirror[]): Promise<BytePath[] | null> {
  const present = (paths: BytePath[]): BytePath[] => paths.filter((path) => lstatIfPresent(raw(path)));
  const prune = checkout.statePath === null ? undefined : checkout.stateDir;
  const [sources, copies] = await Promise.all([
    changedSince(slot.sourceStamp, { roots: present(mirrors.map(({ source }) => source)), prune }),
    changedSince(slot.copyStamp, { roots: present(mirrors.map(({ path }) => `${toBytes(slot.root)}/${path}`)) }),
  ]);
  return sources && copies ? sources.concat(copies) : null;
}

async function removeStrays(root: string, tracked: Listing, kept: readonly Mirror[]): Promise<void> {
  const tops = new Set(kept.map(({ path }) => path));
  const above = new Set(kept.flatMap(({ path }) => ancestorsOf(path)));
  const strays: BytePath[] = [];
  await walk(root, [""], (path, kind) => {
    const entry = tracked.files.get(path);
    if (kind === "file" && entry && entry.mode !== MODE.submodule) return false;
    if (tops.has(path) && (kind === "folder" || !entry)) return false;
    const belongs = tracked.folders.has(path) || above.has(path) || tracked.submodules.includes(path);
    if (kind === "folder" && belongs) return true;
    strays.push(path);
    return false;
  });
  await settleAll(strays.map((path) => removeTree(onDisk(root, path))));
}

function attributesOf({ files }: Listing): string {
  const paths = [...files.keys()].filter((path) => path.endsWith(".gitattributes"));
  return asFields(paths.sort().map((path) => `${files.get(path)?.id} ${path}`));
}

async function updateMirrors(
  slot: Slot,
  checkout: Checkout,
  { mirrors, kept, changed }: { mirrors: Mirror[]; kept: Mirror[]; changed: BytePath[] | null },
): Promise<void> {
  const saved = kept.length > 0 ? await readFile(slot.pairs, "utf8") : "{}";
  const pairs: FolderPairs = JSON.parse(saved);
  const worktree = { from: toBytes(checkout.root), to: toBytes(slot.root) };
  await settleAll(
    mirrors.map(async (mirror) => {
      makeFolders(slot.root, ancestorsOf(mirror.path).at(-1) ?? "");
      await new MirrorCopy(mirror, { worktree, pairs }).update(kept.includes(mirror) ? changed : null);
    }),
  );
  const updated = JSON.stringify(pairs);
  if (updated !== saved) await writeFile(slot.pairs, updated);
}

/** Like `mkdir -p`, but it fails rather than follow a link. */
function makeFolders(root: string, path: BytePath): void {
  for (const folder of [...ancestorsOf(path), path]) {
    const stats = lstatIfPresent(onDisk(root, folder));
    if (!stats) mkdirSync(onDisk(root, folder));
    else if (!stats.isDirectory()) throw new Error(`${toText(folder)} is not a folder in this commit`);
  }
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
