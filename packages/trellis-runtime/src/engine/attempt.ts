import type { Usage } from "@espalier/tool-context";
import type { Lease } from "@espalier/workspace";
import * as Effect from "effect/Effect";
import { z } from "zod";
import { EspalierError, messageOf } from "../errors.js";
import type { TaskKey, Traces } from "../journal/events.js";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import { isRefusal } from "./stop.js";

const count = z.number().nonnegative();
const usageSchema = z.object({
  inputTokens: count.catch(0),
  cachedInputTokens: count.optional().catch(undefined),
  outputTokens: count.catch(0),
  usd: count.optional().catch(undefined),
});

const maxProgressLines = 2000;
const maxProgressLength = 300;
/** How long work gets to end after its signal has fired. Child processes are killed after two seconds. */
const graceMs = 3000;

export interface AttemptOptions {
  run: RunContext;
  key: TaskKey;
  number: number;
  head: Head;
  /** The message of the commit that saves its changes. Without one they are thrown away. */
  saveAs: string | undefined;
}

/** One try at a task: its signal, its worktree and its reports. After `close` none of them has any effect. */
export class Attempt {
  readonly number: number;
  /** Set when the worktree could not be given or saved, whatever the work made of that. */
  fault: Error | undefined;
  private readonly controller = new AbortController();
  private leasing: Promise<Lease> | undefined;
  private usage: Usage | undefined;
  private progressLines = 0;
  private working = false;
  private closed = false;

  constructor(private readonly options: AttemptOptions) {
    this.number = options.number;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Runs the work. An interruption fires the signal and gives the work a moment to end. */
  perform<Value>(work: () => Promise<Value>, timeoutMs = graceMs): Effect.Effect<Value, unknown> {
    return Effect.callback<Value, unknown>((resume) => {
      this.working = true;
      const ended = Promise.resolve()
        .then(work)
        .then(Effect.succeed, Effect.fail)
        .then((result) => {
          this.working = false;
          resume(result);
        });
      return Effect.suspend(() => {
        this.controller.abort();
        return Effect.promise(() => settledWithin(ended, Math.min(graceMs, timeoutMs)));
      });
    });
  }

  lease(): Promise<Lease> {
    if (this.closed) return Promise.reject(new Error("This task has ended, and its worktree is gone."));
    const { files } = this.options.run;
    this.leasing ??= files
      .commit(this.options.head)
      .then(async (commit) => (await files.workspace()).lease(commit))
      .catch((error: unknown) => Promise.reject(this.noteFault(error)));
    return this.leasing;
  }

  progress(text: string): void {
    if (this.closed || ++this.progressLines > maxProgressLines) return;
    const { run, key } = this.options;
    // A failed write fails every later one, the attempt's result included, so it need not be awaited here.
    run.record({ type: "task.progress", ...key, text: String(text).slice(0, maxProgressLength) }).catch(() => {});
  }

  /** `total` replaces the earlier totals. With `record` it is journaled now, in case the owner is killed. */
  spent(total: unknown, { record = false } = {}): void {
    const usage = usageSchema.safeParse(total).data;
    if (this.closed || !usage) return;
    this.usage = usage;
    const { run, key } = this.options;
    if (record) run.record({ type: "task.usage", ...key, usage }).catch(() => {});
  }

  /** Saves the changes on a ref and gives the worktree back. */
  async close(): Promise<Traces> {
    this.closed = true;
    const { run, head, saveAs } = this.options;
    const traces: Traces = { usage: this.usage };
    const lease = await this.leasing?.catch(() => undefined);
    if (!lease) return traces;
    try {
      traces.worktree = { base: await run.files.commit(head), dir: lease.dir };
      if (saveAs) traces.change = (await lease.capture({ runId: run.runId, message: saveAs })) ?? undefined;
      await lease.release({ discard: this.working });
    } catch (error) {
      this.noteFault(error);
    }
    return traces;
  }

  private noteFault(cause: unknown): Error {
    this.fault = isRefusal(cause)
      ? cause
      : new EspalierError("workspace_unavailable", `The worktree failed: ${messageOf(cause)}`, { cause });
    return this.fault;
  }
}

function settledWithin(promise: Promise<unknown>, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    promise.finally(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
