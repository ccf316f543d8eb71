// How the attempts at a task are written to the journal, and how a resume reads them back.

import type { Agent } from "@espalier/tool-context";
import * as Effect from "effect/Effect";
import { amountOf } from "../journal/charge.js";
import { type Amount, type AttemptRecord, keyOf, type RunEvent, type TaskResult } from "../journal/events.js";
import { addAttempt } from "../journal/spend.js";
import { carriedEdits, taskHashOf } from "./carried-edits.js";
import type { RunContext } from "./context.js";
import { type AttemptFailure, storedFailure } from "./failure.js";
import { compareFingerprints } from "./history.js";
import {
  afterEarlierFailures,
  afterFailure,
  countedKind,
  type Decision,
  firstTry,
  type Retry,
  type RetryPolicy,
  type RetryState,
} from "./retry.js";
import { type Halt, haltFor, type Step } from "./step.js";
import { type AttemptResult, fingerprintOf, type TaskSpec } from "./task-spec.js";

type Started = Extract<RunEvent, { type: "task.started" }>;

/** A task's result, which is durable when `written` resolves. */
export interface RecordedResult {
  result: TaskResult;
  written: Promise<void>;
}

interface EndedAttempt {
  result: AttemptResult;
  record: AttemptRecord;
  reserved?: Amount;
  /** Absent when the attempt called no agent. */
  called?: Agent;
}

const policyOf = ({ retries, call }: TaskSpec): RetryPolicy => ({
  retries,
  agents: call?.chain.length ?? 0,
  edits: call?.edits,
});

/** Where earlier owners left a task that has no result. Their failures count only while the task is the same. */
export function retryStateFrom(run: RunContext, spec: TaskSpec): Step<RetryState> {
  const key = keyOf(spec.descriptor);
  const earlier = (run.history.countedFailures.get(key) ?? []).flatMap(({ error, lasting, ...record }) => {
    const { inputs, agents } = compareFingerprints(lasting.fingerprint, fingerprintOf(spec));
    if (inputs.length + agents.length > 0) return [];
    const onThisHead = record.worktree?.base === (spec.head ?? run.files.start);
    const failure = { ...error, kind: lasting.kind };
    return { failure, record: onThisHead ? record : undefined, agentIndex: lasting.agentIndex };
  });
  const state = afterEarlierFailures(firstTry, earlier, policyOf(spec));
  if (!run.history.earlierAttempts.has(key)) return Effect.succeed(state);
  const finding = Effect.tryPromise({ try: () => carriedEdits(run, spec, policyOf(spec)), catch: haltFor });
  return Effect.map(Effect.uninterruptible(finding), (found) => ({ ...state, unfinished: found ?? state.unfinished }));
}

/** The ledger sees the start at once. It is durable when `written` resolves. */
export function recordStart(
  run: RunContext,
  spec: TaskSpec,
  details: Partial<Started> = {},
): { number: number; written: Promise<void> } {
  const { descriptor } = spec;
  const { id, iteration, kind, meta, memoryConfig } = descriptor;
  const number = (run.history.attempts.get(keyOf(descriptor)) ?? 0) + 1;
  const event: Started = { type: "task.started", id, iteration, kind, meta, memoryConfig, attempt: number, ...details };
  if (spec.call) event.taskHash = taskHashOf(spec);
  return { number, written: run.record(event) };
}

export function recordCancelled(run: RunContext, spec: TaskSpec, record: AttemptRecord): Effect.Effect<void> {
  const { id, iteration } = spec.descriptor;
  const error = { code: "cancelled", message: "The run stopped.", cutShort: true };
  run.spend = addAttempt(run.spend, { agent: spec.call?.chain[0]?.id, usage: record.usage, error });
  return Effect.promise(() => run.record({ type: "task.stopped", id, iteration, ...record, error }));
}

