import type { MemoryRecord, Recollection } from "@espalier/memory-core";
import type { Enforcement, Usage } from "@espalier/tool-context";
import type { Change, Snapshot } from "@espalier/workspace";
import {
  type Amount,
  type Failure,
  keyOf,
  type PullRequest,
  type RunEnded,
  type RunStarted,
  type RunStatus,
  type Spend,
  type StoredEvent,
  type TaskDescriptor,
  type TaskKey,
  workBefore,
} from "../journal/events.js";
import { type Journal, outboxEntryOf, type RunSummary } from "../journal/journal.js";
import { addAttempt, addSpend, noSpend } from "../journal/spend.js";
import { type Approval, isSteering, type Question, Steering } from "../journal/steering.js";
import { statusAfter } from "../journal/stored-status.js";
import { warningsIn } from "./left-out.js";

export interface AttemptView {
  attempt: number;
  startedAt: number;
  endedAt?: number;
  /** How much of the time since its start the process was suspended. */
  suspendedMs?: number;
  agent?: string;
  prompt?: string;
  reserved?: Amount;
  usage?: Usage;
  error?: Failure;
  change?: Change;
  /** Files that it wrote and that no change holds. */
  leftOut?: string[];
}

export interface TaskView extends TaskKey {
  descriptor: TaskDescriptor;
  /** `waiting` is between retries. `discarded` is a result that a resume set aside because the workflow changed. */
  status: "running" | "waiting" | "interrupted" | "cancelled" | "succeeded" | "failed" | "skipped" | "discarded";
  /** Null until there is one. */
  output: unknown;
  error?: Failure;
  /** The latest thing that its agent did. */
  progress?: string;
  attempts: AttemptView[];
  cached?: boolean;
  inherited?: boolean;
  /** Its tool calls that have side effects. One with neither `output` nor `error` has no known outcome. */
  effects?: { key: string; tool: string; input: unknown; output?: unknown; error?: string }[];
  recalled?: Recollection;
  /** `pending` marks one that the store has not taken yet. */
  retained?: (MemoryRecord & { pending?: boolean })[];
}

export interface RunView
  extends Omit<RunStarted, "type">,
    Pick<RunSummary, "queued" | "worker">,
    Partial<
      Pick<
        RunEnded,
        "output" | "error" | "branch" | "branchError" | "checkoutChanges" | "files" | "unmerged" | "uncommitted"
      >
    > {
  runId: string;
  status: RunStatus;
  startedAt: number;
  /** The time of the latest event. */
  updatedAt: number;
  /** The time during which it had an owner that was not suspended, up to the latest event. */
  activeMs: number;
  spend: Spend;
  /** A question that was asked again while it was open is here once. */
  questions: Question[];
  /** `task` is the key of the task that asked. */
  approvals: (Approval & { task: string })[];
  warnings: string[];
  /** By agent id, and under `checks` for the runtime's own commands. */
  enforcement: Record<string, Enforcement>;
  /** The names of the variables that commands did not get, because they look secret. */
  withheldVariables?: string[];
  snapshot?: Snapshot;
  /** The commit with all that is merged so far. Absent while nothing is. */
  head?: string;
  /** Its branch and its saved files were removed, so the commits that it names may be gone. */
  discarded?: true;
  /** Set while its present head is the one that was last brought into the user's files. */
  applied?: { at: number };
  /** For an interrupted run: when it last worked, and whether its process ended without recording an end. */
  interruption?: { at: number; killed: boolean };
  /** Absent if it was never queued. `open` says that the queue has yet to finish it. */
  queue?: { open: boolean; notBefore?: number };
  pull?: PullRequest;
  /** Why the latest try at a pull request pushed nothing. */
  pullRefusal?: string;
}

export interface RunReport {
  run: RunView;
  /** In the order in which they started. One that a resume did anew has the place of that start. */
  tasks: TaskView[];
}

/** How long an attempt has worked. One without an end counts up to `now`, or without that not at all. */
export function timeOf({ startedAt, endedAt, suspendedMs = 0 }: AttemptView, now = startedAt): number {
  return Math.max(0, (endedAt ?? now) - startedAt - suspendedMs);
}

