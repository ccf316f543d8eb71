import { posix } from "node:path";
import { awakeMs, endTaggedProcesses } from "@espalier/workspace";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import * as Semaphore from "effect/Semaphore";
import type { ZodType } from "zod";
import { type BranchState, mainState } from "../engine/branch-state.js";
import { Ledger } from "../engine/budget/ledger.js";
import { watchSuspensions, withClock } from "../engine/clock.js";
import type { DryReplay, RunContext } from "../engine/context.js";
import { RunFiles } from "../engine/files.js";
import { History } from "../engine/history.js";
import { RunMemory } from "../engine/memory/run-memory.js";
import { Preflight } from "../engine/preflight.js";
import { hasWithheld, removalWarning, Secrets } from "../engine/secrets.js";
import type { Step } from "../engine/step.js";
import { evaluate, type Halt, haltFor } from "../engine/step.js";
import { Tracing } from "../engine/tracing.js";
import { messageOf } from "../errors.js";
import {
  type Budget,
  keyOf,
  type RunEnded,
  type RunEvent,
  type RunStarted,
  type StoredEvent,
} from "../journal/events.js";
import { outboxEntryOf, type RunWriter } from "../journal/journal.js";
import { parseOrRefuse } from "../parse.js";
import { isCiFile } from "../verify/ci-files.js";
import { requireProofsHold, type VerifiedRun } from "../verify/final-checks.js";
import { warningsIn } from "../view/left-out.js";
import { Projection, type RunReport, type RunView } from "../view/projection.js";
import { crashedCalls } from "../view/resuming.js";
import { treeOf } from "../view/tree.js";
import type { Children } from "../workflow/elements.js";
import { walk } from "../workflow/walk.js";
import { type DriveOptions, environmentOf, type RunResult } from "./options.js";
import { lastFolderOf, workspaceOptionsOf } from "./place.js";
import { watchStopRequests } from "./stop-requests.js";
import type { Store } from "./store.js";

export interface OwnerOptions extends Omit<DriveOptions, keyof Store>, Store {
  writer: RunWriter;
  /** All that the journal holds of the run. */
  events: StoredEvent[];
  /** One that has already asked its questions. */
  preflight?: Preflight;
}

type RunEnd = Pick<RunEnded, "status" | "output" | "error">;

/** One process's time as the owner of a run. */
export class Owner {
  /** The run as it was when this owner took it. */
  readonly found: RunView;
  /** With its tasks. */
  readonly report: RunReport;
  /** The keys of the finished calls that a resume makes again. */
  readonly crashed: readonly string[];
  /** With the tag of the latest owner that has run anything. */
  readonly started: RunStarted & StoredEvent;
  readonly files: RunFiles;
  readonly secrets: Secrets;
  /** Those from before this owner's walk. */
  private readonly events: StoredEvent[];
  private readonly stopper = new AbortController();
  private readonly suspendedSinceLastEvent = watchSuspensions();
  private head: string | undefined;
  private hasEnded = false;
  private walking: RunContext | undefined;

  constructor(private readonly options: OwnerOptions) {
    this.events = [...options.events];
    const report = new Projection(this.events).report();
    this.report = report;
    this.found = report.run;
    this.crashed = report.run.status === "failed" ? crashedCalls(report.run, treeOf(report)).map(keyOf) : [];
    this.started = { ...(this.events[0] as RunStarted & StoredEvent), processTag: this.found.processTag };
    this.head = this.found.head;
    const { runId, snapshot, revision } = this.found;
    const { include, sandbox, writer, openWorkspace: open } = options;
    const cwd = lastFolderOf(this.found, options);
    this.secrets = new Secrets({ cwd, include: include ?? this.started.include, sandbox });
    this.files = new RunFiles(
      () => ({
        ...workspaceOptionsOf(this.found, { ...options, epoch: writer.epoch || undefined }),
        ...{ include, runId, sandbox: sandbox !== false },
        // The checkout's build outputs may come from a later commit, and so hold the answer to an experiment's case.
        ignored: revision && !["recheck", "solve"].includes(this.found.workflow) ? "installed" : "all",
      }),
      { runId, snapshot, revision, open, record: (event) => this.record(event) },
    );
  }

