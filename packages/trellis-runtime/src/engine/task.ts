// The life of a task: its result from the journal, or else attempts until one gives a result or the run must halt.

import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { EspalierError } from "../errors.js";
import { type Amount, keyOf, type TaskDescriptor, type TaskKey, type TaskResult } from "../journal/events.js";
import { briefingFor, callAgent, usageAtStart } from "./agent-call.js";
import { type RecordedResult, recordCancelled, recordEnd, recordStart, retryStateFrom } from "./attempt-records.js";
import { AttemptScope } from "./attempt-scope.js";
import { taskHashOf } from "./carried-edits.js";
import { timeoutOf } from "./clock.js";
import type { RunContext } from "./context.js";
import { replayDry } from "./dry-replay.js";
import { type AttemptFailure, failureOfCall, failureOfRuntime, outOfBudget, timedOut } from "./failure.js";
import { type Retry, type RetryState, withAgent, withRetries } from "./retry.js";
import { type Halt, haltFor, type Step } from "./step.js";
import type { AttemptResult, Briefing, TaskSpec } from "./task-spec.js";
import { unknownEffect } from "./tools/effects.js";

/** One attempt gives the task's result, asks for another attempt, or halts the run. */
type AttemptSteps = Effect.gen.Return<RecordedResult, Halt | Retry>;

/** What the budget allows one attempt. An absent field is no limit. */
interface Allowance {
  reserved?: Amount;
  timeLeftMs?: number;
}

/** How long work gets to end after its signal has fired. Child processes are killed after two seconds. */
const graceMs = 3000;

/** Gives a task's result: from the journal, or else by running it. The result is durable before it is returned. */
export function runTask(run: RunContext, spec: TaskSpec): Step<TaskResult> {
  return Effect.flatMap(claimId(run, spec.descriptor, spec.place ?? "a step of the runtime"), () => {
    if (run.dryReplay) return replayDry(run, run.dryReplay, spec);
    const stored = run.history.finished.get(keyOf(spec.descriptor));
    if (stored) return Effect.succeed(stored);
    // Only a running attempt holds a slot. A task that waits to retry does not.
    const attempts = Effect.flatMap(retryStateFrom(run, spec), (first) =>
      withRetries<RecordedResult, Halt>(first, (state) => run.slots.withPermit(tryOnce(run, spec, state))),
    );
    // The slot is free by now, so this task's result and the next task's start can share a commit.
    return Effect.flatMap(attempts, ({ result, written }) =>
      spec.chained && !result.error ? Effect.succeed(result) : Effect.promise(() => written.then(() => result)),
    );
  });
}

const tryOnce = Effect.fnUntraced(function* (run: RunContext, spec: TaskSpec, state: RetryState): AttemptSteps {
  run.halted ??= unknownEffect(run.history, spec.descriptor);
  if (run.halted) return yield* Effect.fail(run.halted);
  if (spec.shortcut && state.failures.length === 0) {
    const result = yield* Effect.tryPromise({ try: spec.shortcut, catch: haltFor });
    if (result) return yield* Effect.uninterruptible(endWithoutWork(run, spec, state, result));
  }
  const briefing =
    spec.call && (yield* Effect.tryPromise({ try: () => briefingFor(run, spec, state), catch: haltFor }));
  return yield* Effect.uninterruptible(runAttempt(run, spec, state, briefing));
});

/** Only the wait for budget and the work itself can be interrupted, so each start has its end in the journal. */
const runAttempt = Effect.fnUntraced(function* (
  run: RunContext,
  spec: TaskSpec,
  before: RetryState,
  briefing: Briefing | undefined,
): AttemptSteps {
  const state = withAvailableAgent(run, spec, before, yield* Clock.currentTimeMillis);
  const allowance = allowanceFor(run, spec, state);
  if (allowance === "wait") {
    const settled = run.ledger.settled();
    yield* Effect.interruptible(Effect.promise(() => settled));
    return yield* run.halted ? Effect.fail(run.halted) : runAttempt(run, spec, before, briefing);
  }
  if ("failure" in allowance) return yield* endWithoutWork(run, spec, before, allowance);

  // Nothing may be awaited between the grant and this record, or another call could be granted the same money.
  const { reserved } = allowance;
  const agent = spec.call?.chain[state.agentIndex];
  const usage = reserved && usageAtStart(run, agent);
  const { number, written } = recordStart(run, spec, { agent: agent?.id, reserved, usage, ...briefing });
  yield* Effect.promise(() => written);

  const { descriptor, head, saveAs } = spec;
  const { unfinished } = state;
  const prompt = briefing?.prompt;
  const start = { head, unfinished, saveAs, taskHash: taskHashOf(spec) };
  const scope = new AttemptScope({ run, descriptor, number, agent, prompt, reserved, usage, ...start });
  const exit = yield* Effect.exit(Effect.interruptible(work(run, spec, scope, allowance)));
  const message = Exit.isSuccess(exit) && !exit.value.failure ? spec.saveResultAs?.(exit.value) : undefined;
  const record = yield* Effect.promise(() => scope.close(message));
  if (Exit.hasInterrupts(exit)) return yield* Effect.andThen(recordCancelled(run, spec, record), Effect.interrupt);
  const result = run.secrets.result(descriptor, resultOf(spec, scope, exit, yield* Clock.currentTimeMillis));
  return yield* recordEnd(run, spec, state, { result, record, reserved, called: agent });
});

