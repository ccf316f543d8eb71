export { type Block, type ChangedFiles, type ShownMemory, shortIdOf } from "./block.js";
export {
  contentId,
  digestOf,
  type Learner,
  type Learning,
  learningFrom,
  maxNoteLength,
  noteOf,
  Recalled,
} from "./learning/digest.js";
export { Redactor, redact, redactionMark } from "./learning/redact.js";
export { type MemoryConfig, type MemoryPolicy, resolvePolicy } from "./policy.js";
export { stopWords } from "./ranking/word-lists.js";
export { type RecallOptions, type Recollection, recallBlock } from "./recall.js";
export { statementKey } from "./repeats/wording.js";
export type {
  Abortable,
  MemoryRecord,
  MemoryStore,
  Primer,
  RecallBudget,
  RecallRequest,
  StoredMemory,
} from "./store/contract.js";
export { corrected, replacedId } from "./store/corrections.js";
export { type Lesson, lessonIn } from "./store/lessons.js";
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
