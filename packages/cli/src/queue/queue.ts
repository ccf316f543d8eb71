// Starts the runs that wait in the queue, as slots and the budget allow, and sees each through to its end. All that it
// knows is in the journal, so a queue that was killed goes on where it was.

import { setTimeout as sleep } from "node:timers/promises";
import type { Budget, Journal, RunSummary } from "@espalier/trellis-runtime";
import { chargedTo, hasCode, recordIdle, totalsOf } from "@espalier/trellis-runtime/internal";
import { originOf } from "../pull/origin.js";
import type { Account } from "./account.js";
import { type Claimant, shareFor } from "./shares.js";
import { type Item, itemOf, pausedForQuota, ranOutOfShare } from "./standing.js";

export type QueueEvent =
  | { type: "run.started"; item: Item; budget: Budget }
  | { type: "run.requeued"; item: Item; notBefore?: number }
  | { type: "budget.spent"; waiting: number };

export interface QueueOptions {
  journal: Journal;
  /** The runs that are in the queue, oldest first. */
  members(): Promise<RunSummary[]>;
  account: Account;
  /** Over all runs. */
  limits: Budget;
  /** How many work at once. */
  runs: number;
  signal: AbortSignal;
  /** Has the run worked on, and resolves when it has stopped. */
  drive(item: Item, signal: AbortSignal): Promise<void>;
  /** Does what follows a run's end. `later` asks to be called again. It may add runs to the queue. */
  settle(item: Item): Promise<"done" | "later">;
  onEvent(event: QueueEvent): void;
}

interface Waiting extends Claimant {
  runId: string;
  notBefore: number;
  /** Runs with the same agents share a quota. */
  agents: string;
}

const pollMs = 1000;
const minute = 60_000;

/** When the provider says that its quota returns. Where it does not say, the waits double up to half an hour. */
function quotaReturns({ run, pauses }: Item): number {
  const resetsAt = run.error?.resetsAt ?? 0;
  const isKnown = resetsAt > run.updatedAt;
  return Math.max(resetsAt, run.updatedAt + Math.min(30 * minute, (isKnown ? 500 : minute / 2) * 2 ** pauses));
}

/** A host that has failed for long is asked less often, since each try counts against its rate limit. */
const settleAgainMs = (failingMs: number): number => Math.min(10 * minute, Math.max(5000, failingMs / 2));

/** A proof comes first, since its work is paid for. A run that has used up one share comes after those that had none. */
const rank = ({ isProof, ranOutAt }: Waiting): number => (isProof ? 0 : ranOutAt ? 2 : 1);

export class Queue {
  private waiting = new Map<string, Waiting>();
  private readonly working = new Map<string, Promise<void>>();
  /** When each run that has ended is next to be settled. */
  private readonly toSettle = new Map<string, number>();
  private readonly putOffSince = new Map<string, number>();
  private settling: Promise<void> | undefined;
  private readAt = 0;
  private wasSpent = false;
  private woken = new AbortController();
  private readonly failed = new AbortController();
  private readonly signal: AbortSignal;

  constructor(private readonly options: QueueOptions) {
    this.signal = AbortSignal.any([options.signal, this.failed.signal]);
    this.signal.addEventListener("abort", () => this.woken.abort());
  }

  /** Says that a run has joined the queue. */
  refresh(): void {
    this.readAt = 0;
    this.woken.abort();
  }

  /** Has a run settled that ended in another process. */
  settleSoon(runId: string): void {
    if (this.working.has(runId) || this.toSettle.has(runId)) return;
    this.toSettle.set(runId, 0);
    this.woken.abort();
  }

  /** Works until it is stopped, or until `isOver` agrees when nothing more can be done. Gives the runs that still wait. */
  async work(isOver: () => boolean | Promise<boolean>): Promise<string[]> {
    try {
      await this.takeUp();
      while (!this.signal.aborted) {
        this.woken = new AbortController();
        const wasBusy = this.working.size + this.toSettle.size > 0;
        if (!wasBusy || Date.now() - this.readAt >= 2 * pollMs) await this.readWaiting();
        const isHeld = await this.startRuns();
        this.settleNext();
        const isIdle = !wasBusy && !isHeld && this.working.size + this.toSettle.size === 0;
        if (isIdle && (await isOver()) && !this.woken.signal.aborted) break;
        await sleep(pollMs, undefined, { signal: this.woken.signal }).catch(() => {});
      }
    } catch (error) {
      this.failed.abort(error);
    }
    await Promise.all([...this.working.values(), this.settling]);
    this.failed.signal.throwIfAborted();
    await this.readWaiting();
    return [...this.waiting.keys()];
  }

  /** Goes on with what an earlier process left open. Its runs may still be stopping, or be with workers. */
  private async takeUp(): Promise<void> {
    const { journal, account, drive } = this.options;
    for (const [runId, { reserved, unsettled }] of account.entries) {
      if (unsettled) this.toSettle.set(runId, 0);
      if (!reserved) continue;
      this.follow(runId, async () => {
        const item = itemOf(await journal.read(runId));
        if (item.run.detached) return item.run.queue?.open ? drive(item, this.signal) : undefined;
        for (; !this.signal.aborted; await sleep(200)) {
          const { status, queued } = (await journal.get(runId)) ?? {};
          if (status !== "running" || queued) return;
        }
      });
    }
  }

