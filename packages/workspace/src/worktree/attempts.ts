// A worktree can be assigned to a named attempt. Its work is then kept under that name, whoever comes to save it: its
// own process, or another one after that process has died.

import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { nestedEditsOf } from "../store/nested.js";
import type { Store } from "../store/store.js";
import type { Attempt, AttemptName, Identity } from "../types.js";
import type { Slot } from "./slot.js";

/** It has its run's identity, since the process that saves its work may be another run's. */
export type Assigned = Attempt & { identity?: Identity | null };

const fileOf = (slot: Slot): string => join(slot.folder, "attempt.json");

export const assign = (slot: Slot, attempt: Assigned): Promise<void> =>
  writeFile(fileOf(slot), JSON.stringify(attempt));

export const unassign = (slot: Slot): Promise<void> => rm(fileOf(slot), { force: true });

export function attemptIn(slot: Slot): Promise<Assigned | undefined> {
  return readFile(fileOf(slot), "utf8")
    .then(JSON.parse)
    .catch(() => undefined);
}

export const isSameAttempt = (one: AttemptName | undefined, other: AttemptName): boolean =>
  one?.runId === other.runId && one.name === other.name;

/**
 * The files of `latest` as one commit on the attempt's base, or null if they equal the base's. So the history of a
 * result holds nothing that an earlier attempt wrote and a later one took back.
 */
export async function asOneCommit(
  store: Store,
  { base, message, identity }: Assigned,
  { leased, latest }: { leased: string; latest: string },
): Promise<string | null> {
  if (latest === base) return null;
  if (leased === base || latest === leased) return latest;
  const tree = await store.treeOf(latest);
  const nested = await nestedEditsOf(store, latest);
  if (!nested && tree === (await store.treeOf(base))) return null;
  return store.commit({ tree, parents: nested ? [base, nested.to] : [base], message, identity });
}
