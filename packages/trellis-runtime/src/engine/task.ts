import { createHash } from "node:crypto";
import { type Agent, AgentError } from "@espalier/tool-context";
import type { Change } from "@espalier/workspace";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import { EspalierError } from "../errors.js";
import {
  type Failure,
  type Fingerprint,
  keyOf,
  type TaskDescriptor,
  type TaskResult,
  type Traces,
} from "../journal/events.js";
import { addSpend } from "../journal/spend.js";
import { Attempt } from "./attempt.js";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import { compareFingerprints, type Finished, nameOf } from "./history.js";
import { classify, decideNext, type Next, type Setback } from "./retry.js";
import { type Step, type Stop, stopFor } from "./stop.js";

/** What an attempt gives. With a `setback` it has failed, though it may still have an output to show. */
export interface Work extends Pick<TaskResult, "output" | "stopped"> {
  setback?: Setback;
}

export interface TaskSpec {
  descriptor: TaskDescriptor;
  head: Head;
  /** What the result rests on, by name. A resume reports those that differ. */
  inputs?: Record<string, unknown>;
  /** The agents that the result rests on, by name. */
  agentNames?: Record<string, readonly Agent[]>;
  /** The failover chain of an agent task. */
  chain?: readonly Agent[];
  /** Builds the prompt. It is not called for a task that the journal answers. */
  prompt?(previous: Setback | undefined): string | Promise<string>;
  work(attempt: Attempt, call: { agent?: Agent; prompt?: string }): Promise<Work>;
  /** The message of the commit that saves its changes. Without one they are thrown away. */
  saveAs?: string;
  /** Why the task fails for its change, if it does. */
  refuseChange?(change: Change): string | undefined;
  timeoutMs?: number;
  retries?: number;
  /** True when the workflow goes on after a failure. Later steps have then seen it, so a resume does not try again. */
  failureIsHandled?: boolean;
}

function fingerprintOf({ inputs, agentNames }: TaskSpec): Fingerprint | undefined {
  if (!inputs && !agentNames) return undefined;
  const mapValues = <Value>(from: Record<string, Value> | undefined, to: (value: Value) => string) =>
    from && Object.fromEntries(Object.entries(from).map(([name, value]) => [name, to(value)]));
  return {
    inputs: mapValues(inputs, (value) =>
      createHash("sha256")
        .update(JSON.stringify(value ?? null))
        .digest("base64url")
        .slice(0, 12),
    ),
    agents: mapValues(agentNames, (chain) => chain.map((agent) => agent.id).join(", then ")),
  };
}

/** Where a rehearsal meets work that is yet to be done. */
const pending: Stop = { status: "paused", error: { code: "pending", message: "The task has not finished." } };

function rehearse(run: RunContext, spec: TaskSpec, stored: Finished | undefined): Step<TaskResult> {
  const { rehearsal } = run;
  if (!stored || !rehearsal) return Effect.fail(pending);
  const drift = compareFingerprints(stored.fingerprint, fingerprintOf(spec));
  if (stored.worktree && stored.worktree.base !== (spec.head ?? run.files.start)) drift.inputs.push("files");
  for (const change of drift.agents) rehearsal.changedAgents.add(change);
  if (drift.inputs.length > 0) {
    rehearsal.changedTasks.push(`task ${nameOf(stored)} has a different ${drift.inputs.join(", ")}`);
    return Effect.fail(pending);
  }
  rehearsal.kept.add(keyOf(stored));
  return Effect.succeed(stored);
}

interface Tries {
  number: number;
  agentIndex: number;
  setbacks: Setback[];
  /** The work behind an invalid reply. The correction starts from it and inherits it. */
  carried?: Traces;
}

function workOf(exit: Exit.Exit<Option.Option<Work>, unknown>, attempt: Attempt, timeoutMs: number | undefined): Work {
  if (Exit.isFailure(exit)) {
    const error = Cause.squash(exit.cause);
    if (AgentError.is(error)) attempt.spent(error.usage);
    return { setback: classify(error) };
  }
  const message = `It did not finish within ${(timeoutMs ?? 0) / 1000} seconds.`;
  return Option.getOrElse(exit.value, () => ({ setback: { kind: "timeout", code: "timeout", message } }));
}

/** The traces of a correction, seen as one piece of work with the attempt that it corrects. */
async function inherit(run: RunContext, carried: Traces | undefined, own: Traces): Promise<Traces> {
  if (!carried?.change) return own;
  if (!own.change) return { ...carried, usage: own.usage };
  const { base } = carried.change;
  const files = await (await run.files.workspace()).measure({ from: base, to: own.change.commit });
  return { usage: own.usage, worktree: carried.worktree, change: { ...own.change, base, files } };
}

const failureOf = ({ code, message, raw }: Setback): Failure => ({ code, message, raw });

