// The verdict, as pure functions over plain data. Nothing here does I/O, so it also loads in a browser.

export type * from "./types.js";
export { type Approvals, type Assessment, assess, whyUnapproved } from "./verdict/assess.js";
export { entriesOf, summarizeCheck } from "./verdict/entries.js";
export type { CheckRuns, Evidence, Observation, Policy, WrittenFile } from "./verdict/evidence.js";
export { judge, needsReview } from "./verdict/judge.js";
export { nextObservation, type Plan, type PlannedRun } from "./verdict/plan.js";
