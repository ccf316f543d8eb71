import type { Recollection } from "@espalier/memory-core";
import type { Change } from "@espalier/workspace";
import { hashOf } from "../hash.js";
import {
  type CountedFailure,
  type Fingerprint,
  keyOf,
  type RunEvent,
  type StoredEvent,
  type TaskKey,
} from "../journal/events.js";

import { isSteering, Steering, subjectOf } from "../journal/steering.js";

export type Finished = Extract<RunEvent, { type: "task.finished" }>;
type Stopped = Extract<RunEvent, { type: "task.stopped" }>;

/** An attempt by an earlier owner. Without an `end`, that owner died or lost its journal during the attempt. */
export interface EarlierAttempt {
  attempt: number;
  agent?: string;
  taskHash?: string;
  end?: Finished | Stopped;
}

/** A side effect that was begun. It has no `output` until it is known to have happened. */
export type SideEffect = Extract<RunEvent, { type: "tool.started" }> & { output?: unknown };

/** Whether nobody knows if an effect that must not be repeated has happened. */
export const isInDoubt = (effect: SideEffect): boolean => !effect.idempotent && effect.output === undefined;

/** What a walk needs to know of the journal. Tasks are known by `keyOf`. */
export class History {
  /** The results that earlier owners left. Those of this owner are not added. */
  readonly finished = new Map<string, Finished>();
  /** The failures that ended an earlier owner's run, until their tasks start again or a resume changes the run. */
  readonly failed = new Map<string, Finished>();
  /** The results that a resume has dropped only because a task before them runs again. */
  readonly setAside = new Map<string, Finished>();
  /** The number of each task's latest attempt, this owner's included. */
  readonly attempts = new Map<string, number>();
  /** The attempts of earlier owners at an agent task, since that task last succeeded. */
  readonly earlierAttempts = new Map<string, EarlierAttempt[]>();
  /** The failed attempts of earlier owners at a task that has no result yet, as far as they still count. */
  readonly countedFailures = new Map<string, (Stopped & { lasting: CountedFailure })[]>();
  /** The saved change of each finished task, this owner's included. */
  readonly changes = new Map<string, Change & { task: string }>();
  readonly recalled = new Map<string, Recollection>();
  /** By task, then by idempotency key. */
  readonly effects = new Map<string, Map<string, SideEffect>>();
  /** The idempotency key of the side effect that the latest pause over one has named. */
  effectAskedAbout: string | undefined;
  /** By agent id: until when it is out of quota or unable to work. */
  readonly unavailableUntil = new Map<string, number>();
  /** Sets this run's idempotency keys apart from all others. It is the first owner's tag, which no resume changes. */
  salt = "";
  readonly steering = new Steering();
  /** The place among all events of each agent task's latest start, and of each question's answer. */
  readonly order = new Map<string, number>();
  /** Changes that the user has accepted. */
  readonly accepted = new Set<string>();
  /** Heads, warnings, questions and memories that are on record, so that a replay does not record them again. */
  private readonly seen = new Set<string>();
  private count = 0;
  private readonly agents = new Map<string, string>();

  constructor(events: readonly StoredEvent[]) {
    for (const event of events) {
      this.apply(event);
      if (event.type === "task.finished") (event.retryOnResume ? this.failed : this.finished).set(keyOf(event), event);
      this.noteAttempt(event);
      if (event.type === "task.finished") this.countedFailures.delete(keyOf(event));
      if (event.type === "task.stopped" && event.lasting)
        this.countedFailures.set(keyOf(event), [
          ...(this.countedFailures.get(keyOf(event)) ?? []),
          { ...event, lasting: event.lasting },
        ]);
    }
  }

  private noteAttempt(event: RunEvent): void {
    if (event.type === "task.started" && event.kind === "agent") {
      const { attempt, agent, taskHash } = event;
      const attempts = this.earlierAttempts.get(keyOf(event)) ?? [];
      attempts.push({ attempt, agent, taskHash });
      this.earlierAttempts.set(keyOf(event), attempts);
    } else if (event.type === "task.finished" && !event.error) this.earlierAttempts.delete(keyOf(event));
    else if (event.type === "task.finished" || event.type === "task.stopped")
      Object.assign(this.earlierAttempts.get(keyOf(event))?.at(-1) ?? {}, { end: event });
  }

  /** False if the event would only repeat one that is on record. */
  isNew(event: RunEvent): boolean {
    const dedupeKey = dedupeKeyOf(event);
    return dedupeKey === undefined || !this.seen.has(dedupeKey);
  }

