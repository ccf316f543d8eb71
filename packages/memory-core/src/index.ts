export { type Block, type ChangedFiles, type ShownMemory, shortIdOf } from "./block.js";
export { type Claimed, type Kept, keep, type Standing } from "./learning/claims.js";
export { digestOf, type Learning, learningFrom, maxNoteLength, noteOf } from "./learning/digest.js";
export { changedFilesOf, filesNamedIn, type LearnedOn, type ReadFiles, withFiles } from "./learning/files.js";
export { forgetMemory, unlistLesson } from "./learning/forget.js";
export { contentId, type Learner, Recalled } from "./learning/learner.js";
export { type FailedApproach, failureOf, feedbackOf } from "./learning/lessons.js";
export { Redactor, redact, redactionMark } from "./learning/redact.js";
export { type Suggestion, suggestLessons } from "./learning/suggest.js";
export { isTally, tallyOf } from "./learning/tally.js";
export { type MemoryConfig, type MemoryPolicy, resolvePolicy } from "./policy.js";
export { stopWords } from "./ranking/word-lists.js";
export { type RecallOptions, type Recollection, recallBlock } from "./recall.js";
export { statementKey } from "./repeats/wording.js";
export type {
  Abortable,
  Latest,
  LatestRequest,
  MemoryRecord,
  MemoryStore,
  Primer,
  RecallBudget,
  RecallRequest,
  StoredMemory,
} from "./store/contract.js";
export { corrected, replacedId } from "./store/corrections.js";
export {
  bankSchema,
  type CheckedRecord,
  checked,
  checkRecords,
  isExcluded,
  isVisible,
  MemoryError,
  type MemoryErrorCode,
  memoryIdSchema,
  primerSchema,
  recordSchema,
  tagsSchema,
  visibleTagSets,
} from "./store/records.js";
export { type Selection, selectMemories } from "./store/selection.js";
export { loadTokenizer, type Tokenizer } from "./tokens.js";
