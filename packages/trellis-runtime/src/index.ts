export type { MemoryConfig, MemoryPolicy, MemoryStore } from "@espalier/memory-core";
export type { Check, Proof, Review } from "@espalier/proof";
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
export { EspalierError, type EspalierErrorCode } from "./errors.js";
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
export type { Journal, RunSummary, RunWriter, Undelivered } from "./journal/journal.js";
export type { Phase, TrellisMeta } from "./journal/meta.js";
export type { CheckRound, Outcome, ProveOutcome, SolveOutcome, TestChange, TrellisOutcome } from "./journal/outputs.js";
export type { Approval as ApprovalView, Decision, Message, Question } from "./journal/steering.js";
export { answerQuestion, cancelRun, decideApproval } from "./run/control.js";
export { forkWorkflow } from "./run/fork.js";
export type {
  CodeOptions,
  DetachOptions,
  DriveOptions,
  ForkOptions,
  ResumeOptions,
  RunOptions,
  RunResult,
  SandboxOptions,
  StoreOptions,
} from "./run/options.js";
export { type RecheckOptions, type RecheckTerms, recheckRun, recheckWorkflow } from "./run/recheck.js";
export { resumeWorkflow } from "./run/resume.js";
export { type ReviseOptions, reviseRun, type SolveTerms, solveWorkflow } from "./run/revise.js";
export { runWorkflow } from "./run/run.js";
export type { AgentChain } from "./schemas.js";
export type { Rung, SolveProps } from "./strategies/solve/settings.js";
export type { TrellisProps } from "./strategies/trellis/settings.js";
export type { ProofOptions } from "./verify/terms.js";
export {
  type AttemptView,
  Projection,
  type RunReport,
  type RunView,
  readRun,
  spendOf,
  type TaskView,
} from "./view/projection.js";
export { defineWorkflow, extractGraph, type Graph, type Workflow, type WorkflowContext } from "./workflow/define.js";
export {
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
  Prove,
  type ProveProps,
  type RunScope,
  type Scope,
  Sequence,
  type SequenceProps,
  Solve,
  Task,
  type TaskProps,
  Trellis,
} from "./workflow/elements.js";
export type { GraphNode } from "./workflow/graph.js";
export { proveOutcome, trellisOutcome } from "./workflow/outcome-schemas.js";