/** Journals how an attempt ended, and gives the task's result or else what comes next. */
async function conclude(
  run: RunContext,
  spec: TaskSpec,
  { tries, work: { setback, ...reply }, traces }: { tries: Tries; work: Work; traces: Traces },
): Promise<TaskResult | Next> {
  const { id, iteration } = spec.descriptor;
  if (setback) {
    tries.setbacks.push(setback);
    if (setback.kind === "invalid") tries.carried = traces;
    const hasFallback = tries.agentIndex + 1 < (spec.chain?.length ?? 0);
    const next = decideNext({ setbacks: tries.setbacks, retries: spec.retries, hasFallback });
    if (next.action === "halt") {
      const resetsAt = setback.retryAfterMs === undefined ? undefined : Date.now() + setback.retryAfterMs;
      const error = { ...failureOf(setback), task: id, resetsAt, refused: setback.kind === "refused" || undefined };
      run.halted ??= { status: next.status, error };
    }
    if (next.action !== "fail") {
      const retryInMs = next.action === "halt" ? undefined : next.action === "retry" ? next.delayMs : 0;
      await run.record({ type: "task.stopped", id, iteration, ...traces, error: failureOf(setback), retryInMs });
      return next;
    }
  }
  const result: TaskResult = {
    status: setback ? "failed" : "succeeded",
    ...reply,
    ...traces,
    error: setback && failureOf(setback),
    agent: spec.chain?.[tries.agentIndex]?.id,
  };
  const retryOnResume = (setback && !spec.failureIsHandled) || undefined;
  await run.record({
    type: "task.finished",
    id,
    iteration,
    ...result,
    fingerprint: fingerprintOf(spec),
    retryOnResume,
  });
  return result;
}

/** One attempt, inside a slot. Only the work itself can be interrupted, so each start has its end in the journal. */
function attemptOnce(run: RunContext, spec: TaskSpec, tries: Tries): Step<TaskResult | Next> {
  return Effect.uninterruptibleMask((interruptible) =>
    Effect.gen(function* () {
      if (run.halted) return yield* Effect.fail(run.halted);
      const { id, iteration, kind, meta } = spec.descriptor;
      const agent = spec.chain?.[tries.agentIndex];
      const prompt =
        spec.prompt &&
        (yield* Effect.tryPromise({ try: async () => spec.prompt?.(tries.setbacks.at(-1)), catch: stopFor }));
      const number = ++tries.number;
      yield* Effect.promise(() =>
        run.record({ type: "task.started", id, iteration, kind, meta, attempt: number, agent: agent?.id, prompt }),
      );

      const head = tries.carried?.change?.commit ?? spec.head;
      const attempt = new Attempt({ run, key: { id, iteration }, number, head, saveAs: spec.saveAs });
      const working = attempt.perform(() => spec.work(attempt, { agent, prompt }), spec.timeoutMs);
      const timed = spec.timeoutMs ? Effect.timeoutOption(working, spec.timeoutMs) : Effect.map(working, Option.some);
      const exit = yield* Effect.exit(interruptible(timed));
      let work = workOf(exit, attempt, spec.timeoutMs);
      const traces = yield* Effect.promise(async () => inherit(run, tries.carried, await attempt.close()));
      run.spend = addSpend(run.spend, traces.usage);

      if (Exit.hasInterrupts(exit)) {
        const error = { code: "cancelled", message: "The run stopped." };
        yield* Effect.promise(() => run.record({ type: "task.stopped", id, iteration, ...traces, error }));
        return yield* Effect.interrupt;
      }
      const breach = !work.setback && traces.change && spec.refuseChange?.(traces.change);
      if (breach) work = { setback: { kind: "fatal", code: "policy_violation", message: breach } };
      if (attempt.fault) work = { setback: classify(attempt.fault) };
      return yield* Effect.promise(() => conclude(run, spec, { tries, work, traces }));
    }),
  );
}

/**
 * Gives a task's result: from the journal, or else by running it. The result is durable before it is returned.
 * Only a running attempt holds a slot; a task that waits to retry does not.
 */
export function runTask(run: RunContext, spec: TaskSpec): Step<TaskResult> {
  return Effect.gen(function* () {
    const key = keyOf(spec.descriptor);
    if (run.reached.has(key)) {
      const message = `Two tasks have the id ${nameOf(spec.descriptor)}. Give each an id of its own.`;
      return yield* Effect.fail(stopFor(new EspalierError("invalid_workflow", message)));
    }
    run.reached.add(key);
    const stored = run.history.finished.get(key);
    if (run.rehearsal) return yield* rehearse(run, spec, stored);
    if (stored) return stored;

    const tries: Tries = { number: run.history.attempts.get(key) ?? 0, agentIndex: 0, setbacks: [] };
    for (;;) {
      const next = yield* run.slots.withPermit(attemptOnce(run, spec, tries));
      if (!("action" in next)) return next;
      if (next.action === "retry") yield* Effect.sleep(next.delayMs);
      if (next.action === "failover") Object.assign(tries, { agentIndex: tries.agentIndex + 1, setbacks: [] });
    }
  });
}

/** The output of a task whose failure ends the run. */
export function outputOf(spec: Pick<TaskSpec, "descriptor">, { error, output }: TaskResult): Step<unknown> {
  if (!error) return Effect.succeed(output);
  return Effect.fail({ status: "failed", error: { ...error, task: spec.descriptor.id }, output });
}

/** A step of the runtime's own, such as a merge. `Output` is plain JSON. */
export function runStep<Output>(
  run: RunContext,
  spec: Pick<TaskSpec, "head" | "inputs"> & { descriptor: Omit<TaskDescriptor, "kind"> },
  compute: (attempt: Attempt) => Output | Promise<Output>,
): Step<Output> {
  const descriptor: TaskDescriptor = { ...spec.descriptor, kind: "runtime" };
  const task = runTask(run, { ...spec, descriptor, work: async (attempt) => ({ output: await compute(attempt) }) });
  return Effect.flatMap(task, (result) => outputOf({ descriptor }, result)) as Step<Output>;
}
