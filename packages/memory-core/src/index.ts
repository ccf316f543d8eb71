export type {
  Abortable,
  MemoryRecord,
  MemoryStore,
  Primer,
  RecallBudget,
  RecallRequest,
  StoredMemory,
} from "./store/contract.js";
export {
  bankSchema,
  type CheckedRecord,
  checked,
  checkRecords,
  isVisible,
  MemoryError,
  type MemoryErrorCode,
  memoryIdSchema,
  primerSchema,
  recordSchema,
  tagsSchema,
} from "./store/records.js";
export { loadTokenizer, type Tokenizer } from "./tokens.js";
