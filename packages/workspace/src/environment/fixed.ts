// A run's environment: copies of the checkout's ignored files, which nothing changes while a run has them pinned. Runs
// share one for as long as the checkout's files stay the same, and one that no run has pinned is updated in place.

import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Checkout, readIndex } from "../checkout/checkout.js";
import { listUntracked } from "../checkout/untracked.js";
import { diskUsage, lstatIfPresent, namesIn, removeTree } from "../files.js";
import { type BytePath, parentOf, raw, toBytes } from "../paths.js";
import { startOf } from "../process/table.js";
import { withLock } from "../store/ownership.js";
import type { Store } from "../store/store.js";
import { changedSince, markTime } from "../worktree/changes.js";
import { type FolderPairs, type Mirror, MirrorCopy, settleAll } from "../worktree/mirror.js";
import { type Plan, planEnvironment } from "./plan.js";
import { type KnownFiles, readSources, type Sources } from "./sources.js";

/** A run that was killed or paused and never resumed keeps its environment for this long. */
const PIN_LIFETIME_MS = 14 * 24 * 60 * 60_000;

export interface FixedEnvironment extends Plan {
  /** The same for as long as the copied files are. */
  id: string;
  folder: string;
  /** Whether worktrees can get the files through an overlay. */
  overlays: boolean;
  sources: Sources;
}

/** What one folder holds. It exists only while the copies are complete. */
interface Contents {
  id: string;
  mirrors: Mirror[];
  pairs: FolderPairs;
  /** Copies are not flushed to disk, so none is trusted after the machine restarts. */
  boot: string | null;
}

export interface EnvironmentRequest {
  /** A request with the name of an earlier one gets that one's environment, unless it was released. */
  name: string;
  installedOnly: boolean;
  hidden?: readonly string[];
  overlays: boolean;
  snapshot?: KnownFiles;
}

const digest = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
const environmentsOf = (store: Store): string => join(store.folder, "environments");
const lockOf = (store: Store): string => join(store.folder, "environments-lock");

/** Mirrors the top of the checkout, and has the ignored files only. */
export const ignoredFilesOf = (folder: string): string => join(folder, "ignored");

/** Nested repositories are kept apart, since each worktree gets a copy of them and no overlay. */
export const copyOf = (folder: string, { kind, path }: Mirror): BytePath =>
  `${toBytes(kind === "repository" ? join(folder, "repositories") : ignoredFilesOf(folder))}/${path}`;

function readJson<Value>(file: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}

function isPinned(folder: string, except: readonly string[] = []): boolean {
  const ageOf = (name: string): number => Date.now() - (lstatIfPresent(join(folder, "pins", name))?.mtimeMs ?? 0);
  return namesIn(join(folder, "pins")).some((name) => !except.includes(name) && ageOf(name) < PIN_LIFETIME_MS);
}

export function fixEnvironment(
  store: Store,
  checkout: Checkout,
  request: EnvironmentRequest,
): Promise<FixedEnvironment> {
  const { installedOnly, hidden, overlays } = request;
  const kind = digest([
    checkout.root,
    checkout.prefix,
    checkout.includeEntries,
    installedOnly,
    overlays,
    ...(hidden ? ["sealed"] : []),
  ]);
  const pinIn = (folder: string): string => join(folder, "pins", digest(request.name));
  return withLock(lockOf(store), async () => {
    const boot = await startOf(1);
    const found = namesIn(environmentsOf(store))
      .filter((name) => name.startsWith(kind))
      .map((name) => join(environmentsOf(store), name))
      .map((folder) => ({ folder, contents: readJson<Contents>(join(folder, "contents.json")) }))
      .map(({ folder, contents }) => ({ folder, contents: contents?.boot === boot ? contents : undefined }));
    for (const { folder, contents } of found) {
      const pinned = readJson<Plan & { id: string; sources: [] }>(pinIn(folder));
      if (pinned && pinned.id === contents?.id) return pin(folder, { ...pinned, sources: new Map(pinned.sources) });
      rmSync(pinIn(folder), { force: true });
    }

    const [tracked, untracked] = await Promise.all([readIndex(checkout), listUntracked(checkout)]);
    const plan = await planEnvironment(checkout, { tracked, untracked, installedOnly, hidden, overlays });
    const { folder, id } = await provideCopies(checkout, plan.mirrors, {
      found,
      fresh: join(environmentsOf(store), `${kind}-${randomUUID().slice(0, 8)}`),
      boot,
    });
    // The sources are read last, so that one which is edited during the copy counts as newer than its outputs.
    return pin(folder, { ...plan, id, sources: await readSources(checkout, tracked, request.snapshot) });
  });

  function pin(folder: string, fixed: Plan & { id: string; sources: Sources }): FixedEnvironment {
    mkdirSync(dirname(pinIn(folder)), { recursive: true });
    writeFileSync(pinIn(folder), JSON.stringify({ ...fixed, sources: [...fixed.sources] }));
    return { ...fixed, folder, overlays };
  }
}

