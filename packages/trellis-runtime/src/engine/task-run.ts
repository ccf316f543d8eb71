import { type Agent, AgentError } from "@espalier/tool-context";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { amountOf } from "../budget/grant.js";
import {
  type Amount,
  type Failure,
  keyOf,
  type RunEvent,
  type TaskKey,
  type TaskResult,
  type Traces,
} from "../journal/events.js";
import { addSpend } from "../journal/spend.js";
import { effectsSoFar, unknownEffect } from "../tools/effects.js";
import { usageAtStart } from "./agent-call.js";
import { Attempt } from "./attempt.js";
import type { RunContext } from "./context.js";
import { compareFingerprints } from "./history.js";
import { classify, decideNext, lastingKind, type Next, type Setback } from "./retry.js";
import { type Step, type Steps, stopFor } from "./stop.js";
import { fingerprintOf, type TaskSpec, type Work } from "./task-spec.js";

type Started = Extract<RunEvent, { type: "task.started" }>;

const failureOf = ({ kind: _kind, retryAfterMs: _wait, ...failure }: Setback): Failure => failure;

function starved(what: string, cutShort?: true): Work {
  return {
    setback: { kind: "starved", code: "budget_exhausted", message: `The budget has no ${what} left for it.`, cutShort },
  };
}

/** The attempts at one task, until it has a result or the run must stop. */
export class TaskRun {
  private readonly key: TaskKey;
  private number: number;
  private agentIndex = 0;
  /** Of the current agent. */
  private setbacks: Setback[] = [];
  /** Work that the next attempt starts from and inherits: that behind an invalid reply, or cut off by its budget. */
  private carried: Traces | undefined;
  /** The cap that the last attempt ran into. */
  private outgrown: Amount | undefined;
  private releaseSlot: (() => void) | undefined;

  constructor(
    private readonly run: RunContext,
    private readonly spec: TaskSpec,
  ) {
    const { id, iteration } = spec.descriptor;
    this.key = { id, iteration };
    this.number = run.history.attempts.get(keyOf(this.key)) ?? 0;
    const unfinished = run.history.unfinished.get(keyOf(this.key));
    if (unfinished?.worktree?.base === (spec.head ?? run.files.start)) this.carried = unfinished;
    this.takeUpSetbacks();
  }

  /** Goes on from the attempts of earlier owners, so that a crash neither repeats one nor grants more. */
  private takeUpSetbacks(): void {
    const { run, spec } = this;
    for (const { error, lasting, worktree, change } of run.history.setbacks.get(keyOf(this.key)) ?? []) {
      const { inputs, agents } = compareFingerprints(lasting.fingerprint, fingerprintOf(spec));
      if (inputs.length + agents.length > 0) continue;
      if (lasting.agentIndex !== this.agentIndex) this.turnTo(lasting.agentIndex);
      const next = this.decide({ ...error, kind: lasting.kind }, { worktree, change });
      if (next.action === "failover") this.turnTo(this.agentIndex + 1);
    }
  }

  private turnTo(agentIndex: number): void {
    this.agentIndex = agentIndex;
    this.setbacks = [];
  }

  result(): Step<TaskResult> {
    return Effect.gen(() => this.attempts());
  }

  /** Only a running attempt holds a slot; a task that waits to retry does not. */
  private *attempts(): Steps<TaskResult> {
    for (;;) {
      const next = yield* this.run.slots.hold((release) => {
        this.releaseSlot = release;
        return Effect.gen(() => this.attempt());
      });
      if (!("action" in next)) return next;
      const timeLeft = this.run.ledger.timeLeft(this.spec.descriptor) ?? Number.POSITIVE_INFINITY;
      const delayMs = next.action === "retry" ? Math.min(next.delayMs, Math.ceil(timeLeft) + 1) : 0;
      if (delayMs > 0) yield* Effect.promise((signal) => this.run.clock.sleep(delayMs, signal));
      if (next.action === "failover") this.turnTo(this.agentIndex + 1);
    }
  }

  private get hasFallback(): boolean {
    return this.agentIndex + 1 < (this.spec.call?.chain.length ?? 0);
  }

  /** Passes over agents whose quota is known to be used up, but never the last of the chain. */
  private nextAgent(): Agent | undefined {
    const { history, clock } = this.run;
    const current = (): Agent | undefined => this.spec.call?.chain[this.agentIndex];
    while (this.hasFallback && (history.parked.get(current()?.id ?? "") ?? 0) > clock.now()) this.agentIndex++;
    return current();
  }

