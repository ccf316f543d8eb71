export { type ClaudeCodeOptions, claudeCode } from "./claude/agent.js";
export { type CodexOptions, codex } from "./codex/agent.js";
export { type CommandAgentOptions, commandAgent } from "./command-agent.js";
export { availableNames, type DetectedAgents, detectAgents, waysToGetAgents } from "./detect.js";
export { type HttpAgentOptions, httpAgent } from "./http/agent.js";
export { type AnthropicOptions, anthropic, type OpenAICompatibleOptions, openaiCompatible } from "./http/providers.js";
export { agentsNamed, castAround, checkAgentName } from "./names.js";
export type { Price } from "./price.js";
