// Which of a database's projects a clone belongs to. An address alone does not tell, since one repository has several,
// and neither does its history, which a fork shares.

import type { Clone } from "@espalier/workspace";

export interface KnownClone extends Clone {
  project: number;
}

const isOnDisk = (address: string): boolean => address.startsWith("/");

/** Undefined when either history is unknown, as that of a shallow clone is. */
export function sharesHistory(one: Clone, other: Clone): boolean | undefined {
  if (!one.firstCommit || !other.firstCommit) return undefined;
  return one.firstCommit === other.firstCommit;
}

/** A repository without a remote is the one that its own clones name. */
const addressOf = ({ address, folder }: Clone): string => address ?? folder;

/** A hosted repository stays itself when its history is rewritten. A path may be another's on each machine. */
function hasSameAddress(one: Clone, other: Clone): boolean {
  const address = addressOf(one);
  return address === addressOf(other) && (!isOnDisk(address) || sharesHistory(one, other) !== false);
}

/** One clone that has moved, or has been given a remote or another one. A copy with a new remote is not that. */
function isSameClone(one: Clone, other: Clone, known: readonly Clone[]): boolean {
  const isInPlace = one.folder === other.folder;
  if (!other.id) return isInPlace && !other.address && sharesHistory(one, other) === true;
  const hadRemote = known.some(({ id, address }) => id === one.id && address);
  return one.id === other.id && (isInPlace || !one.address || !hadRemote);
}

const pathOf = (address: string): string => address.slice(address.indexOf("/")).toLowerCase();

/** As through an SSH alias, a proxy or the server's own disk: another host, and at most a longer way to the same path. */
function isOtherWayIn(one: Clone, other: Clone): boolean {
  if (!one.address || !other.address) return false;
  const [ours, theirs] = [pathOf(one.address), pathOf(other.address)];
  const shares = sharesHistory(one, other);
  // Where a history is unknown, only a whole path will do, and not a bare name such as "api".
  if (shares === undefined) return ours === theirs && ours.lastIndexOf("/") > 0;
  return shares && (ours.endsWith(theirs) || theirs.endsWith(ours));
}

/** The project that the clone's own facts show, if any. Among equals, the earliest of `known` counts. */
export function projectOfClone(clone: Clone, known: readonly KnownClone[]): number | undefined {
  for (const matches of [hasSameAddress, isSameClone, isOtherWayIn]) {
    const found = known.find((other) => matches(clone, other, known));
    if (found) return found.project;
  }
  return undefined;
}

/** The last two parts of a hosted repository's path, or the last of a folder's, with a number if that name is taken. */
export function nameFor(clone: Clone, taken: readonly string[]): string {
  const address = addressOf(clone);
  const parts = address.split("/").slice(1);
  const base = parts
    .slice(isOnDisk(address) ? -1 : -2)
    .join("/")
    .replace(/[^\w./-]+/g, "_")
    .slice(-90);
  for (let number = 1; ; number++) {
    const name = `${base || "project"}${number > 1 ? `-${number}` : ""}`;
    if (!taken.includes(name)) return name;
  }
}
