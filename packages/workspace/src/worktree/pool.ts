import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, WorkspaceError } from "../errors.js";
import { lstatIfPresent, removeTree } from "../files.js";
import { toCaller, toText } from "../paths.js";
import { toFileChange } from "../store/commits.js";
import { ABANDONED, createHeld, FREE, handOver, holderOf, isGone, thisProcess } from "../store/ownership.js";
import { refsOf, type Store } from "../store/store.js";
import type { Lease } from "../types.js";
import { commitWorktree } from "./capture.js";
import { type Order, prepare } from "./prepare.js";
import { readRecord, type Slot, type SlotRecord, slotAt } from "./slot.js";

export interface Occupancy {
  slot: Slot;
  holder: string;
  /** True when it is free, or its owner is certainly gone. */
  isIdle: boolean;
}

/** The worktrees of one checkout. Each belongs to at most one lease at a time, across all processes. */
export class Pool {
  readonly #store: Store;
  readonly #folder: string;
  /** Ends a lease that was never released. */
  readonly #open = new Set<() => Promise<void>>();

  constructor(store: Store) {
    this.#store = store;
    this.#folder = join(store.folder, "worktrees");
  }

  async lease(order: Order): Promise<Lease> {
    await this.#reclaim();
    const used = await this.#claimFree();
    // A used worktree may be beyond repair. A new one then shows whether the fault lies elsewhere.
    const warm = used && (await this.#fill(used, order).catch(() => undefined));
    return warm ?? this.#fill(slotAt(await createHeld(join(this.#folder, "w"), await thisProcess())), order);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open].map((abandon) => abandon()));
  }

  /** Who holds each worktree. It changes nothing. */
  async survey(): Promise<Occupancy[]> {
    const found: Occupancy[] = [];
    for (const slot of await this.#slots()) {
      const holder = await holderOf(slot.folder);
      if (holder) found.push({ slot, holder, isIdle: holder === FREE || (await isGone(holder)) });
    }
    return found;
  }

  /** Removes an idle worktree, after saving what a dead owner left. False if it has changed hands or has to stay. */
  async evict({ slot, holder }: Occupancy): Promise<boolean> {
    const self = await thisProcess();
    if (!(await handOver(slot.folder, { from: holder, to: self }))) return false;
    try {
      if (holder !== FREE) await this.#salvage(slot);
      await this.#destroy(slot);
    } catch {
      // Work that cannot be saved stays where it is.
      await handOver(slot.folder, { from: self, to: ABANDONED });
    }
    return !lstatIfPresent(slot.folder);
  }

  async #slots(): Promise<Slot[]> {
    const names = await readdir(this.#folder).catch(() => []);
    return names.sort().map((name) => slotAt(join(this.#folder, name)));
  }

  async #claimFree(): Promise<Slot | undefined> {
    const self = await thisProcess();
    for (const slot of await this.#slots()) {
      if (await handOver(slot.folder, { from: FREE, to: self })) return slot;
    }
    return undefined;
  }

  /** Saves and removes the worktrees of dead owners. They are not reused, as an orphan may still write there. */
  async #reclaim(): Promise<void> {
    for (const occupancy of await this.survey()) {
      if (occupancy.isIdle && occupancy.holder !== FREE) await this.evict(occupancy);
    }
  }

  async #salvage(slot: Slot): Promise<void> {
    const record = readRecord(slot);
    if (!record || !lstatIfPresent(slot.root)?.isDirectory()) return;
    const saved = await commitWorktree(this.#store, { slot, record, message: "Work of an interrupted task" });
    if (saved) await this.#store.keep("refs/salvaged", saved.commit);
  }

  /** What cannot be removed now is left for a later lease to reclaim. */
  async #destroy(slot: Slot): Promise<void> {
    try {
      await rm(slot.record, { force: true });
      await removeTree(slot.root);
      await removeTree(slot.folder);
    } catch {
      await handOver(slot.folder, { from: await thisProcess(), to: ABANDONED });
    }
  }

  async #fill(slot: Slot, order: Order): Promise<Lease> {
    try {
      return this.#leaseOf(slot, await prepare(slot, order));
    } catch (cause) {
      await this.#destroy(slot);
      throw new WorkspaceError("lease_failed", `Could not set up a worktree in ${this.#folder}: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  #leaseOf(slot: Slot, record: SlotRecord): Lease {
    const store = this.#store;
    const reading = new Set<Promise<unknown>>();
    const whileHeld = async <T>(work: () => Promise<T>): Promise<T> => {
      if (!this.#open.has(abandon)) {
        throw new WorkspaceError("lease_released", "This lease has ended. Capture its work before releasing it.");
      }
      const result = store.whileInUse(work);
      reading.add(result);
      return result.finally(() => reading.delete(result));
    };
    const end = async (to: string | null): Promise<void> => {
      if (!this.#open.delete(abandon)) return;
      await Promise.allSettled(reading);
      if (to === null) await this.#destroy(slot);
      else await handOver(slot.folder, { from: await thisProcess(), to });
    };
    const abandon = (): Promise<void> => end(ABANDONED);
    this.#open.add(abandon);

    return {
      root: slot.root,
      dir: join(slot.root, toText(record.prefix)),
      capture: ({ runId, message }) =>
        whileHeld(async () => {
          const refs = refsOf(runId);
          const saved = await commitWorktree(store, { slot, record, message });
          if (!saved) return null;
          const { commit } = saved;
          const ref = await store.keep(refs, commit);
          const differences = await store.diff({ from: record.commit, to: commit }, { countLines: true });
          const files = differences.map((difference) => toFileChange(difference, record.prefix));
          const nested = saved.repositories.map((path) => toCaller(record.prefix, path));
          return { base: record.commit, commit, ref, files, ...(nested.length > 0 && { nestedRepositories: nested }) };
        }),
      release: ({ discard = false } = {}) => end(discard ? null : FREE),
    };
  }
}
