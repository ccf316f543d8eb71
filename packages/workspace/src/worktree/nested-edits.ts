import { readdirSync, readFileSync } from "node:fs";
import { lstatIfPresent } from "../files.js";
import type { Listing } from "../git/listing.js";
import { type BytePath, childOf, isWithin, onDisk, toBytes } from "../paths.js";
import { changedSince } from "./changes.js";
import type { Slot, SlotRecord } from "./slot.js";

export interface NestedEdits {
  /** The submodules and nested repositories that hold them. */
  repositories: BytePath[];
  /** The files there that are new or changed. */
  written: BytePath[];
}

/** The files at or directly in `path` that differ from the checkout's, which the copy was made from. */
function differences(path: BytePath, { copy, checkout }: { copy: string; checkout: string }): BytePath[] {
  const [now, before] = [copy, checkout].map((root) => lstatIfPresent(onDisk(root, path)));
  if (now?.isFile()) {
    const same = before?.isFile() && readFileSync(onDisk(copy, path)).equals(readFileSync(onDisk(checkout, path)));
    return same ? [] : [path];
  }
  if (!before?.isDirectory()) return [];
  return readdirSync(onDisk(checkout, path), "latin1")
    .map((name) => childOf(path, name))
    .filter((child) => !child.endsWith("/.git") && !lstatIfPresent(onDisk(copy, child)));
}

/** What was written or deleted in submodules and nested repositories since the lease began, but for ignored files. */
export async function findNestedEdits(
  { slot, record, tracked }: { slot: Slot; record: SlotRecord; tracked: Listing },
  ignoredAmong: (paths: readonly BytePath[]) => Promise<BytePath[]>,
): Promise<NestedEdits> {
  const nested = record.mirrors.filter(({ kind }) => kind === "repository").map(({ path }) => path);
  const all = [...new Set([...nested, ...tracked.submodules])];
  const top = `${toBytes(slot.root)}/`;
  const present = all.filter((path) => lstatIfPresent(onDisk(slot.root, path)));
  const touched = await changedSince(slot.copyStamp, { roots: present.map((path) => top + path) });
  if (!touched) return { repositories: all, written: [] };

  const suspects = [...touched.map((path) => path.slice(top.length)), ...all.filter((path) => !present.includes(path))];
  const differing = suspects
    .filter((path) => !/\/(\.git|node_modules|__pycache__)(\/|$)/.test(path))
    .flatMap((path) => differences(path, { copy: slot.root, checkout: record.checkout }));
  // A deleted folder is no longer one, so a rule such as `build/` would not match it without the slash.
  const asListed = (path: BytePath): BytePath =>
    lstatIfPresent(onDisk(record.checkout, path))?.isDirectory() ? `${path}/` : path;
  const ignored = new Set(await ignoredAmong(differing.map(asListed)));
  const edits = differing.filter((path) => !ignored.has(asListed(path)));
  return {
    repositories: all.filter((repository) => edits.some((path) => isWithin(repository, path))),
    written: edits.filter((path) => lstatIfPresent(onDisk(slot.root, path))),
  };
}