export function spendOf(tasks: readonly TaskView[]): Spend {
  let total = noSpend;
  for (const { attempts, status, inherited } of tasks) {
    for (const attempt of attempts) {
      const isOpen = attempt.endedAt === undefined;
      // What a fork took over was paid for by the earlier run.
      if (inherited || (isOpen && status === "running" && attempt === attempts.at(-1)))
        total = addSpend(total, attempt.usage);
      else total = addAttempt(total, isOpen ? { ...attempt, error: { code: "cancelled", cutShort: true } } : attempt);
    }
  }
  return total;
}

/** Folds a run's events, one at a time, into what the command line and reports show. */
export class Projection {
  private run: RunView | undefined;
  private workedAt = 0;
  /** Whether its latest owner has recorded an end. */
  private hasEnd = false;
  private applied: { head: string; at: number } | undefined;
  private readonly steering = new Steering();
  private readonly tasks = new Map<string, TaskView>();

  constructor(events: readonly StoredEvent[] = []) {
    for (const event of events) this.apply(event);
  }

  apply(event: StoredEvent): void {
    if (event.type === "run.started") {
      const { type: _type, seq: _seq, at, ...started } = event;
      this.run = {
        ...started,
        status: "running",
        startedAt: at,
        updatedAt: at,
        activeMs: 0,
        spend: noSpend,
        questions: [],
        approvals: this.steering.approvals,
        warnings: [],
        enforcement: {},
      };
    }
    const run = this.started();
    run.activeMs += workBefore(event, run.updatedAt);
    if (event.suspendedMs) this.suspend(event.suspendedMs);
    run.updatedAt = event.at;
    if (!event.idle || event.type === "run.resumed") this.workedAt = event.at;
    run.warnings.push(...warningsIn(event));
    if (run.queue?.open && statusAfter("queued", event) !== "queued") run.queue = { open: false };
    if (isSteering(event)) this.steering.apply(event);
    else if ("id" in event) this.applyToTask(event);
    else if (event.type === "workspace.created") run.snapshot = event.snapshot;
    else if (event.type === "workspace.advanced") run.head = event.head;
    else if (event.type === "run.discarded") Object.assign(run, { discarded: true, branch: undefined });
    else if (event.type === "run.applied") this.applied = event;
    else if (event.type === "run.queued")
      Object.assign(run, { queue: { open: true, notBefore: event.notBefore }, budget: event.budget ?? run.budget });
    else if (event.type === "pull.updated") Object.assign(run, { pull: event.pull, pullRefusal: undefined });
    else if (event.type === "pull.refused") run.pullRefusal = event.message;
    else if (event.type === "code.replaced") run.detached &&= { ...run.detached, code: event.commit };
    else if (event.type === "run.enforcement") {
      const { subject, by, enforced, advisory } = event;
      run.enforcement = { ...run.enforcement, [subject]: { by, enforced, advisory } };
      if (event.withheld) run.withheldVariables = event.withheld;
    } else if (event.type === "run.ended") {
      const { status, output, error, branch, branchError, checkoutChanges, files, unmerged, uncommitted } = event;
      Object.assign(run, { output, error, branch, branchError, checkoutChanges, files, unmerged, uncommitted });
      this.hasEnd = true;
      this.stop(status);
    } else if (event.type === "run.resumed") {
      this.stop("interrupted");
      Object.assign(run, {
        status: "running",
        output: undefined,
        error: undefined,
        budget: event.budget ?? run.budget,
        processTag: event.processTag ?? run.processTag,
      });
      this.hasEnd = false;
      delete run.discarded;
      if (event.discarded.length > 0) run.head = undefined;
      for (const key of event.discarded) Object.assign(this.task(key) ?? {}, { status: "discarded" });
    }
  }

  /** Takes in what no event tells: that the owner is gone, and where a detached run is. */
  reconcile({ status, queued, worker }: Pick<RunSummary, "status" | "queued" | "worker">): void {
    if (status === "interrupted" || queued) this.stop("interrupted");
    Object.assign(this.started(), { queued, worker }, queued && { status, output: undefined, error: undefined });
  }

  private suspend(ms: number): void {
    for (const { status, attempts } of this.tasks.values()) {
      const attempt = attempts.at(-1);
      if (status === "running" && attempt) attempt.suspendedMs = (attempt.suspendedMs ?? 0) + ms;
    }
  }

