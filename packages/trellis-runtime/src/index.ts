export { type Agent, AgentError, type AgentReply, type AgentRequest, type Usage } from "@espalier/tool-context";
export { EspalierError, type EspalierErrorCode } from "./errors.js";
export type { Failure, RunError, RunEvent, RunStatus, Spend, StoredEvent, TaskDescriptor } from "./journal/events.js";
export type { Journal, RunSummary, RunWriter } from "./journal/journal.js";
export {
  type AttemptView,
  Projection,
  type RunReport,
  type RunView,
  readRun,
  spendOf,
  type TaskView,
} from "./journal/projection.js";
export { parseOrRefuse } from "./parse.js";
export {
  type DriveOptions,
  environmentShape,
  type ResumeOptions,
  type RunOptions,
  type RunResult,
  type StoreOptions,
  sandboxSetting,
} from "./run/options.js";
export { cancelRun, resumeWorkflow, runWorkflow } from "./run/run.js";
export { journalPath, projectRoot, stateDirFor, stateRoot } from "./state-dir.js";
export type { CheckRound } from "./trellis/checks.js";
export type { Phase, TrellisMeta } from "./trellis/meta.js";
export { checksSchema, type TrellisProps, trellisAgentsSchema } from "./trellis/settings.js";
export type { TestChange, TrellisOutcome } from "./trellis/verdict.js";
export { defineWorkflow, isWorkflow, type Workflow, type WorkflowContext } from "./workflow/define.js";
export {
  type AgentChain,
  type Children,
  type Component,
  type Element,
  Parallel,
  type ParallelProps,
  type RunScope,
  type Scope,
  Sequence,
  type SequenceProps,
  Task,
  type TaskProps,
  Trellis,
} from "./workflow/elements.js";
