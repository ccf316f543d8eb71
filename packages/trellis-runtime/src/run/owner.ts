import { endTaggedProcesses } from "@espalier/workspace";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import type { ZodType } from "zod";
import { Ledger } from "../budget/ledger.js";
import { systemClock } from "../engine/clock.js";
import type { Rehearsal, RunContext } from "../engine/context.js";
import { RunFiles } from "../engine/files.js";
import { History } from "../engine/history.js";
import { trunkLane } from "../engine/lane.js";
import { Readiness } from "../engine/readiness.js";
import { Slots } from "../engine/slots.js";
import { evaluate, type Stop, stopFor } from "../engine/stop.js";
import { messageOf } from "../errors.js";
import type { Budget, RunEnded, RunEvent, RunStarted, StoredEvent } from "../journal/events.js";
import { parcelOf, type RunWriter } from "../journal/journal.js";
import { Projection, type RunView } from "../journal/projection.js";
import { RunMemory } from "../memory/run-memory.js";
import { parseOrRefuse } from "../parse.js";
import type { Children } from "../workflow/elements.js";
import { walk } from "../workflow/walk.js";
import { type DriveOptions, environmentOf, type RunResult } from "./options.js";
import { workspaceOptionsOf } from "./place.js";
import type { Store } from "./store.js";
import { Tracing } from "./tracing.js";

export interface OwnerOptions extends Omit<DriveOptions, keyof Store>, Store {
  writer: RunWriter;
  /** All that the journal holds of the run. */
  events: StoredEvent[];
  /** One that has already asked its questions. */
  readiness?: Readiness;
}

type Ending = Pick<RunEnded, "status" | "output" | "error">;

const cancelPollMs = 200;

/** One process's time as the owner of a run. */
export class Owner {
  /** The run as it was when this owner took it. */
  readonly found: RunView;
  /** With the tag of the latest owner that has run anything. */
  readonly started: RunStarted & StoredEvent;
  readonly files: RunFiles;
  /** Those from before this owner's walk. */
  private readonly events: StoredEvent[];
  private readonly stopper = new AbortController();
  private head: string | undefined;
  private walking: RunContext | undefined;

  constructor(private readonly options: OwnerOptions) {
    this.events = [...options.events];
    this.found = new Projection(this.events).report().run;
    this.started = { ...(this.events[0] as RunStarted & StoredEvent), processTag: this.found.processTag };
    this.head = this.found.head;
    const { runId, snapshot, revision } = this.found;
    const { include, writer, openWorkspace: open } = options;
    this.files = new RunFiles(
      { ...workspaceOptionsOf(this.found, { ...options, epoch: writer.epoch || undefined }), include },
      { runId, snapshot, revision, open, record: (event) => this.record(event) },
    );
  }

  /** A failed write stops the run: work that cannot be recorded would be paid for twice. */
  async record(event: RunEvent): Promise<void> {
    const run = this.walking;
    if (run && !run.history.isNews(event)) return;
    for (const fold of run ? [run.history, run.ledger, run.tracing] : []) fold.apply(event);
    const stored = await this.options.writer
      .append(run ? event : Object.assign({ idle: true }, event))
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
    if (parcelOf(stored)) run?.memory.send();
    this.announce(stored);
  }

  /** Journals the answers and decisions that other processes have posted, and heeds a request to cancel. */
  async readInbox(): Promise<void> {
    const { messages, cancelRequested } = await this.options.writer.poll();
    if (cancelRequested) this.stopper.abort("cancelled");
    if (messages.length === 0) return;
    const history = this.walking?.history ?? new History(this.events);
    await Promise.all(messages.filter((message) => history.isNews(message)).map((message) => this.record(message)));
  }

  /** Tells `onEvent` of the events that the run was created with. */
  announceSoFar(): void {
    for (const event of this.events) this.announce(event);
  }

  private announce(event: StoredEvent): void {
    const { onEvent } = this.options;
    try {
      if (onEvent) onEvent(event);
      else if (event.type === "run.warning") process.emitWarning(event.message, "EspalierWarning");
    } catch (error) {
      process.emitWarning(`onEvent threw: ${messageOf(error)}`, "EspalierWarning");
    }
  }

