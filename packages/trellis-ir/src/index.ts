export { type Diagnostic, type DiagnosticCode, formatDiagnostic, shorten } from "./diagnostic.js";
export { allocateFuel, canDelegate, type FuelState } from "./fuel.js";
export { nodeKey, rootNodeId, taskId } from "./ids.js";
export { type CriticalExecutionPolicy, criticalExecutionPolicySchema, type Limits, limitsSchema } from "./limits.js";
export type { CheckResult, FailureCode, MeasuredChange, MeasuredFile, NodeOutcome, Settlement } from "./outcome.js";
export { listPaths, normalizePath } from "./paths.js";
export type { ProgramRules } from "./program/rules.js";
export { type AuthorBriefing, authorPrompt } from "./prompts/author.js";
export { type Briefing, correctionSection, type Input } from "./prompts/briefing.js";
export type { Conventions } from "./prompts/conventions.js";
export { withoutLessonRequest } from "./prompts/lessons.js";
export { checkEntry, type Entry, outcomeEntry } from "./prompts/packet.js";
export { type ReviewBriefing, reviewPrompt } from "./prompts/review.js";
export { type WorkerBriefing, workEdits, workerPrompt } from "./prompts/worker.js";
export {
  type AgentNode,
  type Assignment,
  type AuthorRole,
  agentNodes,
  type Blocked,
  type Category,
  type Complete,
  type Criterion,
  type Critical,
  criticalCategories,
  isAuthorRole,
  isNestedAuthor,
  type Judgement,
  type Node,
  type Reply,
  type Role,
  roles,
  type Subworkflow,
  type Work,
  workKinds,
} from "./protocol.js";
export { admitReply, type Extracted, type ExtractOptions, extractJson, type RawReply } from "./reply/extract.js";
export { type Reading, readReply, schemaFor, type Turn } from "./reply/read.js";
export { type ReplyForm, replySchema } from "./reply/schemas.js";
export { checkShape, type Shaped } from "./reply/shape.js";
export { excessOf, maxReplySize } from "./reply/size.js";
export { checkArtifacts, findBreach, runtimeFailure, type SettleOptions, settle } from "./settle.js";
