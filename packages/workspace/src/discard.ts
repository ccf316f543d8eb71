import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { unpublish } from "./checkout/publish.js";
import { repositoryAt } from "./checkout/repository.js";
import { releaseEnvironment } from "./environment/fixed.js";
import { lstatIfPresent, removeTree } from "./files.js";
import { commitsInUse } from "./prune.js";
import { collectGarbage } from "./store/collect.js";
import { commitCacheOf, newestFirst, removeCached } from "./store/pack-cache.js";
import { missingObjects, refsOf, Store } from "./store/store.js";
import { attemptIn } from "./worktree/attempts.js";
import { Pool } from "./worktree/pool.js";

/** Where a run's commits are: `origin` names its private repository. */
export interface RunWork {
  stateDir: string;
  origin: string;
  runId: string;
}

/**
 * Deletes the run's branch in the checkout at `root`, and gives its name. Undefined if there is none. It throws
 * `branch_in_use` for a branch that is checked out or has someone else's commits.
 */
export async function removeBranch({ stateDir, origin, runId }: RunWork, root: string): Promise<string | undefined> {
  const repository = repositoryAt(root);
  return repository && unpublish(Store.existing(stateDir, origin), { repository, runId });
}

function keptBy(store: Store, runId: string): Set<string> {
  const folder = join(store.gitDir, refsOf(runId));
  const entries = lstatIfPresent(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
  const refs = entries.filter((entry) => entry.isFile());
  return new Set(refs.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1").trim()));
}

/**
 * Removes what the private repository holds of a run that has no owner. `others` gives the ids that each other run may
 * need, and those that this run kept pass to it. With `busy`, another process was writing, so the objects stay until
 * the next prune. It is safe to repeat.
 */
export async function removeSavedWork(
  { stateDir, origin, runId }: RunWork,
  others: AsyncIterable<{ runId: string; ids: readonly string[] }>,
): Promise<{ busy: boolean }> {
  const store = Store.existing(stateDir, origin);
  if (!store) return { busy: false };
  const pool = new Pool(store);
  // A later lease would save what a killed owner left, and so bring the run's refs back.
  for (const occupancy of await pool.survey()) {
    if (occupancy.isIdle && (await attemptIn(occupancy.slot))?.runId === runId)
      await store.whileInUse(() => pool.evict(occupancy));
  }
  const kept = keptBy(store, runId);
  for await (const other of others) {
    for (const id of new Set(other.ids)) if (kept.has(id)) await store.keep(`${refsOf(other.runId)}/inherited`, id);
  }
  releaseEnvironment(store, runId);
  await removeTree(join(store.gitDir, refsOf(runId)));
  const collected = await store.exclusively(async () => {
    await collectGarbage(store, commitsInUse(await pool.survey()));
    const cached = newestFirst(commitCacheOf(store)).map((folder) => basename(folder));
    for (const commit of await missingObjects(store.git, cached))
      await removeCached(join(commitCacheOf(store), commit));
    return true;
  });
  return { busy: !collected };
}