  /** A failed write stops the run: work that cannot be recorded would be paid for twice. */
  async record(given: RunEvent): Promise<void> {
    const event = this.secrets.event(given);
    const run = this.walking;
    if (run && !run.history.isNew(event)) return;
    for (const fold of run ? [run.history, run.ledger, run.tracing] : []) fold.apply(event);
    const suspendedMs = this.suspendedSinceLastEvent();
    const marks = run ? suspendedMs && { suspendedMs } : { idle: true };
    const stored = await this.options.writer
      .append(marks ? Object.assign(marks, event) : event)
      .catch((error: unknown) => {
        this.stopper.abort("interrupted");
        throw error;
      });
    if (!run) this.events.push(stored);
    if (stored.type === "workspace.advanced") this.head = stored.head;
    if (stored.type === "run.resumed") {
      if (stored.discarded.length > 0) this.head = undefined;
      this.started.processTag = stored.processTag ?? this.started.processTag;
    }
    if (outboxEntryOf(stored)) run?.memory.send();
    this.announce(stored);
  }

  /** Journals the answers and decisions that other processes have posted, and heeds a request to cancel. */
  async readInbox(): Promise<void> {
    const { messages, cancelRequested } = await this.options.writer.poll();
    if (cancelRequested) this.stopper.abort("cancelled");
    if (messages.length === 0) return;
    const history = this.walking?.history ?? new History(this.events);
    await Promise.all(messages.filter((message) => history.isNew(message)).map((message) => this.record(message)));
  }

  /** Tells `onEvent` of the events that the run was created with. */
  announceSoFar(): void {
    for (const event of this.events) this.announce(event);
  }

  private announce(event: StoredEvent): void {
    const { onEvent } = this.options;
    try {
      if (onEvent) onEvent(event);
      else for (const warning of warningsIn(event)) process.emitWarning(warning, "EspalierWarning");
    } catch (error) {
      process.emitWarning(`onEvent threw: ${messageOf(error)}`, "EspalierWarning");
    }
  }

  /** Walks the tree against the journal, under this budget and without the results of `crashed`. `halt` is what stopped it. */
  async replayDry(
    tree: Children,
    budget: Budget | undefined,
    crashed: readonly string[] = [],
  ): Promise<{ dryReplay: DryReplay; history: History; halt?: Halt }> {
    const dryReplay: DryReplay = {
      kept: new Set(),
      changedTasks: [],
      changedAgents: new Set(),
      crashed: new Set(crashed),
      redoes: false,
      hasWork: false,
    };
    const run: VerifiedRun = { ...this.context(), dryReplay, record: async () => {} };
    run.ledger.apply({ type: "run.resumed", accepted: [], discarded: [], budget });
    const result = await Effect.runPromise(Effect.result(this.walkAndCheck(run, tree)));
    const halt = Result.isFailure(result) ? result.failure : undefined;
    // The tasks after such an error were not reached, and must not be taken for tasks that are gone.
    if (halt?.error.code === "internal_error") throw new Error(halt.error.message);
    return { dryReplay, history: run.history, halt };
  }

  /** Walks the tree to the run's end. With `snapshotFirst`, a checkout that cannot be used costs nothing. */
  async execute(
    tree: Children,
    { snapshotFirst, output }: { snapshotFirst: boolean; output?: ZodType },
  ): Promise<RunResult> {
    const run = this.context();
    this.walking = run;
    run.tracing.begin();
    if (hasWithheld(Object(this.started.input).prompt)) await this.record(removalWarning("a prompt"));
    const what = `The output of the workflow "${this.found.workflow}"`;
    const snapshot = Effect.uninterruptible(Effect.tryPromise({ try: () => this.files.commit(null), catch: haltFor }));
    const state = mainState();
    const walking = (snapshotFirst ? snapshot : Effect.void).pipe(
      Effect.andThen(this.walkAndCheck(run, tree, state)),
      Effect.flatMap((last) =>
        evaluate(() => (output ? parseOrRefuse(output, last, { what, code: "invalid_workflow" }) : last)),
      ),
      Effect.result,
    );
    const stopWatching = watchStopRequests(this.stopper, { ...this.options, readInbox: () => this.readInbox() });
    const { signal } = this.stopper;
    const exit = signal.aborted
      ? Exit.interrupt()
      : await Effect.runPromiseExit(withClock(walking, this.options.clock), { signal });
    stopWatching();
    const end = this.endOf(exit);
    const succeeded = end.status === "succeeded";
    if (succeeded || end.status === "failed")
      await run.memory.conclude(state.claims, { succeeded, proven: succeeded && run.proven.length > 0 });
    await run.memory.finish({ hurry: signal.aborted });
    return this.end(end);
  }

