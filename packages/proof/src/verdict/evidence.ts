import type { ChangedFile, ChangeFacts, CheckResult, DetectedCheck, Review } from "../types.js";

/** What was seen of one check. A run that has not taken place is absent. */
export interface CheckRuns {
  command: string;
  /** Set for a check that was found in the project's files. Without it, the user named the check. */
  detected?: DetectedCheck["kind"];
  /** The base code with the tests of the base. */
  baseline?: CheckResult;
  baselineRerun?: CheckResult;
  /** The new code with the new tests. */
  result?: CheckResult;
  resultRerun?: CheckResult;
  /** The new code with the tests of the base. */
  originalTests?: CheckResult;
  /** The base code with the new tests. */
  newTests?: CheckResult;
  newTestsRerun?: CheckResult;
}

export type Observation = Exclude<keyof CheckRuns, "command" | "detected">;

/** A snapshot or a tracked file that the checks wrote while they ran. */
export interface WrittenFile extends ChangedFile {
  kind: "snapshot" | "test" | "code";
  /** Tells one content from another. */
  blob: string;
}

/** All that a verdict rests on. */
export interface Evidence {
  commit: string | null;
  checks: CheckRuns[];
  /** Absent when the result has the same files as the base. */
  change?: ChangeFacts;
  wrote?: { baseline?: WrittenFile[]; result?: WrittenFile[] };
  /** The caller's own reasons against the work, such as that its only change could not be merged. */
  reasons?: string[];
  /** What may explain failed or lost tests. It is added to the reasons of a proof that fails before its review. */
  hints?: string[];
  review?: Review;
}

export interface Policy {
  /** Lets a check that the user named keep the failures that it had, if the review agrees. Default: false. */
  allowFailing?: boolean;
  /** Approves every change to existing tests and to the checks' scripts and settings. Default: false. */
  allowTestChanges?: boolean;
  /** Whether a review takes place. Without one, only `demonstrated` is accepted. Default: true. */
  review?: boolean;
  require?: "demonstrated";
  /** The files and tests that an earlier review has approved as they now are, by path or by name. */
  approved?: readonly string[];
}