  /** Ends the run and whatever in it was still going. */
  private stop(status: RunStatus): void {
    this.started().status = status;
    for (const task of this.tasks.values()) {
      const open = task.status === "running" || task.status === "waiting" || task.status === "interrupted";
      if (open) task.status = status === "cancelled" ? "cancelled" : "interrupted";
    }
  }

  task(key: TaskKey): TaskView | undefined {
    return this.tasks.get(keyOf(key));
  }

  report(): RunReport {
    const tasks = [...this.tasks.values()];
    const questions = this.steering.questions.filter(({ repeats }) => !repeats);
    const run: RunView = { ...this.started(), spend: spendOf(tasks), questions };
    if (this.applied && this.applied.head === run.head) run.applied = { at: this.applied.at };
    if (run.status === "interrupted") run.interruption = { at: this.workedAt, killed: !this.hasEnd };
    return { run, tasks };
  }

  private started(): RunView {
    if (!this.run) throw new Error("The first event of a run must be run.started.");
    return this.run;
  }

  private startAttempt(event: Extract<StoredEvent, { type: "task.started" }>): void {
    const { id, iteration, at, attempt, agent, prompt, reserved, usage, kind, meta, memoryConfig } = event;
    const { attempts = [], effects, retained, recalled, status } = this.task(event) ?? {};
    if (status === "failed" || status === "discarded") this.tasks.delete(keyOf(event));
    this.tasks.set(keyOf(event), {
      id,
      iteration,
      descriptor: { id, iteration, kind, meta, ...(memoryConfig && { memoryConfig }) },
      status: "running",
      output: null,
      attempts: [...attempts, { attempt, startedAt: at, agent, prompt, reserved, usage }],
      effects,
      retained,
      recalled: event.recalled ?? recalled,
    });
  }

  private applyToTask(event: Extract<StoredEvent, TaskKey>): void {
    if (event.type === "task.started") this.startAttempt(event);
    const task = this.task(event);
    const attempt = task?.attempts.at(-1);
    if (!task || !attempt) return;
    const entry = outboxEntryOf(event);
    if (entry && entry.record.metadata?.kind !== "tally") task.retained = [...(task.retained ?? []), entry.record];
    if (event.type === "task.progress") task.progress = event.text;
    else if (event.type === "task.usage") attempt.usage = event.usage;
    else if (event.type === "tool.started") {
      const { key, tool, input } = event;
      task.effects = [...(task.effects ?? []), { key, tool, input }];
    } else if (event.type === "tool.finished") {
      const { key, output, error } = event;
      Object.assign(task.effects?.findLast((effect) => effect.key === key) ?? {}, { output, error });
    } else if (event.type === "task.stopped" || event.type === "task.finished") {
      const { usage = attempt.usage, error, change, leftOut, at } = event;
      Object.assign(attempt, { endedAt: at, usage, error, change }, leftOut && { leftOut });
      Object.assign(task, { error, progress: undefined });
      if (event.type === "task.stopped") task.status = event.retryInMs === undefined ? "interrupted" : "waiting";
      else
        Object.assign(task, {
          status: event.status,
          output: event.output ?? null,
          cached: event.cached,
          inherited: event.inherited,
        });
    }
  }
}

/** A run and its tasks as they stand now. */
export async function readRun(journal: Journal, runId: string): Promise<RunReport> {
  const events = await journal.read(runId);
  const projection = new Projection(events);
  for (let after = events.length; ; ) {
    const summary = await journal.get(runId);
    const later = await journal.read(runId, { after });
    for (const event of later) projection.apply(event);
    after += later.length;
    // Events that came meanwhile may have overtaken a summary which says that nobody is writing.
    if (later.length > 0 && (summary?.status === "interrupted" || summary?.queued)) continue;
    if (summary) projection.reconcile(summary);
    break;
  }
  const report = projection.report();
  const waiting = (await journal.undelivered()).filter((entry) => entry.runId === runId);
  const pending = new Set(waiting.map(({ record }) => record.id));
  for (const record of report.tasks.flatMap((task) => task.retained ?? []))
    if (pending.has(record.id)) record.pending = true;
  return report;
}