/** Lets later runs update the environment that was fixed under this name. */
export function releaseEnvironment(store: Store, name: string): void {
  for (const folder of namesIn(environmentsOf(store)))
    rmSync(join(environmentsOf(store), folder, "pins", digest(name)), { force: true });
}

interface Candidate {
  folder: string;
  contents?: Contents;
}

/** Finds a folder whose copies are up to date, or else updates one that no run has pinned, or fills the `fresh` one. */
async function provideCopies(
  checkout: Checkout,
  mirrors: Mirror[],
  { found, fresh, boot }: { found: Candidate[]; fresh: string; boot: string | null },
): Promise<{ folder: string; id: string }> {
  const stampedMs = ({ folder }: Candidate): number => lstatIfPresent(join(folder, "stamp"))?.mtimeMs ?? 0;
  const [newest] = found.sort((a, b) => stampedMs(b) - stampedMs(a));
  const changesSince = ({ folder }: Candidate): Promise<BytePath[] | null> =>
    changedSince(join(folder, "stamp"), {
      roots: mirrors.map(({ source }) => source),
      prune: checkout.statePath === null ? undefined : checkout.stateDir,
    });
  if (newest?.contents && isPinned(newest.folder) && isDeepStrictEqual(newest.contents.mirrors, mirrors)) {
    if ((await changesSince(newest))?.length === 0) return { folder: newest.folder, id: newest.contents.id };
  }

  const { folder, contents } = found.find((one) => !isPinned(one.folder)) ?? { folder: fresh };
  if (!contents) await removeTree(folder);
  mkdirSync(ignoredFilesOf(folder), { recursive: true });
  rmSync(join(folder, "contents.json"), { force: true });
  await markTime(join(folder, "next-stamp"));
  const changed = contents ? await changesSince({ folder }) : null;
  const pairs = contents?.pairs ?? {};
  const kept = await removeOthers(folder, contents?.mirrors ?? [], mirrors);
  const top = toBytes(checkout.root);
  await settleAll(
    mirrors.map(async (mirror) => {
      const copy = copyOf(folder, mirror);
      mkdirSync(raw(parentOf(copy)), { recursive: true });
      const use = { from: mirror.source, to: `${top}/${mirror.path}` };
      await new MirrorCopy({ ...mirror, copy, moves: [use, { from: top, to: top }], pairs }).update(
        kept.has(mirror.path) ? changed : null,
      );
    }),
  );
  const isSame = contents && changed?.length === 0 && isDeepStrictEqual(contents.mirrors, mirrors);
  const id = isSame ? contents.id : randomUUID();
  renameSync(join(folder, "next-stamp"), join(folder, "stamp"));
  writeFileSync(join(folder, "contents.json"), JSON.stringify({ id, mirrors, pairs, boot } satisfies Contents));
  return { folder, id };
}

/** Removes the copies that are not wanted as they are, with the folders that held only them. Gives the paths of the rest. */
async function removeOthers(folder: string, held: Mirror[], wanted: Mirror[]): Promise<Set<BytePath>> {
  const byPath = new Map(wanted.map((mirror) => [mirror.path, mirror]));
  const kept = new Set<BytePath>();
  for (const mirror of held) {
    if (isDeepStrictEqual(mirror, byPath.get(mirror.path))) kept.add(mirror.path);
    else await removeWithEmptyParents(copyOf(folder, mirror), mirror.path.split("/").length - 1);
  }
  return kept;
}

async function removeWithEmptyParents(path: BytePath, parents: number): Promise<void> {
  await removeTree(raw(path));
  if (parents > 0 && readdirSync(raw(parentOf(path))).length === 0)
    await removeWithEmptyParents(parentOf(path), parents - 1);
}

/** Removes the environments that no run has pinned but for `dropRuns`, and gives their size. */
export async function pruneEnvironments(
  store: Store,
  { dropRuns, dryRun }: { dropRuns: readonly string[]; dryRun: boolean },
): Promise<number> {
  const prune = async (): Promise<number> => {
    let bytes = 0;
    for (const folder of namesIn(environmentsOf(store)).map((name) => join(environmentsOf(store), name))) {
      if (isPinned(folder, dropRuns.map(digest))) continue;
      bytes += await diskUsage(folder);
      if (dryRun) continue;
      rmSync(join(folder, "contents.json"), { force: true });
      await removeTree(folder);
    }
    return bytes;
  };
  return dryRun || !lstatIfPresent(lockOf(store)) ? prune() : withLock(lockOf(store), prune);
}
