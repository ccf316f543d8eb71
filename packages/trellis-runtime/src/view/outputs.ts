// The runtime's own tasks have outputs of known types, and trusted metadata says which task is which.

import { isAuthorRole, type NodeOutcome, type Reading } from "@espalier/trellis-ir";
import type { Phase, TrellisMeta } from "../journal/meta.js";
import type { CheckRound, RecordedProof, ReviewAnswer, StoredOutcome } from "../journal/outputs.js";
import type { TaskView } from "./projection.js";

/** What a task is. `turn` is a call of an author, and `plain` is a task of the workflow's own. */
export type TaskType = Exclude<Phase, "initial" | "continuation" | "repair"> | "turn" | "merge" | "verdict" | "plain";

export function typeOf({ descriptor }: Pick<TaskView, "descriptor">): TaskType {
  const meta: TrellisMeta | undefined = descriptor.meta.trellis;
  if (!meta) return "plain";
  if (meta.merge) return "merge";
  if (meta.verdict) return "verdict";
  const { phase } = meta;
  return phase === "initial" || phase === "continuation" || phase === "repair" ? "turn" : phase;
}

/** Gives undefined for a task of another type, and for one that has no output yet. */
function outputOf<Output>(type: TaskType): (task: TaskView | undefined) => Output | undefined {
  return (task) => (task?.output && typeOf(task) === type ? (task.output as Output) : undefined);
}

export const readingOf = outputOf<Reading>("validation");
export const settlementOf = outputOf<NodeOutcome>("settlement");
export const checkRoundOf = outputOf<CheckRound>("check");
export const reviewAnswerOf = outputOf<ReviewAnswer>("review");
export const recordedProofOf = outputOf<RecordedProof>("verdict");
export const finalOutcomeOf = outputOf<StoredOutcome>("final");

/** Whether the task is a call that costs fuel. The review of a proof costs none, whichever role gives it. */
export function isAuthorTurn(task: TaskView): boolean {
  const { kind, meta } = task.descriptor;
  return kind === "agent" && meta.trellis !== undefined && isAuthorRole(meta.trellis.role) && typeOf(task) !== "review";
}
