export type { AgentBehaviour } from "./testing/agent-rules.js";
export {
  agentConformance,
  type ConformanceCase,
  type ConformanceOptions,
  type CreateAgent,
} from "./testing/conformance.js";
export {
  type AgentScript,
  type ScriptedAgent,
  type ScriptedAgentOptions,
  type ScriptStep,
  scriptedAgent,
} from "./testing/scripted-agent.js";
