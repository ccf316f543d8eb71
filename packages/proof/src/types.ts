// The plain data that the parts of this package hand to each other. Runs store it, so a field can be added but not changed.

/**
 * A shell command that must pass. `report` is a glob of the JUnit XML files that the command writes. `detected` is the
 * kind of a check that the user did not name, which may keep the failures that it had.
 */
export type Check = string | { run: string; report?: string; detected?: DetectedCheck["kind"] };

/** A check that was found in the project's own files. */
export interface DetectedCheck {
  run: string;
  kind: "test" | "lint" | "types";
  /** The file that declares it, such as `package.json`. */
  source: string;
}

/** The files of one commit. Every path is relative to the folder in which the checks run, with `/`. */
export interface Files {
  paths: readonly string[];
  /** Null if there is no such file. */
  read(path: string): Promise<string | null>;
}

export type Runner =
  "node" | "vitest" | "jest" | "mocha" | "pytest" | "unittest" | "go" | "cargo" | "maven" | "ctest" | "junit";

/** Says which test is meant, in any copy of the project. */
export interface TestId {
  /**
   * For people, and unique among one check's tests, such as `test/sum.test.js > sum > adds`. It holds no absolute path
   * and no line number, so it is the same on every commit that has the test.
   */
  name: string;
  runner: Runner;
  /** The source file that declares it, where that can be told. */
  file?: string;
  /** Its suites or modules within that file, outermost first, then its own name, then any subtest or parameter. */
  titles: string[];
}

export interface TestResult extends TestId {
  status: "passed" | "failed" | "skipped";
  /** Why it failed, in at most 2,000 characters. */
  message?: string;
}

/** A file, package or program whose tests could not be built or loaded. */
export interface LoadFailure {
  /** For people, and the same on every commit. */
  name: string;
  file?: string;
  message: string;
}

/** What one run of a check showed of single tests. */
export interface TestReport {
  tests: TestResult[];
  notLoaded: LoadFailure[];
  /** The files or programs whose process ended before its runner had finished, as with `process.exit(0)` in a test. */
  endedEarly: string[];
  /** The snapshots that the runner says it wrote or updated, by file where it names one. */
  snapshotsWritten: string[];
  /**
   * Whether the report tells the whole story: every test that the command would run has a result, and a failing exit
   * has no cause but the failed tests. It is false after a fail-fast stop, and when `a && b` never reached `b`.
   */
  complete: boolean;
}

/** One run of one check. */
export interface CheckResult {
  command: string;
  /** Whether it exited with 0. */
  passed: boolean;
  /** Null when it was ended, as on a timeout. */
  exitCode: number | null;
  /** The end of what it printed. */
  output: string;
  /** Absent when no known runner took part. The exit code then stands for one test. */
  report?: TestReport;
}

export interface ChangedFile {
  path: string;
  status: "added" | "modified" | "deleted";
}

/** Files to replace in a commit: with their content on one side of the change (absent if absent there), or with a text. */
export type Replacements = Record<string, { from: "base" | "result" } | { text: string }>;

/** A test as its source file declares it. */
export interface DeclaredTest {
  /** As in `TestId`, as far as the source spells them out. */
  titles: string[];
  /** A hash of its code without its name, comments and layout. It covers marks that skip the test or give it parameters. */
  body: string;
}

/** A changed file that is test code or a fixture, or a source file whose inner tests changed. */
export interface ChangedTestFile extends ChangedFile {
  /** The tests that it declares on each side. Absent for a fixture, and for a language that cannot be read. */
  declared?: { base: DeclaredTest[]; result: DeclaredTest[] };
  /**
   * Whether the change does nothing but add tests, and the imports and helpers that come with them. It is false when
   * anything that existing tests may rest on was changed or removed, or when something new can affect them, such as a hook.
   */
  onlyAdds: boolean;
}

/** A change, sorted into the parts that a proof treats differently. */
export interface SortedChange {
  /** Changed files that are neither tests nor settings. A source file with inner tests is here if its other code changed. */
  code: ChangedFile[];
  tests: ChangedTestFile[];
  /** Changed scripts that checks run, and changed settings of runners, linters and type checkers. */
  settings: ChangedFile[];
  /** The commands of the checks whose own script or settings changed. */
  changedChecks: string[];
  /** Turns the result into the new code with the original tests. */
  originalTests: Replacements;
  /** Turns the base into the base code with the new tests. */
  newTests: Replacements;
  /** Files in which changed test code cannot be told from other code. Their tests stay with their code. */
  notSeparated: string[];
  /** Names that the changed code has on the result and did not have on the base, such as that of a new function. */
  newNames: string[];
}

/** What a verdict needs to know of a change. */
export type ChangeFacts = Omit<SortedChange, "originalTests" | "newTests">;

/** A test, a file of tests or a whole check that failed, with the reason. */
export interface TestFailure {
  name: string;
  message: string;
}

/** A `CheckResult` that is small enough to show: its report is reduced to counts and the first failures. */
export interface CheckSummary extends Omit<CheckResult, "report"> {
  /** Absent when the exit code stands for one test. */
  tests?: { passed: number; failed: number; skipped: number };
  failures?: TestFailure[];
}

/** What the review of a change concluded. */
export interface Review {
  /** Its verdict is `pass`, and it failed no criterion. */
  passed: boolean;
  verdict: "pass" | "fail" | "mixed";
  summary: string;
  findings: string[];
  acceptance: { id: string; status: "passed" | "failed" | "unknown"; evidence: string[] }[];
  /** The id of the agent that gave it. */
  agent: string;
  /** False when that agent also made some of the change. The review was then a fresh call of the same model. */
  independent: boolean;
  /** Hashes of the request with the diff, and of what the review was asked to approve. They tell when it can be reused. */
  subject: { change: string; approvals: string };
  /** It was given in an earlier run, for the same diff. */
  reused?: boolean;
}

/** The verdict on a change. Each list holds the names of tests. */
export interface Proof {
  /**
   * - `demonstrated`: a test fails without the change and passes with it.
   * - `reviewed`: no test shows the change, but nothing is broken and the review passed.
   * - `claimed`: there were no checks, or no change was needed, so the result rests on the agents' word.
   * - `failed`: see `reasons`.
   */
  level: "demonstrated" | "reviewed" | "claimed" | "failed";
  /** The commit that was judged. Null when the work never touched a repository. */
  commit: string | null;
  /** Null when no review took place. */
  review: Review | null;
  /** They ran and failed on the base code, and pass on the result. */
  fixed: string[];
  /** They are new and pass, but cannot be built or loaded on the base code, so they demonstrate nothing. */
  needNewCode: string[];
  /** They fail on the result, and did not fail in the baseline. */
  broken: string[];
  /** They ran in the baseline, and are now skipped or gone. */
  lost: string[];
  /** They fail in the baseline and on the result. */
  stillFailing: string[];
  /** They both passed and failed on the same files, so they prove nothing and break nothing. */
  flaky: string[];
  /** They are new or changed, and did not run. */
  skipped: string[];
  /** They existed before, and their own code was changed. */
  edited: string[];
  /** They are new or changed, and pass on the base code too, so they do not notice the change. */
  passOnBase: string[];
  /** Why the change is not accepted. Empty when it is. A `reviewed` change has one if `demonstrated` was required. */
  reasons: string[];
  /** What a reader should know beside the level, such as what could not be measured. */
  notes: string[];
  /** The messages of the first tests that fail on the result. */
  failures: TestFailure[];
}
