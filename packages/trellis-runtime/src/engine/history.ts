import { type Fingerprint, keyOf, type RunEvent, type StoredEvent, type TaskKey } from "../journal/events.js";

export type Finished = Extract<RunEvent, { type: "task.finished" }>;

/** What earlier owners of a run left for a resume. */
export interface History {
  finished: Map<string, Finished>;
  /** The number of each task's latest attempt. */
  attempts: Map<string, number>;
  /** The heads that are already on record. */
  heads: Set<string>;
  /** Changes that the user has accepted before. */
  accepted: Set<string>;
}

export function historyOf(events: readonly StoredEvent[]): History {
  const history: History = { finished: new Map(), attempts: new Map(), heads: new Set(), accepted: new Set() };
  for (const event of events) {
    if (event.type === "task.started") history.attempts.set(keyOf(event), event.attempt);
    else if (event.type === "task.finished" && !event.retryOnResume) history.finished.set(keyOf(event), event);
    else if (event.type === "workspace.advanced") history.heads.add(event.head);
    else if (event.type === "run.resumed") {
      for (const change of event.accepted) history.accepted.add(change);
      for (const key of event.discarded) history.finished.delete(keyOf(key));
      if (event.discarded.length > 0) history.heads.clear();
    }
  }
  return history;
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
