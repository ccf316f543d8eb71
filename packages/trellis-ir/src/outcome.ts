import type { Blocked, Complete, Role, Work } from "./protocol.js";

/** The runtime's own codes, or the code of an agent's failure, such as `prompt_too_long`. */
export type FailureCode =
  | "crash"
  | "timeout"
  | "invalid_return"
  | "invalid_subworkflow"
  | "policy_violation"
  | "merge_conflict"
  | "fuel_exhausted"
  | "budget_exhausted"
  | "cancelled"
  | (string & {});

/** One file of a diff that the runtime measured. */
export interface MeasuredFile {
  path: string;
  status: "added" | "modified" | "deleted";
  added: number;
  removed: number;
  binary: boolean;
  /** The id of the new content. */
  blob: string;
}

export interface MeasuredChange {
  base: string;
  commit: string;
  /** Where the change is saved. A nested author's, being the sum of its nodes' changes, has none of its own. */
  ref?: string;
  files: MeasuredFile[];
  /** The submodules and nested repositories that it edits. Such a change cannot be merged. */
  nestedRepositories?: string[];
  /** The files that held content from `source`, a secret file. They are not saved, and the change cannot be merged. */
  secrets?: { path: string; source: string }[];
  /** Whether it is part of its author's head. */
  merged: boolean;
}

/** How an assignment ended. Beside `status`, `code`, `agent`, `change` and `leftOut`, the fields are the agent's own words. */
export interface Settlement
  extends Partial<Omit<Complete, "tag" | "summary">>,
    Partial<Omit<Blocked, "tag" | "summary">> {
  status: "complete" | "unproven" | "blocked" | "skipped" | "runtime_failed";
  /** Set with `runtime_failed`. */
  code?: FailureCode;
  summary: string;
  /** The id of the agent that answered. */
  agent?: string;
  change?: MeasuredChange;
  /** Files that the agent wrote and that no change holds, such as ignored ones. */
  leftOut?: string[];
}

export interface NodeOutcome extends Settlement {
  node: string;
  /** Of the program that declared it. */
  generation: number;
  role: Role;
  work: Work;
}

/** One of the caller's checks, as the runtime ran it. */
export interface CheckResult {
  command: string;
  passed: boolean;
  /** Null when it was ended, as on a timeout. */
  exitCode: number | null;
  /** The end of what it printed. */
  output: string;
  /** Absent when the check names no tests. */
  tests?: { passed: number; failed: number; skipped: number };
  /** The first of the tests that failed. */
  failures?: readonly { name: string; message: string }[];
}
