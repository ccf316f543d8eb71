// What a person can do about a run, as plain data.

import type { Budget, TaskKey } from "../journal/events.js";

interface Offer<Type extends string> {
  type: Type;
  /** What it is for, as a phrase in lower case, such as `go on from here`. */
  reason: string;
  /** It is possible, but not among the obvious next steps. */
  secondary?: true;
}

/** What the run must be given when it goes on. */
export interface Funding {
  /** Each limit of the run's budget, raised. It is suggested when the present one is spent, or nearly so. */
  budget?: Budget;
  /** Without this, a resume changes nothing: a higher `budget`, or an `edit` of the workflow or the config. */
  needs?: "budget" | "edit";
}

/** `resumes` says that the run has stopped for this, and should be resumed once it is recorded. */
export type AnswerAction = Offer<"answer"> & Funding & { question: string; resumes: boolean };
export type ApproveAction = Offer<"approve"> & Funding & { approval: string; resumes: boolean };

export interface ResumeAction extends Offer<"resume">, Funding {
  acceptChanges?: true;
  unknownEffects?: "happened" | "did-not-happen";
}

/** The options of the proof. Those of the earlier run that still apply are repeated. */
export interface RecheckAction extends Offer<"recheck"> {
  /** The run had no check, so one must be named. */
  needsCheck?: true;
  allowFailing?: true;
  allowTestChanges?: true;
  review?: false;
  require?: "demonstrated";
}

export interface ForkAction extends Offer<"fork"> {
  /** The task from which another try is most likely to help. */
  at: TaskKey;
  /** An agent would hear a note. */
  takesNote: boolean;
  /** Its id is also that of a task in another iteration. */
  isRepeated: boolean;
}

export type Action =
  | AnswerAction
  | ApproveAction
  | ResumeAction
  | RecheckAction
  | ForkAction
  | Offer<"cancel">
  /** `again` marks a change that has been applied. The journal cannot tell whether the person has since undone that. */
  | (Offer<"apply"> & { force?: true; again?: true })
  | (Offer<"pull_request"> & { draft?: true })
  | Offer<"revise">
  | Offer<"discard">
  /** Start the request again, as a new run with other settings. */
  | (Offer<"new_run"> & { workflow: string })
  /** Start what takes a waiting run: the queue, or a worker. */
  | Offer<"run_queue" | "run_worker">
  /** These only read. */
  | Offer<"watch" | "inspect" | "diff">
  | (Offer<"experiment"> & { experiment: string });
