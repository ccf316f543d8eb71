import type { LoadFailure, Runner, TestResult } from "../types.js";

/** A test as a runner told of it. Its paths may be absolute, and its name may repeat. */
export interface FoundTest extends Omit<TestResult, "name" | "runner"> {
  /** What stands before its titles in its name, such as a package. The default is its file. */
  scope?: string[];
}

/** What one process of a runner told. */
export interface Session {
  runner: Runner;
  /** Sessions that one command started share this, as do the files of one `node --test`. */
  command?: string;
  tests: FoundTest[];
  notLoaded: LoadFailure[];
  endedEarly: string[];
  snapshotsWritten: string[];
  /** It left tests unrun, or it failed for a cause other than its failed tests. */
  partial: boolean;
}

export const newSession = (runner: Runner): Session => ({
  runner,
  tests: [],
  notLoaded: [],
  endedEarly: [],
  snapshotsWritten: [],
  partial: false,
});

export const hasFailedTest = (session: Session): boolean => session.tests.some(({ status }) => status === "failed");