  private async readWaiting(): Promise<void> {
    this.readAt = Date.now();
    const found = new Map<string, Waiting>();
    for (const { runId, queued } of await this.options.members())
      if (queued && !this.working.has(runId)) found.set(runId, this.waiting.get(runId) ?? (await this.describe(runId)));
    this.waiting = found;
  }

  private async describe(runId: string): Promise<Waiting> {
    const events = await this.options.journal.read(runId);
    const item = itemOf(events);
    const { activeMs, budget, queue, launch, workflow } = item.run;
    const { agent, reviewer } = Object(launch) as Record<string, unknown>;
    return {
      ...{ runId, activeMs, ceiling: item.ceiling, charged: chargedTo(events), isProof: workflow === "recheck" },
      ranOutAt: ranOutOfShare(item) ? budget : undefined,
      notBefore: queue?.notBefore ?? 0,
      agents: JSON.stringify([agent, reviewer]),
    };
  }

  /** Resolves to whether a run waits for a quota. */
  private async startRuns(): Promise<boolean> {
    const { account, limits, runs, onEvent } = this.options;
    const all = [...this.waiting.values()].sort((one, other) => rank(one) - rank(other));
    const held = new Set(all.flatMap(({ notBefore, agents }) => (notBefore > Date.now() ? agents : [])));
    let [funds, unpaid, isHeld] = [account.totals(), 0, false];
    for (const run of all) {
      if (this.working.size >= runs || this.signal.aborted) break;
      const timeMs = limits.timeMs && limits.timeMs - account.usedMs;
      const width = Math.min(runs, this.working.size + this.waiting.size);
      const share = shareFor({ ...funds, limits: { ...limits, timeMs }, width }, run);
      if (share === "wait") break;
      if (share === "spent") unpaid++;
      else if (held.has(run.agents)) isHeld = true;
      else {
        await this.start(run, share);
        funds = account.totals();
      }
    }
    const isSpent = unpaid > 0 && this.working.size === 0 && !isHeld;
    if (isSpent && !this.wasSpent) onEvent({ type: "budget.spent", waiting: unpaid });
    this.wasSpent = isSpent;
    return isHeld;
  }

  private async start({ runId, charged }: Waiting, budget: Budget): Promise<void> {
    const { journal, account, limits, drive, onEvent } = this.options;
    this.waiting.delete(runId);
    if (!(await this.requeue(runId, ({ queue }) => queue?.open && { budget }))) return;
    const reserved = totalsOf((measure) => (limits[measure] ? (budget[measure] ?? 0) - charged[measure] : 0));
    await account.note(runId, { charged, reserved });
    const item = itemOf(await journal.read(runId));
    onEvent({ type: "run.started", item, budget });
    this.follow(runId, () => drive(item, this.signal));
  }

  /** False if a person has cancelled or resumed the run meanwhile. */
  private requeue(
    runId: string,
    terms: (run: Item["run"]) => { budget?: Budget; notBefore?: number } | false | undefined,
  ): Promise<boolean> {
    return recordIdle(this.options.journal, runId, (run) => {
      const given = terms(run);
      return given && { type: "run.queued", ...given };
    }).catch((error: unknown) => (hasCode(error, "run_owned") ? false : Promise.reject(error)));
  }

  private follow(runId: string, work: () => Promise<void>): void {
    const following = work()
      .then(() => this.afterStop(runId))
      .catch((error: unknown) => this.failed.abort(error))
      .finally(() => {
        this.working.delete(runId);
        this.woken.abort();
      });
    this.working.set(runId, following);
  }

  private async afterStop(runId: string): Promise<void> {
    const { journal, account, onEvent } = this.options;
    const events = await journal.read(runId);
    const item = itemOf(events);
    const { run } = item;
    // The workers go on with it, so its share stays set aside.
    if (run.detached && run.queue?.open && this.signal.aborted) return;
    const notBefore = pausedForQuota(run) ? quotaReturns(item) : undefined;
    const goesOn = !run.queue?.open && (notBefore !== undefined || ranOutOfShare(item));
    const isBack = goesOn && (await this.requeue(runId, ({ status }) => status === run.status && { notBefore }));
    if (isBack) onEvent({ type: "run.requeued", item, notBefore });
    const unsettled = !goesOn && !run.queue?.open;
    const typical = run.status === "succeeded" && run.workflow !== "recheck" && !originOf(run).pr?.comments;
    await account.note(runId, { charged: chargedTo(events), unsettled, typical });
    if (unsettled) this.toSettle.set(runId, 0);
    else this.waiting.set(runId, await this.describe(runId));
  }

  /** One at a time, since they all fetch into one repository. */
  private settleNext(): void {
    const [runId] = [...this.toSettle].find(([, at]) => at <= Date.now()) ?? [];
    if (this.settling || runId === undefined || this.signal.aborted) return;
    const { journal, account, settle } = this.options;
    const finish = async (): Promise<void> => {
      const events = await journal.read(runId);
      if ((await settle(itemOf(events))) === "later") {
        const since = this.putOffSince.get(runId) ?? Date.now();
        this.putOffSince.set(runId, since);
        return void this.toSettle.set(runId, Date.now() + settleAgainMs(Date.now() - since));
      }
      this.putOffSince.delete(runId);
      const entry = account.entries.get(runId);
      if (entry?.unsettled) await account.note(runId, { ...entry, unsettled: false });
      this.toSettle.delete(runId);
    };
    this.settling = finish()
      .catch((error: unknown) => void (this.signal.aborted || this.failed.abort(error)))
      .finally(() => {
        this.settling = undefined;
        this.woken.abort();
      });
  }
}
