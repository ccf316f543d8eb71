// The outputs of the runtime's own tasks. They are stored, so a field can be added but not changed.

import type { ChangedFile, ChangeFacts, Check, CheckResult, CheckSummary, Proof, WrittenFile } from "@espalier/proof";
import type { Complete, Criterion, FailureCode, Settlement } from "@espalier/trellis-ir";
import type { FileChange } from "@espalier/workspace";

/** The output of a `check` task: one run of the checks on one set of files. */
export interface CheckRound {
  /**
   * `original_tests` is the new code with the tests of the base, and `new_tests` is the base code with the new tests.
   * `rival_tests` is one rival's code with the tests of another, which `testsOf` names.
   */
  on: "baseline" | "result" | "original_tests" | "new_tests" | "rival_tests";
  testsOf?: string;
  checks: CheckResult[];
  /** It is the second run on these files, which tells a flaky test from a steady one. */
  rerun?: boolean;
  /** The checks had already run on the same files, in the same environment, and were not run again. */
  reused?: boolean;
  /** How long the checks took, if they ran in this round. */
  durationMs?: number;
  /** What the user should hear at once, such as that a check which fails before the work must pass after it. */
  notice?: string;
  /** The files that it ran on. A round that release 0.1 stored has neither these nor the results of single tests. */
  files?: { commit: string; tree: string };
  /** The snapshots and tracked files that the checks themselves wrote. */
  wrote?: WrittenFile[];
  /**
   * The ignored build outputs that were left out as stale, and that the checks did not make again. `rebuilt` has the
   * commands that were run before the checks to make them.
   */
  outputs?: { missing: string[]; rebuilt?: string[] };
  /** Why the checks did not run on the dependencies that these files declare. */
  otherDependencies?: string;
  /** For the result: its change from the base, and the commits that mix the code of one with the tests of the other. */
  change?: ChangeFacts & {
    /** A hash of the diff, without its line numbers. */
    diff: string;
    /** The id of each changed file's new content. */
    blobs: Record<string, string>;
    originalTests?: string;
    newTests?: string;
  };
}

/** The output of a `review` task: the reviewer's answer, once it is valid. */
export type ReviewAnswer = Omit<Complete, "tag" | "result">;

/** The output of the `check` task that is marked `verdict`. It holds all that is needed to prove the change again. */
export interface RecordedProof {
  proof: Proof;
  request: string;
  acceptance: Criterion[];
  checks: Exclude<Check, string>[];
  /** The ids of the agents that made the change. */
  editors: string[];
  /** Why review nodes failed this change. They stand in a recheck too. */
  failedReviews?: string[];
}

/** An existing test, a check's script or a runner's settings that the work changed. */
export interface TestChange extends ChangedFile {
  /** `caller` with `allowTestChanges`, or `review`. Absent if neither approved it. */
  approvedBy?: string;
}

/** The output of a `final` task: how work that was to be proven has ended. */
export interface Outcome {
  /** `complete`: the work is finished and the proof holds. `unproven`: it is finished, but the proof does not hold. */
  status: "complete" | "unproven" | "blocked" | "fuel_exhausted" | "budget_exhausted" | "runtime_failed";
  /** Set when a call failed for good. */
  code?: FailureCode;
  summary: string;
  /** Why it is not `complete`, in the runtime's words. */
  reasons: string[];
  proof: Proof;
  /** `agents_word` when the caller gave no check. */
  restsOn: "checks" | "agents_word";
  baseline: CheckSummary[];
  /** On the result. */
  checks: CheckSummary[];
  /** On the new code with the original tests. They run only when tests were changed. */
  withOriginalTests?: CheckSummary[];
  testChanges: TestChange[];
  /** The measured difference between the start and the result. */
  files: FileChange[];
}

/** The output of a Trellis. Beside the runtime's findings it has the root author's own words. */
export interface TrellisOutcome<Result = unknown>
  extends Outcome,
    Omit<Settlement, "status" | "change" | "result" | "agent"> {
  result?: Result;
  /** Changes that were saved but are not in the result. */
  unmerged: { node: string; status: Settlement["status"]; code?: FailureCode; commit: string; files: string[] }[];
  fuel: { allocated: number; spent: number };
}

/** The output of a `<Solve>`. */
export interface SolveOutcome extends TrellisOutcome {
  /** For a revision: the tests that it fixed, and those that it broke or lost, against the result that it began from. */
  sincePrevious?: Pick<Proof, "fixed" | "broken" | "lost">;
}

/** The output of a `<Prove>`. */
export interface ProveOutcome extends Outcome {
  /** The output of its last child. */
  output: unknown;
}

/** What a `final` task holds. An outcome that release 0.1 stored has no `proof`. */
export type StoredOutcome = Omit<Outcome, "proof"> & Partial<SolveOutcome> & Partial<ProveOutcome>;