  private *attempt(): Steps<TaskResult | Next> {
    const { run, spec } = this;
    run.halted ??= unknownEffect(run.history, this.key);
    if (run.halted) return yield* Effect.fail(run.halted);
    const ready =
      spec.shortcut && this.setbacks.length === 0 && (yield* Effect.tryPromise({ try: spec.shortcut, catch: stopFor }));
    if (ready) return yield* this.decideWithoutWork(ready);
    const call = spec.call && (yield* Effect.tryPromise({ try: () => this.prepareCall(), catch: stopFor }));
    for (;;) {
      const next = yield* Effect.uninterruptibleMask((interruptible) => this.startIfAffordable(call, interruptible));
      if (next !== "wait") return next;
      if (run.halted) return yield* Effect.fail(run.halted);
    }
  }

  private async prepareCall(): Promise<Pick<Started, "prompt" | "recalled">> {
    const { run, spec, key } = this;
    const earlier = run.history.recalled.get(keyOf(key));
    const recalled = earlier ?? (await run.memory.recallFor(spec.descriptor, spec.call?.goal ?? ""));
    const note = run.started.note && `The user adds: ${run.started.note}`;
    const resumes = this.carried?.change && "An earlier attempt at this has left its edits in place.";
    const parts = [
      recalled?.block,
      await spec.call?.prompt(this.setbacks.at(-1)),
      note,
      resumes,
      effectsSoFar(run.history, key),
    ];
    return { prompt: parts.filter(Boolean).join("\n\n"), recalled: earlier ? undefined : recalled };
  }

  /** The event is handed to the ledger at once, so no other call can be granted the same money. */
  private start(details: Partial<Started> = {}): Promise<void> {
    const { kind, meta, memoryConfig } = this.spec.descriptor;
    return this.run.record({
      type: "task.started",
      ...this.key,
      kind,
      meta,
      memoryConfig,
      attempt: ++this.number,
      ...details,
    });
  }

  private decideWithoutWork(work: Work): Step<TaskResult | Next> {
    const traces = { worktree: this.carried?.worktree, change: this.carried?.change };
    const both = async (): Promise<TaskResult | Next> =>
      (await Promise.all([this.start(), this.conclude(work, traces)]))[1];
    return Effect.uninterruptible(Effect.promise(both));
  }

  /** Only the work itself and the wait for budget can be interrupted, so each start has its end in the journal. */
  private startIfAffordable(
    call: Pick<Started, "prompt" | "recalled"> | undefined,
    interruptible: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>,
  ): Step<TaskResult | Next | "wait"> {
    const { run, spec, key, outgrown } = this;
    const timeLeft = spec.descriptor.kind === "runtime" ? undefined : run.ledger.timeLeft(spec.descriptor);
    if (timeLeft !== undefined && timeLeft <= 0) return this.decideWithoutWork(starved("time"));
    const reserved = spec.call && run.ledger.grant(spec.descriptor, { width: spec.call.width, outgrown });
    if (reserved === "exhausted" || (outgrown && !reserved)) return this.decideWithoutWork(starved("tokens or money"));
    if (reserved === "wait") {
      const settled = run.ledger.settled();
      return Effect.as(interruptible(Effect.promise(() => settled)), "wait" as const);
    }
    const agent = this.nextAgent();
    const usage = reserved && usageAtStart(run, agent);
    const starting = this.start({ agent: agent?.id, reserved, usage, ...call });
    const head = this.carried?.change?.commit ?? spec.head;
    const attempt = new Attempt({
      run,
      key,
      number: this.number,
      head,
      saveAs: spec.saveAs,
      agent,
      prompt: call?.prompt,
      reserved,
    });
    if (usage) attempt.spent(usage);
    const working = interruptible(this.withinTime(attempt, timeLeft));
    return Effect.flatMap(
      Effect.promise(() => starting),
      () => Effect.gen(() => this.seeThrough(attempt, working)),
    );
  }

  private *seeThrough(attempt: Attempt, working: Effect.Effect<Work, unknown>): Steps<TaskResult | Next> {
    const { run, key } = this;
    const { agent, reserved } = attempt.options;
    const exit = yield* Effect.exit(working);
    const failure = Exit.isFailure(exit) ? Cause.squash(exit.cause) : undefined;
    if (AgentError.is(failure)) attempt.spent(failure.usage);
    const traces = yield* Effect.promise(async () => this.inherit(await attempt.close()));
    run.spend = addSpend(run.spend, traces.usage);
    if (Exit.hasInterrupts(exit)) {
      const error = { code: "cancelled", message: "The run stopped.", cutShort: true };
      yield* Effect.promise(() => run.record({ type: "task.stopped", ...key, ...traces, error }));
      return yield* Effect.interrupt;
    }
    const failed = attempt.fault ?? failure;
    const work = Exit.isSuccess(exit) && !attempt.fault ? exit.value : { setback: classify(failed, run.clock.now()) };
    this.outgrown = work.setback?.kind === "capped" ? (reserved ?? {}) : undefined;
    if (agent && !work.setback) this.requireMetering(agent, traces);
    return yield* Effect.promise(() => this.conclude(work, traces));
  }

