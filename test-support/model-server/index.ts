export {
  type CleanEnvironment,
  cleanEnvironment,
  dummyKey,
  geminiVariables,
  openCodeConfig,
  openCodeVariables,
} from "./environment.js";
export { schemaProblems } from "./schema-rules.js";
export { inOrder, type ModelServer, startModelServer, usagePerStep } from "./server.js";
export type { ClientName, Script, Step, Turn } from "./types.js";
