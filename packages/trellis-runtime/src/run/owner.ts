import { endTaggedProcesses } from "@espalier/workspace";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import * as Semaphore from "effect/Semaphore";
import type { Rehearsal, RunContext } from "../engine/context.js";
import { RunFiles } from "../engine/files.js";
import { historyOf } from "../engine/history.js";
import { trunkLane } from "../engine/lane.js";
import { Readiness } from "../engine/readiness.js";
import { type Stop, stopFor } from "../engine/stop.js";
import { messageOf } from "../errors.js";
import type { RunEnded, RunEvent, RunStarted, StoredEvent } from "../journal/events.js";
import type { RunWriter } from "../journal/journal.js";
import { Projection, type RunView } from "../journal/projection.js";
import type { Children } from "../workflow/elements.js";
import { walk } from "../workflow/walk.js";
import { type DriveOptions, defaultTimeoutMs, type RunResult, sandboxSetting } from "./options.js";

export interface OwnerOptions extends DriveOptions {
  stateDir: string;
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
  readonly started: RunStarted & StoredEvent;
  private readonly files: RunFiles;
  private readonly events: StoredEvent[];
  private readonly stopper = new AbortController();
  private head: string | undefined;

  constructor(private readonly options: OwnerOptions) {
    this.events = [...options.events];
    this.found = new Projection(this.events).report().run;
    this.started = this.events[0] as RunStarted & StoredEvent;
    this.head = this.found.head;
    const { runId, cwd, snapshot } = this.found;
    const { stateDir, include } = options;
    this.files = new RunFiles({ cwd, stateDir, include }, { runId, snapshot, record: (event) => this.record(event) });
  }

  /** A failed write stops the run: work that cannot be recorded would be paid for twice. */
  async record(event: RunEvent): Promise<void> {
    const stored = await this.options.writer.append(event).catch((error: unknown) => {
      this.stopper.abort("interrupted");
      throw error;
    });
    if (stored.type === "workspace.advanced") this.head = stored.head;
    if (stored.type === "run.resumed") {
      this.events.push(stored);
      if (stored.discarded.length > 0) this.head = undefined;
    }
    this.announce(stored);
  }

  announce(event: StoredEvent): void {
    try {
      this.options.onEvent?.(event);
    } catch (error) {
      process.emitWarning(`onEvent threw: ${messageOf(error)}`);
    }
  }

  /** Walks the tree against the journal. A fault of the workflow itself is returned as `refusal`. */
  async rehearse(tree: Children): Promise<{ rehearsal: Rehearsal; run: RunContext; refusal?: Stop }> {
    const rehearsal: Rehearsal = { kept: new Set(), changedTasks: [], changedAgents: new Set() };
    const run = { ...this.context(), rehearsal };
    const result = await Effect.runPromise(Effect.result(walk(run, trunkLane(), tree, this.found.workflow)));
    return {
      rehearsal,
      run,
      refusal: Result.isFailure(result) && result.failure.error.refused ? result.failure : undefined,
    };
  }

  /** Walks the tree to the run's end. With `snapshotFirst`, a checkout that cannot be used costs nothing. */
  async drive(tree: Children, { snapshotFirst }: { snapshotFirst: boolean }): Promise<RunResult> {
    const run = this.context();
    const snapshot = snapshotFirst
      ? Effect.uninterruptible(Effect.tryPromise({ try: () => this.files.commit(null), catch: stopFor }))
      : Effect.void;
    const walking = Effect.andThen(snapshot, walk(run, trunkLane(), tree, this.found.workflow));
    const stopWatching = this.watch();
    const { signal } = this.stopper;
    const exit = signal.aborted ? Exit.interrupt() : await Effect.runPromiseExit(Effect.result(walking), { signal });
    stopWatching();
    return this.end(this.endingOf(exit), run.spend);
  }

  /** Ends what is left of the run's processes, writes its branch and journals its end. */
  async end(ending: Ending, spend = this.found.spend): Promise<RunResult> {
    const { runId, processTag } = this.found;
    await endTaggedProcesses(processTag);
    const published = await this.publish();
    await this.record({ type: "run.ended", ...ending, output: jsonOrNull(ending.output), spend, ...published });
    const { status, output = null, error } = ending;
    return { runId, status, output, ...(error && { error }), ...(published.branch && { branch: published.branch }) };
  }

  async close(): Promise<void> {
    try {
      await this.files.close();
    } finally {
      await this.options.writer.release();
    }
  }

  private context(): RunContext {
    const { readiness, sandbox, timeoutMs = defaultTimeoutMs } = this.options;
    const { started } = this;
    return {
      runId: this.found.runId,
      started,
      history: historyOf(this.events),
      files: this.files,
      sandbox: sandboxSetting(sandbox),
      timeoutMs,
      slots: Semaphore.makeUnsafe(started.maxConcurrency),
      record: (event) => this.record(event),
      readiness: readiness ?? new Readiness(sandboxSetting(sandbox)),
      reached: new Set(),
      spend: this.found.spend,
    };
  }

  private watch(): () => void {
    const { signal, interrupt, writer } = this.options;
    const done = new AbortController();
    for (const [source, status] of [
      [signal, "cancelled"],
      [interrupt, "interrupted"],
    ] as const) {
      if (source?.aborted) this.stopper.abort(status);
      source?.addEventListener("abort", () => this.stopper.abort(status), { signal: done.signal });
    }
    const poll = setInterval(() => {
      writer.cancelRequested().then(
        (requested) => requested && this.stopper.abort("cancelled"),
        () => this.stopper.abort("interrupted"),
      );
    }, cancelPollMs);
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