  /** Walks the tree against the journal, under this budget. A fault of the workflow itself is returned as `refusal`. */
  async rehearse(
    tree: Children,
    budget: Budget | undefined,
  ): Promise<{ rehearsal: Rehearsal; history: History; refusal?: Stop }> {
    const rehearsal: Rehearsal = { kept: new Set(), changedTasks: [], changedAgents: new Set(), budgetChanged: false };
    const run: RunContext = { ...this.context(), rehearsal, record: async () => {} };
    run.ledger.apply({ type: "run.resumed", accepted: [], discarded: [], budget });
    const result = await Effect.runPromise(Effect.result(walk(run, trunkLane(), tree, this.found.workflow)));
    const refusal = Result.isFailure(result) && result.failure.error.refused ? result.failure : undefined;
    return { rehearsal, history: run.history, refusal };
  }

  /** Walks the tree to the run's end. With `snapshotFirst`, a checkout that cannot be used costs nothing. */
  async drive(
    tree: Children,
    { snapshotFirst, output }: { snapshotFirst: boolean; output?: ZodType },
  ): Promise<RunResult> {
    const run = this.context();
    this.walking = run;
    run.tracing.begin();
    const what = `The output of the workflow "${this.found.workflow}"`;
    const snapshot = Effect.uninterruptible(Effect.tryPromise({ try: () => this.files.commit(null), catch: stopFor }));
    const walking = (snapshotFirst ? snapshot : Effect.void).pipe(
      Effect.andThen(walk(run, trunkLane(), tree, this.found.workflow)),
      Effect.flatMap((last) =>
        evaluate(() => (output ? parseOrRefuse(output, last, { what, code: "invalid_workflow" }) : last)),
      ),
    );
    const stopWatching = this.watch();
    const { signal } = this.stopper;
    const exit = signal.aborted ? Exit.interrupt() : await Effect.runPromiseExit(Effect.result(walking), { signal });
    stopWatching();
    await run.memory.finish({ hurry: signal.aborted });
    return this.end(this.endingOf(exit));
  }

  /** Ends what is left of the run's processes, writes its branch and journals its end. */
  async end({ status, output = null, error }: Ending): Promise<RunResult> {
    const { runId, processTag } = this.started;
    await endTaggedProcesses(processTag);
    const published = await this.publish();
    const over = status === "succeeded" || status === "failed";
    const { spend } = this.walking ?? this.found;
    const checkoutChanges = this.walking?.readiness.anyUnconfined ? await this.files.checkoutChanges() : undefined;
    await this.record({
      type: "run.ended",
      status,
      output: jsonOrNull(output),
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
      await Promise.all([this.files.close(), this.walking?.memory.close()]);
    } finally {
      await this.options.writer.release();
    }
  }

  private context(): RunContext {
    const { readiness, journal, stateDir, memoryStore, telemetry, clock = systemClock } = this.options;
    const { started, events, files } = this;
    const { runId, workflow, maxConcurrency } = started;
    const environment = environmentOf(this.options);
    const record = (event: RunEvent): Promise<void> => this.record(event);
    return {
      ...environment,
      runId,
      started,
      files,
      clock,
      record,
      history: new History(events),
      ledger: new Ledger(events, clock),
      memory: new RunMemory({ runId, journal, stateDir, store: memoryStore, events, record }),
      tracing: new Tracing({ runId, workflow, recordContent: telemetry?.recordContent ?? false }),
      cache: journal,
      slots: new Slots(maxConcurrency),
      readiness: readiness ?? new Readiness(environment.sandbox),
      reached: new Map(),
      spend: this.found.spend,
    };
  }

  private watch(): () => void {
    const { signal, interrupt } = this.options;
    const done = new AbortController();
    for (const [source, status] of [
      [signal, "cancelled"],
      [interrupt, "interrupted"],
    ] as const) {
      if (source?.aborted) this.stopper.abort(status);
      source?.addEventListener("abort", () => this.stopper.abort(status), { signal: done.signal });
    }
    // An owner that has lost its journal, or its run, stops its agents.
    const poll = setInterval(() => this.readInbox().catch(() => this.stopper.abort("interrupted")), cancelPollMs);
    return () => {
      clearInterval(poll);
      done.abort();
    };
  }

  private endingOf(exit: Exit.Exit<Result.Result<unknown, Stop>>): Ending {
    if (Exit.isSuccess(exit)) {
      return Result.isSuccess(exit.value) ? { status: "succeeded", output: exit.value.success } : exit.value.failure;
    }
    if (Cause.hasInterruptsOnly(exit.cause)) return { status: this.stopper.signal.reason };
    return { status: "failed", error: { code: "crash", message: messageOf(Cause.squash(exit.cause)) } };
  }

  private async publish(): Promise<Pick<RunEnded, "branch" | "branchError">> {
    if (!this.head) return {};
    try {
      return { branch: await (await this.files.workspace()).publish({ runId: this.found.runId, commit: this.head }) };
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
