// What it takes to read a run from its events. Nothing here does I/O, so it also loads in a browser.

export { summarizeCheck } from "@espalier/proof/verdict";
export { totalTokens } from "@espalier/tool-context";
export { chargeFor } from "./journal/charge.js";
export { keyOf } from "./journal/events.js";
export type { CheckRound, StoredOutcome } from "./journal/outputs.js";
export type {
  Action,
  AnswerAction,
  ApproveAction,
  ForkAction,
  Funding,
  RecheckAction,
  ResumeAction,
} from "./view/actions.js";
export { type Advice, adviceFor } from "./view/advice.js";
export type { Cause } from "./view/cause.js";
export { commandFor, shellLine } from "./view/command-lines.js";
export {
  experimentOf,
  experimentOfTrial,
  experimentWorkflowName,
  isExperimentRun,
  trialWorkflowName,
} from "./view/experiment-runs.js";
export { briefSpend, compact, cost, count, dollars, dollarsFor, duration, type Money, whole } from "./view/format.js";
export { chargeNotes, givesMore, usedWords } from "./view/funding.js";
export { branchNotes, unsavedNotes, warningsIn, withheldNotes } from "./view/left-out.js";
export { type Predecessor, predecessorOf } from "./view/lineage.js";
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
export { whyForkCannotHelp, whyResumeCannotHelp } from "./view/refusals.js";
export { latestWordsOf, requestOf, requestWordsOf } from "./view/request.js";
export { hasOpenSibling, isDecided } from "./view/resuming.js";
export { endOf, type Standing } from "./view/run-end.js";
export {
  hasChange,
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