  /** Ends what is left of the run's processes, writes its branch and journals its end. */
  async end({ status, output = null, ...ending }: RunEnd): Promise<RunResult> {
    const { runId, processTag } = this.started;
    const [stored, error] = [jsonOrNull(output), this.secrets.remove(ending.error)];
    if (hasWithheld(stored)) await this.record(removalWarning("the run's output"));
    await endTaggedProcesses(processTag);
    const published = await this.publish();
    const over = status === "succeeded" || status === "failed";
    this.hasEnded = over || status === "cancelled";
    const { spend } = this.walking ?? this.found;
    const checkoutChanges = await this.checkoutChanges();
    await this.record({
      type: "run.ended",
      status,
      output: stored,
      error,
      spend,
      checkoutChanges,
      ...(await this.files.account(this.head ?? null, [
        ...(over ? (this.walking?.history.changes.values() ?? []) : []),
      ])),
      ...published,
    });
    return { runId, status, output, ...(error && { error }), ...(published.branch && { branch: published.branch }) };
  }

  /** Rejects if the snapshot, or a change of one of these tasks, has been pruned. */
  async requireCommits(tasks: ReadonlySet<string>): Promise<void> {
    const { start } = this.files;
    const commits = [...new History(this.events).changes].flatMap(([key, { commit }]) =>
      tasks.has(key) ? commit : [],
    );
    if (start) await (await this.files.workspace()).notIn(start, commits).finally(() => this.files.close());
  }

  async close(): Promise<void> {
    try {
      await Promise.all([this.files.close({ ended: this.hasEnded }), this.walking?.memory.close()]);
    } finally {
      await this.options.writer.release();
    }
  }

  /** What changed in the checkout while the run worked, if anything unconfined has run. An earlier end's list is kept. */
  private async checkoutChanges(): Promise<string[] | undefined> {
    const lastStop = this.events.findLastIndex(({ type }) => type === "run.ended" || type === "run.queued");
    const began = this.events.slice(lastStop + 1).find(({ type }) => type === "run.started" || type === "run.resumed");
    const since = this.found.snapshot && began?.at;
    const changed = this.walking?.preflight.anyUnconfined ? await this.files.checkoutChanges({ since }) : [];
    const all = new Set([...(this.found.checkoutChanges ?? []), ...changed]);
    return all.size > 0 ? [...all] : undefined;
  }

  /** A run with checks succeeds only if they hold on its final head. */
  private walkAndCheck(run: VerifiedRun, tree: Children, state: BranchState = mainState()): Step<unknown> {
    return Effect.tap(walk(run, state, tree, this.found.workflow), () => requireProofsHold(run, state));
  }

  private context(): VerifiedRun {
    const { preflight, journal, stateDir, cwd, memoryStore, telemetry, clock } = this.options;
    const { started, events, files, secrets } = this;
    const { runId, workflow, maxConcurrency } = started;
    const environment = environmentOf(this.options);
    const record = (event: RunEvent): Promise<void> => this.record(event);
    return {
      ...environment,
      runId,
      started,
      files,
      secrets,
      record,
      history: new History(events),
      ledger: new Ledger(events, clock ?? { now: awakeMs }),
      clock,
      memory: new RunMemory({ runId, journal, stateDir, cwd, store: memoryStore, events, files, secrets, record }),
      tracing: new Tracing({ runId, workflow, recordContent: telemetry?.recordContent ?? false }),
      cache: journal,
      slots: Semaphore.makeUnsafe(maxConcurrency),
      preflight: preflight ?? new Preflight(environment.sandbox),
      reached: new Map(),
      proven: [],
      spend: this.found.spend,
    };
  }

  private endOf(exit: Exit.Exit<Result.Result<unknown, Halt>>): RunEnd {
    if (Exit.isSuccess(exit)) {
      return Result.isSuccess(exit.value) ? { status: "succeeded", output: exit.value.success } : exit.value.failure;
    }
    if (Cause.hasInterruptsOnly(exit.cause)) return { status: this.stopper.signal.reason };
    return haltFor(Cause.squash(exit.cause));
  }

  /** Workers push the branch of a run, and nobody watches a run that comes from the queue. */
  private async unreadCiFiles(head: string): Promise<string[]> {
    const { detached, queue } = this.found;
    if (!detached || !queue) return [];
    const files = await (await this.files.workspace()).measure({ from: await this.files.commit(null), to: head });
    return files.map(({ path }) => posix.join(detached.folder, path)).filter(isCiFile);
  }

  private async publish(): Promise<Pick<RunEnded, "branch" | "branchError">> {
    if (!this.head || this.found.detached?.noBranch) return {};
    try {
      const [ciFile] = await this.unreadCiFiles(this.head);
      if (ciFile)
        return { branchError: `It would be pushed with a change to ${ciFile}, which no person has read yet.` };
      return { branch: await this.files.publish(this.head) };
    } catch (error) {
      return { branchError: messageOf(error) };
    }
  }
}

/** A schema's transform can make an output that JSON cannot hold. Its task's record still has what it came from. */
function jsonOrNull(output: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(output ?? null));
  } catch {
    return null;
  }
}