/** Ends an attempt whose result is known before any work, such as a cached one. Its start and end share a commit. */
function endWithoutWork(
  run: RunContext,
  spec: TaskSpec,
  state: RetryState,
  result: AttemptResult,
): Effect.Effect<RecordedResult, Halt | Retry> {
  return Effect.suspend(() => {
    // A failed write fails every later one, so it need not be awaited here.
    recordStart(run, spec).written.catch(() => {});
    // A cached result is whole without the edits of earlier attempts.
    const { worktree, change, editors } = (result.failure && state.unfinished) || {};
    const clean = run.secrets.result(spec.descriptor, result);
    return recordEnd(run, spec, state, { result: clean, record: { worktree, change, editors } });
  });
}

/** Passes over agents that are known to be out of quota or unable to work, but never over the last of the chain. */
function withAvailableAgent({ history }: RunContext, { call }: TaskSpec, state: RetryState, now: number): RetryState {
  if (!call) return state;
  const found = call.chain.findIndex(
    ({ id }, index) => index >= state.agentIndex && (history.unavailableUntil.get(id) ?? 0) <= now,
  );
  return withAgent(state, found === -1 ? call.chain.length - 1 : found);
}

function allowanceFor(
  { ledger }: RunContext,
  { descriptor, call }: TaskSpec,
  { capHit }: RetryState,
): Allowance | "wait" | { failure: AttemptFailure } {
  const timeLeftMs = descriptor.kind === "runtime" ? undefined : ledger.timeLeft(descriptor);
  if (timeLeftMs !== undefined && timeLeftMs <= 0) return { failure: outOfBudget("time") };
  const reserved = call && ledger.grant(descriptor, { width: call.width, capHit });
  if (reserved === "exhausted" || (capHit && !reserved)) return { failure: outOfBudget("tokens or money") };
  return reserved === "wait" ? "wait" : { reserved, timeLeftMs };
}

/** Calls the task's agent or function. A timeout or an interruption fires its signal and gives it a moment to end. */
function work(
  run: RunContext,
  spec: TaskSpec,
  scope: AttemptScope,
  { timeLeftMs = Number.POSITIVE_INFINITY }: Allowance,
): Effect.Effect<AttemptResult> {
  const { timeoutMs = Number.POSITIVE_INFINITY } = spec;
  const limitMs = Math.min(timeoutMs, timeLeftMs);
  const begin = () => (spec.call ? callAgent(run, scope, spec.call) : spec.work(scope));
  // The work begins a moment later, so that its timeout is already running.
  const working = Effect.onInterrupt(
    Effect.promise(() => scope.track(Promise.resolve().then(begin))),
    () => Effect.promise(() => scope.abort(Math.min(graceMs, limitMs))),
  );
  const late = (): AttemptFailure => (timeLeftMs < timeoutMs ? outOfBudget("time") : timedOut(timeoutMs));
  if (!Number.isFinite(limitMs)) return working;
  const timingOut = Effect.map(timeoutOf(limitMs, run.clock), () => ({ failure: { ...late(), cutShort: true } }));
  return Effect.raceFirst(working, timingOut);
}

/** A worktree that could not be given or saved fails the attempt, whatever the work made of that. */
function resultOf(spec: TaskSpec, scope: AttemptScope, exit: Exit.Exit<AttemptResult>, now: number): AttemptResult {
  if (scope.fault) return { failure: failureOfRuntime(scope.fault) };
  if (Exit.isSuccess(exit)) return exit.value;
  const thrown = Cause.squash(exit.cause);
  return { failure: spec.descriptor.kind === "runtime" ? failureOfRuntime(thrown) : failureOfCall(thrown, now) };
}

export function duplicateId(id: string, first: string, second: string): EspalierError {
  return new EspalierError("invalid_workflow", `${first} and ${second} both have the id "${id}". Give each its own.`);
}

/** Fails if another step of this walk has the same id and iteration. */
export function claimId(run: RunContext, task: TaskKey, place: string): Step<void> {
  return Effect.suspend(() => {
    const first = run.reached.get(keyOf(task));
    if (first) return Effect.fail(haltFor(duplicateId(task.id, first, place)));
    run.reached.set(keyOf(task), place);
    return Effect.void;
  });
}

/** The output of a task whose failure ends the run. */
export function outputOf(spec: Pick<TaskSpec, "descriptor">, { error, output }: TaskResult): Step<unknown> {
  if (!error) return Effect.succeed(output);
  return Effect.fail({ status: "failed", error: { ...error, task: spec.descriptor.id }, output });
}

export type StepSpec = Pick<TaskSpec, "head" | "inputs" | "commitOf" | "digest" | "place"> & {
  descriptor: Omit<TaskDescriptor, "kind">;
};

/** A step of the runtime's own, such as a merge. `Output` is plain JSON. */
export function runStep<Output>(
  run: RunContext,
  spec: StepSpec,
  compute: (attempt: AttemptScope) => Output | Promise<Output>,
): Step<Pick<TaskResult, "digest" | "inherited"> & { output: Output }> {
  const descriptor: TaskDescriptor = Object.assign({}, spec.descriptor, { kind: "runtime" as const });
  const task = runTask(run, { work: async (scope) => ({ output: await compute(scope) }), ...spec, descriptor });
  return Effect.flatMap(task, (result) =>
    Effect.map(outputOf({ descriptor }, result), (output) => ({
      output: output as Output,
      digest: result.digest,
      inherited: result.inherited,
    })),
  );
}
