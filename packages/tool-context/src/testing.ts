export {
  type AgentScript,
  type ScriptedAgent,
  type ScriptedAgentOptions,
  type ScriptStep,
  scriptedAgent,
} from "./testing/scripted-agent.js";
