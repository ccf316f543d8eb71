export type {
  Agent,
  AgentReply,
  AgentRequest,
  CallBudget,
  Enforcement,
  Guarantee,
  SandboxSetting,
  TaskIdentity,
  Tool,
  Usage,
} from "./agent.js";
export { totalTokens } from "./agent.js";
export { AgentError, type AgentErrorKind, type AgentErrorOptions } from "./agent-error.js";
export { defineTool, type ToolContext, type ToolDefinition, type ToolOptions } from "./define-tool.js";