/** Journals how an attempt ended. It gives the task's result, or fails with what comes next instead. */
export function recordEnd(
  run: RunContext,
  spec: TaskSpec,
  state: RetryState,
  { result: { failure: raised, ...reply }, record, reserved, called }: EndedAttempt,
): Effect.Effect<RecordedResult, Halt | Retry> {
  run.spend = addAttempt(run.spend, { agent: called?.id, usage: record.usage, error: raised });
  if (called && !raised) run.halted ??= unmeasuredBudget(run, spec, called, record);
  const failure = raised ?? refusedChange(spec, reply.change ?? record.change);
  const decision = failure && afterFailure(state, { failure, record, reserved }, policyOf(spec));
  if (decision && decision.action !== "fail") return recordStopped(run, spec, state, { failure, record, decision });
  const agent = spec.call?.chain[state.agentIndex]?.id;
  const error = failure && storedFailure(failure);
  const result: TaskResult = { status: failure ? "failed" : "succeeded", agent, ...record, ...reply, error };
  if (result.status === "succeeded") result.digest = spec.digest?.(result);
  return recordFinished(run, spec, result, failure);
}

function recordFinished(
  run: RunContext,
  spec: TaskSpec,
  result: TaskResult,
  failure: AttemptFailure | undefined,
): Effect.Effect<RecordedResult> {
  const { id, iteration } = spec.descriptor;
  const budget = failure?.kind === "out_of_budget" ? run.ledger.stamp(spec.descriptor) : undefined;
  const fingerprint = budget ? { ...fingerprintOf(spec), budget } : fingerprintOf(spec);
  const retryOnResume = (failure && !spec.failureIsHandled) || undefined;
  const written = run.record({ type: "task.finished", id, iteration, ...result, fingerprint, retryOnResume });
  // The next call may find this result in the cache or in memory, so such a task keeps its slot until it is durable.
  if (spec.call || result.digest) return Effect.promise(() => written.then(() => ({ result, written })));
  // A failed write fails every later one, so it does no harm if nobody waits for this one.
  written.catch(() => {});
  return Effect.succeed({ result, written });
}

function recordStopped(
  run: RunContext,
  spec: TaskSpec,
  { agentIndex }: RetryState,
  stopped: { failure: AttemptFailure; record: AttemptRecord; decision: Exclude<Decision, { action: "fail" }> },
): Effect.Effect<never, Halt | Retry> {
  const { failure, record, decision } = stopped;
  const { id, iteration } = spec.descriptor;
  const error = storedFailure(failure);
  const event = { type: "task.stopped" as const, id, iteration, ...record, error };
  const agent = spec.call?.chain[agentIndex];
  // Without a known reset, other tasks pass the agent over for as long as this owner lasts.
  if (agent && (failure.kind === "quota" || failure.kind === "unavailable"))
    run.history.unavailableUntil.set(agent.id, failure.resetsAt ?? Number.POSITIVE_INFINITY);
  const failAfter = (written: Promise<void>, next: Halt | Retry) =>
    Effect.andThen(
      Effect.promise(() => written),
      Effect.fail(next),
    );

  if (decision.action === "halt") {
    const refused = failure.kind === "refused" || undefined;
    run.halted ??= { status: decision.status, error: { ...error, task: id, refused } };
    return failAfter(run.record(event), run.halted);
  }
  const kind = countedKind(failure, policyOf(spec));
  const lasting = kind && { kind, agentIndex, fingerprint: fingerprintOf(spec) };
  // A wait ends with the time budget, and the next attempt then finds that no time is left.
  const delayMs = Math.min(decision.delayMs, Math.ceil(run.ledger.timeLeft(spec.descriptor) ?? decision.delayMs) + 1);
  return failAfter(run.record({ ...event, retryInMs: decision.delayMs, lasting }), { ...decision, delayMs });
}

function refusedChange({ refuseChange }: TaskSpec, change: AttemptRecord["change"]): AttemptFailure | undefined {
  const message = change && refuseChange?.(change);
  return message ? { kind: "fatal", code: "policy_violation", message } : undefined;
}

/** A budget cannot be held for an agent that does not report its usage. Its result is kept, and no other call starts. */
function unmeasuredBudget(run: RunContext, spec: TaskSpec, agent: Agent, { usage }: AttemptRecord): Halt | undefined {
  const missing = run.ledger.measuresFor(spec.descriptor).find((measure) => amountOf(usage)[measure] === undefined);
  if (!missing) return undefined;
  const message = `The agent ${agent.id} reported no ${missing}, so that budget cannot be held. Have it return usage, or start a new run with no limit on money or tokens.`;
  return { status: "failed", error: { code: "budget_unenforceable", message, refused: true } };
}