  private withinTime(attempt: Attempt, timeLeft = Number.POSITIVE_INFINITY): Effect.Effect<Work, unknown> {
    const { timeoutMs = Number.POSITIVE_INFINITY } = this.spec;
    const message = `It did not finish within ${timeoutMs / 1000} seconds.`;
    const late: Work =
      timeLeft < timeoutMs
        ? starved("time", true)
        : { setback: { kind: "timeout", code: "timeout", message, cutShort: true } };
    return attempt.perform(() => this.spec.work(attempt), { ms: Math.min(timeoutMs, timeLeft), late });
  }

  /** A budget that cannot be measured is not one. The call's result is kept, and no other call starts. */
  private requireMetering(agent: Agent, { usage }: Traces): void {
    const missing = this.run.ledger
      .measuresFor(this.spec.descriptor)
      .find((measure) => amountOf(usage)[measure] === undefined);
    if (!missing) return;
    const message = `The agent ${agent.id} reported no ${missing}, so that budget cannot be held. Have it return usage, or drop the budget.`;
    this.run.halted ??= { status: "failed", error: { code: "budget_unenforceable", message, refused: true } };
  }

  /** An attempt's traces, seen as one piece of work with what it started from. */
  private async inherit(own: Traces): Promise<Traces> {
    const { worktree, change } = this.carried ?? {};
    if (!change) return own;
    if (!own.change) return { usage: own.usage, worktree, change };
    const files = await (await this.run.files.workspace()).measure({ from: change.base, to: own.change.commit });
    const nestedRepositories = own.change.nestedRepositories ?? change.nestedRepositories;
    const dir = own.worktree?.dir ?? "";
    return {
      usage: own.usage,
      worktree: { base: change.base, dir },
      change: { ...own.change, base: change.base, files, nestedRepositories },
    };
  }

  /** Journals how an attempt ended, and gives the task's result or else what comes next. */
  private async conclude({ setback: raised, ...reply }: Work, traces: Traces): Promise<TaskResult | Next> {
    const { run, spec, key } = this;
    const change = reply.change ?? traces.change;
    const breach = !raised && change && spec.refuseChange?.(change);
    const setback: Setback | undefined = breach ? { kind: "fatal", code: "policy_violation", message: breach } : raised;
    const error = setback && failureOf(setback);
    const next = setback && this.decide(setback, traces);
    if (next && error && next.action !== "fail") {
      const retryInMs = next.action === "halt" ? undefined : next.action === "retry" ? next.delayMs : 0;
      const kind = next.action === "halt" ? undefined : lastingKind(setback, spec.retries);
      const lasting = kind && { kind, agentIndex: this.agentIndex, fingerprint: fingerprintOf(spec) };
      await run.record({ type: "task.stopped", ...key, ...traces, error, retryInMs, lasting });
      return next;
    }
    const agent = spec.call?.chain[this.agentIndex]?.id;
    const result: TaskResult = { status: setback ? "failed" : "succeeded", agent, ...traces, ...reply, error };
    if (result.status === "succeeded") result.digest = spec.digest?.(result);
    const budget = setback?.kind === "starved" ? run.ledger.stamp(spec.descriptor) : undefined;
    const fingerprint = budget ? { ...fingerprintOf(spec), budget } : fingerprintOf(spec);
    const retryOnResume = (setback && !spec.failureIsHandled) || undefined;
    const recording = run.record({ type: "task.finished", ...key, ...result, fingerprint, retryOnResume });
    // The next task's start comes later in the journal, so its work still waits until this result is durable. An
    // agent's slot waits too, since the next call may find this one's result in the cache or in memory.
    if (!spec.call) this.releaseSlot?.();
    // A failed write fails every later one, so a chained task need not wait for its own.
    if (spec.chained && !spec.call && !setback) recording.catch(() => {});
    else await recording;
    return result;
  }

  private decide(setback: Setback, traces: Traces): Next {
    this.setbacks.push(setback);
    if (setback.kind === "invalid" || setback.kind === "capped") this.carried = traces;
    const next = decideNext({ setbacks: this.setbacks, retries: this.spec.retries, hasFallback: this.hasFallback });
    if (next.action === "halt") {
      const error = { ...failureOf(setback), task: this.key.id, refused: setback.kind === "refused" || undefined };
      this.run.halted ??= { status: next.status, error };
    }
    // Without a known reset, other tasks pass the agent over for as long as this owner lasts.
    const agent = this.spec.call?.chain[this.agentIndex];
    const out = setback.kind === "quota" || setback.kind === "unavailable";
    if (agent && out) this.run.history.parked.set(agent.id, setback.resetsAt ?? Number.POSITIVE_INFINITY);
    return next;
  }
}
