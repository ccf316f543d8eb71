export type { MemoryConfig, MemoryPolicy, MemoryStore } from "@espalier/memory-core";
export {
  type Agent,
  AgentError,
  type AgentReply,
  type AgentRequest,
  defineTool,
  type ToolContext,
  type ToolDefinition,
  type Usage,
} from "@espalier/tool-context";
export type { Clock } from "./engine/clock.js";
export { EspalierError, type EspalierErrorCode, hasCode, messageOf } from "./errors.js";
export type {
  Budget,
  Failure,
  RunError,
  RunEvent,
  RunStatus,
  Spend,
  StoredEvent,
  TaskDescriptor,
} from "./journal/events.js";
export { type FollowOptions, followRun } from "./journal/follow.js";
export { type Journal, parcelOf, type RunSummary, type RunWriter, type Undelivered } from "./journal/journal.js";
export {
  type AttemptView,
  Projection,
  type RunReport,
  type RunView,
  readRun,
  spendOf,
  type TaskView,
} from "./journal/projection.js";
export { addressOf, deliverMemories } from "./memory/courier.js";
export { openDefaultMemoryStore } from "./memory/default-store.js";
export { secretsInEnvironment } from "./memory/run-memory.js";
export { parseOrRefuse } from "./parse.js";
export { answerQuestion, cancelRun, decideApproval } from "./run/control.js";
export { packRun, pinCode, replaceCode } from "./run/detach.js";
export { forkWorkflow } from "./run/fork.js";
export {
  type CodeOptions,
  type DetachOptions,
  type DriveOptions,
  environmentShape,
  type ForkOptions,
  type ResumeOptions,
  type RunOptions,
  type RunResult,
  type StoreOptions,
  sandboxSetting,
} from "./run/options.js";
export { folderOf, remoteName, workspaceOptionsOf } from "./run/place.js";
export { resumeWorkflow } from "./run/resume.js";
export { newRunId, runWorkflow } from "./run/run.js";
export { openJournal } from "./run/store.js";
export { databaseUrl, journalPath, memoryPath, projectRoot, stateDirFor, stateRoot } from "./state-dir.js";
export type { Approval as ApprovalView, Decision, Message, Question } from "./steering/record.js";
export type { CheckRound } from "./trellis/checks.js";
export type { Phase, TrellisMeta } from "./trellis/meta.js";
export { checksSchema, type TrellisProps, trellisAgentsSchema } from "./trellis/settings.js";
export { type TestChange, type TrellisOutcome, trellisOutcome } from "./trellis/verdict.js";
export {
  defineWorkflow,
  extractGraph,
  type Graph,
  isWorkflow,
  type Workflow,
  type WorkflowContext,
} from "./workflow/define.js";
export {
  type AgentChain,
  Approval,
  type ApprovalProps,
  Branch,
  type BranchProps,
  type Children,
  type Component,
  type Element,
  Loop,
  type LoopProps,
  Memory,
  type MemoryProps,
  MemoryTrellis,
  type MemoryTrellisProps,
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
export type { GraphNode } from "./workflow/graph.js";
