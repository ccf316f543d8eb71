import type { Agent, Usage } from "@espalier/tool-context";
import { totalTokens } from "@espalier/tool-context";
import type { CheckResult } from "@espalier/trellis-ir";
import type { Change, Lease, LeaseOptions, Range } from "@espalier/workspace";
import { EspalierError, messageOf } from "../errors.js";
import type { Amount, AttemptRecord, TaskDescriptor } from "../journal/events.js";
import { attemptName, editorsOf } from "./carried-edits.js";
import { settledWithin } from "./clock.js";
import { runSetup } from "./commands.js";
import type { RunContext } from "./context.js";
import { isRefusal } from "./failure.js";
import type { Head } from "./files.js";

const maxProgressLines = 2000;
const maxProgressLength = 300;
/** After this many reports of usage, one is journaled only when the total has grown by a hundredth. */
const maxUsageEvents = 2000;

export interface AttemptOptions {
  run: RunContext;
  descriptor: TaskDescriptor;
  number: number;
  head: Head;
  /** The edits of an earlier attempt. This one starts from them, and they count as part of its change. */
  unfinished?: AttemptRecord;
  /** The message of the commit that saves its changes. Without one they are thrown away. */
  saveAs: string | undefined;
  /** Given for an agent whose edits are saved. */
  taskHash?: string;
  agent?: Agent;
  prompt?: string;
  /** The most that its agent may spend. */
  reserved?: Amount;
  /** What it counts as having used until its agent reports. */
  usage?: Usage;
}

/** One try at a task: its signal, its worktree and its reports. After `close` none of them has any effect. */
export class AttemptScope {
  readonly number: number;
  /** Set when the worktree could not be given or saved, whatever the work made of that. */
  fault: Error | undefined;
  /** How the caller's `setup` command fared in the worktree, if it ran. */
  setup: CheckResult | undefined;
  private readonly controller = new AbortController();
  private leasing: Promise<Lease> | undefined;
  private usage: Usage | undefined;
  private progressLines = 0;
  private journaled = { reports: 0, tokens: 0, usd: 0 };
  /** Set while the work is under way. */
  private working: Promise<unknown> | undefined;
  private closed = false;

