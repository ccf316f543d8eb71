import type { Agent, Usage } from "@espalier/tool-context";
import type { CheckResult } from "@espalier/trellis-ir";
import type { Lease } from "@espalier/workspace";
import * as Effect from "effect/Effect";
import { z } from "zod";
import { EspalierError, messageOf } from "../errors.js";
import type { Amount, TaskKey, Traces } from "../journal/events.js";
import { setAlarm, settledWithin } from "./clock.js";
import { runSetup } from "./commands.js";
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
/** After this many reports of usage, one is journaled only when the total has grown by a hundredth. */
const maxUsageEvents = 2000;
/** How long work gets to end after its signal has fired. Child processes are killed after two seconds. */
const graceMs = 3000;

export interface AttemptOptions {
  run: RunContext;
  key: TaskKey;
  number: number;
  head: Head;
  /** The message of the commit that saves its changes. Without one they are thrown away. */
  saveAs: string | undefined;
  agent?: Agent;
  prompt?: string;
  /** The most that its agent may spend. */
  reserved?: Amount;
}

/** One try at a task: its signal, its worktree and its reports. After `close` none of them has any effect. */
export class Attempt {
  readonly number: number;
  /** Set when the worktree could not be given or saved, whatever the work made of that. */
  fault: Error | undefined;
  /** How the caller's `setup` command fared in the worktree. */
  setup: CheckResult | undefined;
  private readonly controller = new AbortController();
  private leasing: Promise<Lease> | undefined;
  private usage: Usage | undefined;
  private progressLines = 0;
  private journaled = { reports: 0, tokens: 0, usd: 0 };
  private working = false;
  private stopped = false;
  private closed = false;

  constructor(readonly options: AttemptOptions) {
    this.number = options.number;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get isOver(): boolean {
    return this.closed || this.stopped;
  }

  /**
   * Runs the work, or gives `deadline.late` once `deadline.ms` have passed. That, or an interruption, fires the signal
   * and gives the work a moment to end.
   */
  perform<Value>(work: () => Promise<Value>, deadline: { ms: number; late: Value }): Effect.Effect<Value, unknown> {
    return Effect.callback<Value, unknown>((resume) => {
      const stop = (): Promise<void> => {
        this.stopped = true;
        this.controller.abort();
        return settledWithin(ended, Math.min(graceMs, deadline.ms));
      };
      const giveUp = (): unknown => stop().then(() => resume(Effect.succeed(deadline.late)));
      const disarm = Number.isFinite(deadline.ms) ? setAlarm(this.options.run.clock, deadline.ms, giveUp) : undefined;
      const end = (result: Effect.Effect<Value, unknown>): void => {
        this.working = false;
        disarm?.();
        if (!this.stopped) resume(result);
      };
      this.working = true;
      const ended = Promise.resolve()
        .then(work)
        .then(
          (value) => end(Effect.succeed(value)),
          (error: unknown) => end(Effect.fail(error)),
        );
      return Effect.promise(() => {
        disarm?.();
        return stop();
      });
    });
  }

  /** The worktree, after the caller's `setup` has run in it. */
  lease(): Promise<Lease> {
    if (this.closed) return Promise.reject(new Error("This task has ended, and its worktree is gone."));
    const { files } = this.options.run;
    this.leasing ??= files
      .commit(this.options.head)
      .then(async (commit) => this.prepare(await (await files.workspace()).lease(commit)))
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
    const { inputTokens, cachedInputTokens = 0, outputTokens, usd = 0 } = usage;
    const [last, tokens] = [this.journaled, inputTokens + cachedInputTokens + outputTokens];
    if (!record || (last.reports >= maxUsageEvents && tokens <= last.tokens * 1.01 && usd <= last.usd * 1.01)) return;
    this.journaled = { reports: last.reports + 1, tokens, usd };
    run.record({ type: "task.usage", ...key, usage }).catch(() => {});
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

  private async prepare(lease: Lease): Promise<Lease> {
    const { run } = this.options;
    if (!run.setup) return lease;
    this.progress(run.setup);
    this.setup = await runSetup(run, { command: run.setup, lease, signal: this.signal });
    if (!this.setup.passed) this.progress(`The setup command failed: ${this.setup.output.slice(-200)}`);
    return lease;
  }

  private noteFault(cause: unknown): Error {
    this.fault = isRefusal(cause)
      ? cause
      : new EspalierError("workspace_unavailable", `The worktree failed: ${messageOf(cause)}`, { cause });
    return this.fault;
  }
}
