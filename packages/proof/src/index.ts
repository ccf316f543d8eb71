export { compareTests, type TestComparison } from "./change/compare-tests.js";
export { type SortOptions, sortChange } from "./change/sort-change.js";
export { isSnapshotPath, isTestPath } from "./change/test-paths.js";
export { findChecks } from "./checks/find-checks.js";
export type { Disk } from "./checks/project.js";
export type { Execute, Execution } from "./results/execute.js";
export { isolatesFiles } from "./results/isolation.js";
export { type RunCheckOptions, runCheck } from "./results/run-check.js";
export * from "./verdict.js";