  constructor(readonly options: AttemptOptions) {
    this.number = options.number;
    this.usage = options.usage;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get isOver(): boolean {
    return this.closed || this.signal.aborted;
  }

  private get start(): Head {
    return this.options.unfinished?.change?.commit ?? this.options.head;
  }

  /** Notes the work that is under way. A worktree whose work has not ended by `close` is not used again. */
  track<Value>(work: Promise<Value>): Promise<Value> {
    const working = work.finally(() => {
      this.working = undefined;
    });
    this.working = working;
    return working;
  }

  /** Fires the signal, and waits at most `graceMs` for the work to end. */
  async abort(graceMs: number): Promise<void> {
    this.controller.abort();
    if (this.working) await settledWithin(this.working, graceMs);
  }

  /** The worktree, after the caller's `setup` has run in it. The options of the first call hold. */
  lease(options?: LeaseOptions): Promise<Lease> {
    if (this.closed) return Promise.reject(new Error("This task has ended, and its worktree is gone."));
    const { files } = this.options.run;
    this.leasing ??= files
      .commit(this.start)
      .then(async (commit) => this.prepare(await (await files.workspace()).lease(commit, options)))
      .catch((error: unknown) => Promise.reject(this.noteFault(error)));
    return this.leasing;
  }

  /** From the run's snapshot to the commit of the worktree. */
  async sinceSnapshot(): Promise<Range> {
    const { files } = this.options.run;
    return { from: await files.commit(null), to: await files.commit(this.start) };
  }

  progress(text: string): void {
    if (this.closed || ++this.progressLines > maxProgressLines) return;
    const clean = this.options.run.secrets.remove(String(text));
    this.note({ type: "task.progress", text: clean.slice(0, maxProgressLength) });
  }

  /** `usage` replaces the earlier totals. With `record` it is journaled now, in case the owner is killed. */
  spent(usage: Usage, { record }: { record: boolean }): void {
    if (this.closed) return;
    this.usage = usage;
    const [last, tokens, usd] = [this.journaled, totalTokens(usage), usage.usd ?? 0];
    if (!record || (last.reports >= maxUsageEvents && tokens <= last.tokens * 1.01 && usd <= last.usd * 1.01)) return;
    this.journaled = { reports: last.reports + 1, tokens, usd };
    this.note({ type: "task.usage", usage });
  }

  /**
   * Saves the changes on a ref and gives the worktree back. If they cannot be saved, the lease is left unreleased on
   * purpose: that is how the pool of worktrees comes to save them later. `message` replaces `saveAs`.
   */
  async close(message?: string): Promise<AttemptRecord> {
    this.closed = true;
    const { run, head, saveAs, unfinished } = this.options;
    const record: AttemptRecord = { usage: this.usage };
    const lease = await this.leasing?.catch(() => undefined);
    if (!lease) {
      const { worktree, change, editors } = unfinished ?? {};
      return change ? { ...record, worktree, change, editors } : record;
    }
    try {
      const onLeftOut = (leftOut: string[]): void => void Object.assign(record, { leftOut });
      if (message) await this.assign(lease, message);
      const change = saveAs && (await lease.capture({ runId: run.runId, message: message ?? saveAs, onLeftOut }));
      // A record without a worktree tells a resume to look for the edits in the private repository.
      record.worktree = { base: await run.files.commit(head), dir: lease.dir };
      if (change) Object.assign(record, this.withUnfinished(change));
      await lease.release({ discard: this.working !== undefined });
    } catch (error) {
      this.noteFault(error);
    }
    return record;
  }

  /** The change holds the edits that this attempt started from, so what was known of those holds for it too. */
  private withUnfinished(change: Change): Pick<AttemptRecord, "change" | "editors"> {
    const { unfinished: before, agent } = this.options;
    if (!agent) return { change };
    const nestedRepositories = change.nestedRepositories ?? before?.change?.nestedRepositories;
    const secrets = secretsAfter(change, before?.change);
    return {
      change: { ...change, ...(nestedRepositories && { nestedRepositories }), ...(secrets.length > 0 && { secrets }) },
      editors: editorsOf(change, { before, agent: agent.id }),
    };
  }

  private note(report: { type: "task.progress"; text: string } | { type: "task.usage"; usage: Usage }): void {
    const { run, descriptor } = this.options;
    // A failed write fails every later one, the attempt's result included, so it need not be awaited here.
    run.record({ id: descriptor.id, iteration: descriptor.iteration, ...report }).catch(() => {});
  }

  /** The worktree is assigned after the `setup`, so that what a killed `setup` wrote is never taken for an agent's edits. */
  private async prepare(lease: Lease): Promise<Lease> {
    await this.setUp(lease);
    await this.assign(lease, this.options.saveAs);
    return lease;
  }

  private async assign(lease: Lease, message: string | undefined): Promise<void> {
    const { run, head, taskHash } = this.options;
    if (!taskHash || !message) return;
    const name = attemptName(taskHash, this.number);
    await lease.assign({ runId: run.runId, name, message, base: await run.files.commit(head) });
  }

  private async setUp(lease: Lease): Promise<void> {
    const { run } = this.options;
    if (!run.setup) return;
    await run.preflight.commands((event) => run.record(event));
    const {
      runId,
      sandbox,
      secrets,
      timeoutMs,
      started: { processTag },
    } = run;
    this.setup = await runSetup(run.setup, {
      lease,
      runId,
      sandbox,
      secrets,
      timeoutMs,
      processTag,
      signal: this.signal,
      workspace: await run.files.workspace(),
      range: await this.sinceSnapshot(),
      onStart: (notice) => this.progress(notice),
    });
    if (this.setup?.passed === false) this.progress(`The setup command failed: ${this.setup.output.slice(-200)}`);
  }

  private noteFault(cause: unknown): Error {
    this.fault = isRefusal(cause)
      ? cause
      : new EspalierError("workspace_unavailable", `The worktree failed: ${messageOf(cause)}`, { cause });
    return this.fault;
  }
}

/** A file that an earlier attempt could not save for its secret is still missing, unless it has been written again. */
function secretsAfter({ files, secrets = [] }: Change, before: Change | undefined): NonNullable<Change["secrets"]> {
  const written = new Set([...files, ...secrets].map(({ path }) => path));
  return [...(before?.secrets ?? []).filter(({ path }) => !written.has(path)), ...secrets];
}
