// What it takes to read a run from its events. Nothing here does I/O, so it also loads in a browser.

export { summarizeCheck } from "@espalier/proof/verdict";
export { totalTokens } from "@espalier/tool-context";
export { chargeFor } from "./engine/budget/grant.js";
export { keyOf } from "./journal/events.js";
export type { CheckRound, StoredOutcome } from "./journal/outputs.js";
export { briefSpend, compact, cost, count, dollars, dollarsFor, duration, type Money, whole } from "./view/format.js";
export { branchNotes, unsavedNotes, warningsIn, withheldNotes } from "./view/left-out.js";
export {
  checkRoundOf,
  finalOutcomeOf,
  isAuthorTurn,
  readingOf,
  recordedProofOf,
  reviewAnswerOf,
  settlementOf,
  typeOf,
} from "./view/outputs.js";
export { Projection, spendOf, timeOf } from "./view/projection.js";
export { approvalWords, proofMeaning, summarizeReview, type TestList, testListsOf } from "./view/proof.js";
export { crashedCalls, isDecided, whyResumeCannotHelp } from "./view/resuming.js";
export {
  openApprovals,
  openQuestions,
  resultRange,
  savedRanges,
  type UnmergedChange,
  unmergedChanges,
} from "./view/standing.js";
export {
  checkTone,
  outcomeStatus,
  proofStatus,
  rejectionWords,
  reviewStatus,
  roundWords,
  type Status,
  type Tone,
  taskStatus,
  testCounts,
} from "./view/status.js";
export type {
  CheckStep,
  NodeView,
  OutcomeStep,
  PlainStep,
  ProgramView,
  ProofStep,
  ReviewStep,
  RunTree,
  StepView,
  TurnStep,
  VerdictStep,
} from "./view/steps.js";
export { nodesIn, treeOf } from "./view/tree.js";
export { visibleName } from "./view/visible.js";
