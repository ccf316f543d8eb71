// What a run has left for a person: its changes and its open requests.

import type { Range } from "@espalier/workspace";
import { settlementOf } from "./outputs.js";
import type { RunReport, RunView } from "./projection.js";
import type { RunTree } from "./steps.js";

export function openQuestions({ questions }: RunView): RunView["questions"] {
  return questions.filter(({ to, answer }) => to === "person" && answer === undefined);
}

export function openApprovals({ approvals }: RunView): RunView["approvals"] {
  return approvals.filter(({ decision }) => !decision);
}

/** Whether it has yet to be taken by the queue or by a worker. */
export function isWaiting({ queued, queue, status }: RunView): boolean {
  return queued === true || (queue?.open === true && status !== "running");
}

/** Whether its result differs from the files that it began with. `files` is known only once it has ended. */
export function hasChange({ head, snapshot, files, status }: RunView): boolean {
  const isMeasured = status !== "running" && status !== "interrupted";
  return head !== undefined && head !== snapshot?.commit && !(isMeasured && files?.length === 0);
}

/** From the run's start to all that it has merged. Absent while nothing is merged. */
export function resultRange({ snapshot, head }: RunView): Range | undefined {
  return snapshot && head ? { from: snapshot.commit, to: head } : undefined;
}

/** The change of every attempt and every node, merged or not. */
export function savedRanges({ tasks }: RunReport): Range[] {
  return tasks
    .flatMap((task) => [settlementOf(task)?.change, ...task.attempts.map(({ change }) => change)])
    .flatMap((change) => (change ? { from: change.base, to: change.commit } : []));
}

export interface UnmergedChange extends Range {
  /** The node with how it ended, such as `fix (merge_conflict)`, or else the id of the task. */
  name: string;
  files: string[];
}

/** The changes that were saved but are not in the result. Those of tasks that are no nodes are known once the run has ended. */
export function unmergedChanges({ run, tasks }: RunReport, { all, outcomes }: RunTree): UnmergedChange[] {
  const found = new Map<string, UnmergedChange>();
  const add = (name: string, change: { base: string; commit: string; files: { path: string }[] }): void => {
    const { base: from, commit: to, files } = change;
    if (!found.has(to)) found.set(to, { name, from, to, files: files.map(({ path }) => path) });
  };
  for (const step of all) {
    const { change, code, status } = (step.type === "node" && step.settlement) || {};
    if (step.type === "node" && change?.merged === false) add(`${step.name} (${code ?? status})`, change);
  }
  const leftOut = new Map(run.unmerged?.map(({ commit, task }) => [commit, task]));
  for (const { commit, node, code, status } of outcomes.flatMap(({ outcome }) => outcome.unmerged ?? []))
    leftOut.set(commit, `${node} (${code ?? status})`);
  for (const { change } of tasks.flatMap(({ attempts }) => attempts)) {
    const name = change && leftOut.get(change.commit);
    if (name) add(name, change);
  }
  return [...found.values()];
}
