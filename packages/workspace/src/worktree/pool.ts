import { readdir, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { messageOf, WorkspaceError } from "../errors.js";
import { lstatIfPresent, removeTree } from "../files.js";
import { toCaller, toText } from "../paths.js";
import { ABANDONED, createHeld, FREE, handOver, holderOf, isGone, thisProcess } from "../store/ownership.js";
import { readerOf } from "../store/reader.js";
import { refsOf, type Store } from "../store/store.js";
import type { Attempt, AttemptName, Lease } from "../types.js";
import { type Assigned, asOneCommit, assign, attemptIn, isSameAttempt, unassign } from "./attempts.js";
import { commitWorktree, refusalsOf, type Saved } from "./capture.js";
import { type Layout, type Order, prepare } from "./prepare.js";
import { RELOCATED_PREFIX, readRecord, type Slot, type SlotRecord, slotAt } from "./slot.js";

/** Each layout has worktrees of its own, since a change of layout would throw all copies away. */
const PREFIXES: Record<Layout, string> = { relocated: RELOCATED_PREFIX, copied: "c", overlaid: "o" };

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
    const used = await this.#claimFree(order.layout);
    // A used worktree may be beyond repair. A new one then shows whether the fault lies elsewhere.
    const warm = used && (await this.#fill(used, order).catch(() => undefined));
    return (
      warm ??
      this.#fill(slotAt(await createHeld(join(this.#folder, PREFIXES[order.layout]), await thisProcess())), order)
    );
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

  /** Saves what is in an attempt's worktree, whoever holds it. A holder that only seems alive has still lost its run. */
  async salvageAttempt(attempt: AttemptName): Promise<void> {
    for (const slot of await this.#slots()) {
      // A worktree that cannot be read stays where it is, and must not keep its task from starting again.
      if (isSameAttempt(await attemptIn(slot), attempt)) await this.#salvage(slot).catch(() => {});
    }
  }

  async #slots(): Promise<Slot[]> {
    const names = await readdir(this.#folder).catch(() => []);
    return names.sort().map((name) => slotAt(join(this.#folder, name)));
  }

  async #claimFree(layout: Layout): Promise<Slot | undefined> {
    const self = await thisProcess();
    for (const slot of await this.#slots()) {
      if (!basename(slot.folder).startsWith(PREFIXES[layout])) continue;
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
    const attempt = await attemptIn(slot);
    const message = attempt?.message ?? "Work of an interrupted task";
    const saved = await commitWorktree(this.#store, { slot, record, message, identity: attempt?.identity });
    // Another process may have begun to remove the worktree, and the files that it removed are no edits.
    if (attempt && !isSameAttempt(await attemptIn(slot), attempt)) return;
    const commit = attempt ? await this.#keepAttempt(attempt, record, saved) : saved?.commit;
    if (commit) await this.#store.keep(attempt ? refsOf(attempt.runId) : "refs/salvaged", commit);
  }

  /** Gives the commit with all of an attempt's work. Work that must not be merged is not kept under the attempt's name. */
  async #keepAttempt(attempt: Assigned, { commit: leased }: SlotRecord, saved: Saved | null): Promise<string | null> {
    const commit = await asOneCommit(this.#store, attempt, { leased, latest: saved?.commit ?? leased });
    if (commit && !saved?.repositories.length) await this.#store.keepAttempt(attempt, commit);
    // A change whose only files were withheld for their secrets must still be reported.
    return commit ?? (saved?.secrets.length ? saved.commit : null);
  }

  /** What cannot be removed now is left for a later lease to reclaim. */
  async #destroy(slot: Slot): Promise<void> {
    try {
      await unassign(slot);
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
    let assigned: Attempt | undefined;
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
      if (to === FREE && assigned) await unassign(slot);
      if (to === null) await this.#destroy(slot);
      else await handOver(slot.folder, { from: await thisProcess(), to });
    };
    const abandon = (): Promise<void> => end(ABANDONED);
    this.#open.add(abandon);

    return {
      root: slot.root,
      dir: join(slot.root, toText(record.prefix)),
      stale: record.stale.map((path) => toCaller(record.prefix, path)),
      capture: ({ runId, ...options }) =>
        whileHeld(async () => {
          const refs = refsOf(runId);
          const saved = await commitWorktree(store, { ...options, slot, record });
          const attempt = options.local ? undefined : assigned;
          const commit = attempt ? await this.#keepAttempt(attempt, record, saved) : saved?.commit;
          if (!commit) return null;
          const base = attempt?.base ?? record.commit;
          const ref = await store.keep(refs, commit);
          const files = await readerOf(store, record.prefix).measure({ from: base, to: commit });
          return { base, commit, ref, files, ...refusalsOf(saved, record.prefix) };
        }),
      assign: (attempt) =>
        whileHeld(async () => {
          assigned = attempt;
          await assign(slot, { ...attempt, identity: (await store.identity()) ?? null });
        }),
      release: ({ discard = false } = {}) => end(discard ? null : FREE),
    };
  }
}
