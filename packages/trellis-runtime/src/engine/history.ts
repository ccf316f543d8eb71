import type { Recollection } from "@espalier/memory-core";
import type { Change } from "@espalier/workspace";
import { hashOf } from "../hash.js";
import {
  type Fingerprint,
  keyOf,
  type Lasting,
  type RunEvent,
  type StoredEvent,
  type TaskKey,
  type Traces,
} from "../journal/events.js";

import { isSteering, Steering, subjectOf } from "../steering/record.js";

export type Finished = Extract<RunEvent, { type: "task.finished" }>;
type Stopped = Extract<RunEvent, { type: "task.stopped" }>;

/** A side effect that was begun. It has no `output` until it is known to have happened. `asked`: a pause has named it. */
export type SideEffect = Extract<RunEvent, { type: "tool.started" }> & { output?: unknown; asked?: boolean };

/** What a walk needs to know of the journal. Tasks are known by `keyOf`. */
export class History {
  /** The results that earlier owners left. Those of this owner are not added. */
  readonly finished = new Map<string, Finished>();
  /** The number of each task's latest attempt. */
  readonly attempts = new Map<string, number>();
  /** The work of a task that ran out of budget, from which its next attempt starts. */
  readonly unfinished = new Map<string, Traces>();
  /** The failed attempts of earlier owners at a task that has no result yet, as far as they still count. */
  readonly setbacks = new Map<string, (Stopped & { lasting: Lasting })[]>();
  /** The saved change of each finished task, this owner's included. */
  readonly changes = new Map<string, Change & { task: string }>();
  readonly recalled = new Map<string, Recollection>();
  /** By task, then by idempotency key. */
  readonly effects = new Map<string, Map<string, SideEffect>>();
  /** By agent id: until when its quota is used up. */
  readonly parked = new Map<string, number>();
  /** Sets this run's idempotency keys apart from all others. It is the first owner's tag, which no resume changes. */
  salt = "";
  readonly steering = new Steering();
  /** The place among all events of each agent task's latest start, and of each question's answer. */
  readonly order = new Map<string, number>();
  /** Changes that the user has accepted. */
  readonly accepted = new Set<string>();
  /** Heads, warnings, questions and memories that are on record, so that a replay does not record them again. */
  private readonly said = new Set<string>();
  private count = 0;
  private readonly agents = new Map<string, string>();

  constructor(events: readonly StoredEvent[]) {
    for (const event of events) {
      this.apply(event);
      if (event.type === "task.finished" && !event.retryOnResume) this.finished.set(keyOf(event), event);
      const ended = event.type === "task.finished" || event.type === "task.stopped";
      if (ended && event.change && event.error?.code === "budget_exhausted") this.unfinished.set(keyOf(event), event);
      if (event.type === "task.started") this.attempts.set(keyOf(event), event.attempt);
      if (event.type === "task.finished") this.setbacks.delete(keyOf(event));
      if (event.type === "task.stopped" && event.lasting)
        this.setbacks.set(keyOf(event), [
          ...(this.setbacks.get(keyOf(event)) ?? []),
          { ...event, lasting: event.lasting },
        ]);
    }
  }

  /** False if the event would only repeat one that is on record. */
  isNews(event: RunEvent): boolean {
    const gist = gistOf(event);
    return gist === undefined || !this.said.has(gist);
  }

  apply(event: RunEvent): void {
    const gist = gistOf(event);
    if (gist !== undefined) this.said.add(gist);
    if (event.type === "task.finished" && event.change)
      this.changes.set(keyOf(event), { ...event.change, task: event.id });
    if (event.type === "run.started") this.salt = event.processTag;
    if (event.type === "question.answered") this.order.set(event.question, ++this.count);
    if (isSteering(event)) this.steering.apply(event);
    else if (event.type === "task.started") {
      if (event.kind === "agent") this.order.set(keyOf(event), ++this.count);
      if (event.recalled) this.recalled.set(keyOf(event), event.recalled);
      if (event.agent) this.agents.set(keyOf(event), event.agent);
    } else if (event.type === "task.stopped" && event.error.resetsAt) {
      this.parked.set(this.agents.get(keyOf(event)) ?? "", event.error.resetsAt);
    } else if (event.type === "tool.started") {
      this.effects.set(keyOf(event), (this.effects.get(keyOf(event)) ?? new Map()).set(event.key, { ...event }));
    } else if (event.type === "tool.finished") {
      const effects = this.effects.get(keyOf(event));
      if (event.error === undefined) Object.assign(effects?.get(event.key) ?? {}, { output: event.output ?? null });
      else effects?.delete(event.key);
    } else if (event.type === "run.ended" && event.error?.code === "effect_unknown") {
      for (const effects of this.effects.values())
        for (const effect of effects.values()) effect.asked = event.error.message.includes(effect.key);
    } else if (event.type === "run.resumed") this.resume(event);
  }

  private resume({ accepted, discarded }: Extract<RunEvent, { type: "run.resumed" }>): void {
    for (const change of accepted) this.accepted.add(change);
    if (accepted.length + discarded.length > 0) this.setbacks.clear();
    for (const key of discarded.map(keyOf)) {
      this.finished.delete(key);
      this.changes.delete(key);
      if (accepted.length > 0) for (const kept of [this.recalled, this.unfinished]) kept.delete(key);
    }
    for (const gist of discarded.length > 0 ? this.said : []) if (gist.startsWith("head ")) this.said.delete(gist);
  }
}

function gistOf(event: RunEvent): string | undefined {
  if (event.type === "workspace.advanced") return `head ${event.head}`;
  if (isSteering(event)) return `${event.type} ${"source" in event ? event.source : subjectOf(event)}`;
  if (event.type === "memory.recalled") return `recalled ${hashOf(event.block)}`;
  if (event.type === "run.warning") return `warning ${event.message}`;
  return event.type === "memory.queued" ? `memory ${keyOf(event)} ${event.record.id}` : undefined;
}

export function nameOf({ id, iteration }: TaskKey): string {
  return iteration === 0 ? `"${id}"` : `"${id}" (iteration ${iteration})`;
}

export interface Drift {
  /** The names of the inputs that differ. The result no longer answers the task. */
  inputs: string[];
  /** One sentence for each changed agent. The result still answers the task. */
  agents: string[];
}

export function compareFingerprints(then: Fingerprint = {}, now: Fingerprint = {}): Drift {
  const differing = (before: Record<string, string> = {}, after: Record<string, string> = {}): string[] =>
    Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  return {
    inputs: differing(then.inputs, now.inputs),
    agents: differing(then.agents, now.agents).map(
      (name) => `${name} was ${then.agents?.[name] ?? "absent"} and is now ${now.agents?.[name] ?? "absent"}`,
    ),
  };
}