  apply(event: RunEvent): void {
    const dedupeKey = dedupeKeyOf(event);
    if (dedupeKey !== undefined) this.seen.add(dedupeKey);
    if (event.type === "task.finished" && event.change)
      this.changes.set(keyOf(event), { ...event.change, task: event.id });
    if (event.type === "run.started") this.salt = event.processTag;
    if (event.type === "question.answered") this.order.set(event.question, ++this.count);
    if (isSteering(event)) this.steering.apply(event);
    else if (event.type === "task.started") {
      this.attempts.set(keyOf(event), event.attempt);
      this.failed.delete(keyOf(event));
      if (event.kind === "agent") this.order.set(keyOf(event), ++this.count);
      if (event.recalled) this.recalled.set(keyOf(event), event.recalled);
      if (event.agent) this.agents.set(keyOf(event), event.agent);
    } else if (event.type === "task.stopped" && event.error.resetsAt) {
      this.unavailableUntil.set(this.agents.get(keyOf(event)) ?? "", event.error.resetsAt);
    } else if (event.type === "tool.started") {
      this.effects.set(keyOf(event), (this.effects.get(keyOf(event)) ?? new Map()).set(event.key, { ...event }));
    } else if (event.type === "tool.finished") {
      const effects = this.effects.get(keyOf(event));
      if (event.error === undefined) Object.assign(effects?.get(event.key) ?? {}, { output: event.output ?? null });
      else effects?.delete(event.key);
    } else if (event.type === "run.ended" && event.error?.code === "effect_unknown") {
      this.effectAskedAbout = event.error.idempotencyKey ?? this.firstInDoubt(event.error.task)?.key;
    } else if (event.type === "run.resumed") this.resume(event);
  }

  /** Older journals name only the task of a pause. That pause was over the task's first effect in doubt. */
  private firstInDoubt(task: string | undefined): SideEffect | undefined {
    const open = [...this.effects].flatMap(([key, effects]) => (this.finished.has(key) ? [] : [...effects.values()]));
    return open.find((effect) => effect.id === task && isInDoubt(effect));
  }

  private resume({ accepted, discarded }: Extract<RunEvent, { type: "run.resumed" }>): void {
    for (const change of accepted) this.accepted.add(change);
    if (accepted.length + discarded.length > 0) for (const kept of [this.countedFailures, this.failed]) kept.clear();
    for (const key of discarded.map(keyOf)) {
      const result = this.finished.get(key);
      if (accepted.length > 0) this.setAside.delete(key);
      else if (result) this.setAside.set(key, result);
      this.finished.delete(key);
      this.changes.delete(key);
      if (accepted.length === 0) continue;
      this.recalled.delete(key);
      // Without a hash, nothing would tell whether the accepted changes have made it another task.
      if (!this.earlierAttempts.get(key)?.at(-1)?.taskHash) this.earlierAttempts.delete(key);
    }
    for (const dedupeKey of discarded.length > 0 ? this.seen : [])
      if (dedupeKey.startsWith("head ")) this.seen.delete(dedupeKey);
  }
}

function dedupeKeyOf(event: RunEvent): string | undefined {
  if (event.type === "workspace.advanced") return `head ${event.head}`;
  if (isSteering(event)) return `${event.type} ${"source" in event ? event.source : subjectOf(event)}`;
  if (event.type === "memory.recalled") return `recalled ${hashOf(event.block)}`;
  if (event.type === "run.warning") return `warning ${event.message}`;
  return event.type === "memory.queued" ? `memory ${keyOf(event)} ${event.record.id}` : undefined;
}

export function nameOf({ id, iteration }: TaskKey): string {
  return iteration === 0 ? `"${id}"` : `"${id}" (iteration ${iteration})`;
}

export interface FingerprintChanges {
  /** The names of the inputs that differ. The result no longer answers the task. */
  inputs: string[];
  /** One sentence for each changed agent. The result still answers the task. */
  agents: string[];
}

export function compareFingerprints(then: Fingerprint = {}, now: Fingerprint = {}): FingerprintChanges {
  const differing = (before: Record<string, string> = {}, after: Record<string, string> = {}): string[] =>
    Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  return {
    inputs: differing(then.inputs, now.inputs),
    agents: differing(then.agents, now.agents).map(
      (name) => `${name} was ${then.agents?.[name] ?? "absent"} and is now ${now.agents?.[name] ?? "absent"}`,
    ),
  };
}
