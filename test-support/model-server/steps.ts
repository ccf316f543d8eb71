import { randomUUID } from "node:crypto";
import { asStrictOutput } from "./schema-rules.js";
import type { Conversation, Json, ModelMessage, OfferedTool, Step, ToolCall } from "./types.js";

/** Marks a call that the script did not ask for, whose result it does not see. */
export const unscripted = "call_unscripted_";

const call = (name: string, input: unknown, prefix = "call_"): ToolCall => ({
  id: prefix + randomUUID().replaceAll("-", ""),
  name,
  input,
});

function claudeCalls(step: Step): ToolCall[] {
  if ("shell" in step) return [call("Bash", { command: step.shell })];
  if ("read" in step) return [call("Read", { file_path: step.read })];
  if ("write" in step) return [call("Write", { file_path: step.write.path, content: step.write.text })];
  if (!("edit" in step)) return [];
  const { path, oldText, newText } = step.edit;
  // Claude Code edits only files that it has read.
  return [
    call("Read", { file_path: path }, unscripted),
    call("Edit", { file_path: path, old_string: oldText, new_string: newText }),
  ];
}

const patchLines = (sign: string, text: string): string[] =>
  text === ""
    ? []
    : text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => sign + line);

const patch = (...lines: string[]): ToolCall =>
  call("apply_patch", ["*** Begin Patch", ...lines, "*** End Patch"].join("\n"));

function codexCalls(step: Step): ToolCall[] {
  const run = (cmd: string): ToolCall => call("exec_command", { cmd, yield_time_ms: 30_000 });
  if ("shell" in step) return [run(step.shell)];
  if ("read" in step) return [run(`cat '${step.read.replaceAll("'", "'\\''")}'`)];
  if ("write" in step) return [patch(`*** Add File: ${step.write.path}`, ...patchLines("+", step.write.text))];
  if (!("edit" in step)) return [];
  const { path, oldText, newText } = step.edit;
  return [patch(`*** Update File: ${path}`, "@@", ...patchLines("-", oldText), ...patchLines("+", newText))];
}

function httpAgentCalls(step: Step): ToolCall[] {
  if ("shell" in step) return [call("shell", { command: step.shell })];
  if ("read" in step) return [call("read", { path: step.read })];
  if ("write" in step) return [call("write", step.write)];
  return "edit" in step ? [call("edit", step.edit)] : [];
}

/** These clients get Espalier's own tools, and the task's, from its MCP server. */
const prefixes: Record<string, string> = { gemini: "mcp_espalier_", opencode: "espalier_" };

const servedCalls =
  (prefix = "") =>
  (step: Step): ToolCall[] =>
    httpAgentCalls(step).map((made) => ({ ...made, name: prefix + made.name }));

const callsFor = {
  gemini: servedCalls(prefixes.gemini),
  opencode: servedCalls(prefixes.opencode),
  claude: claudeCalls,
  codex: codexCalls,
  anthropic: httpAgentCalls,
  openaiCompatible: httpAgentCalls,
};

/** Where the client wants its structured answer, if it sent a schema. */
export const replyTarget = ({ format, tools }: Conversation): OfferedTool | undefined =>
  format ?? tools.find(({ name }) => name === "StructuredOutput" || name === "reply");

function replyMessage(reply: Json, conversation: Conversation): Omit<ModelMessage, "usage"> {
  const target = replyTarget(conversation);
  if (!target) return { text: JSON.stringify(reply) };
  const wraps = Object.keys(target.schema.properties ?? {}).join() === "value" && reply?.value === undefined;
  const value = wraps ? { value: reply } : reply;
  // A reply that does not fit goes out as it is, so that a script can play a model that errs.
  const output = (target.strict && asStrictOutput(value, target.schema)) || value;
  return target === conversation.format ? { text: JSON.stringify(output) } : { calls: [call(target.name, output)] };
}

/** Claude Code puts the MCP server's name before a tool's, and Codex makes a namespace of it. */
function taskToolCall({ name, input }: { name: string; input: unknown }, { client, tools }: Conversation): ToolCall {
  if (client === "claude") return call(`mcp__espalier__${name}`, input);
  if (client !== "codex") return call((prefixes[client] ?? "") + name, input);
  const [namespace, inner] = ["mcp__espalier", name.replaceAll("-", "_")];
  if (!tools.some((tool) => tool.namespace === namespace && tool.name === inner)) {
    throw new Error(`The tool ${name} was not offered in ${namespace}`);
  }
  return { ...call(inner, input), namespace };
}

function callsOf(step: Step, conversation: Conversation): ToolCall[] {
  if ("tool" in step) return [call(step.tool.name, step.tool.input)];
  return "taskTool" in step ? [taskToolCall(step.taskTool, conversation)] : callsFor[conversation.client](step);
}

/** Turns a step into what this client understands. Throws if it needs a tool that was not offered. */
export function messageFor(step: Step, conversation: Conversation): Omit<ModelMessage, "usage"> {
  if ("reply" in step) return replyMessage(step.reply, conversation);
  if ("text" in step) return { text: step.text };
  if ("cutOff" in step) return { text: step.cutOff, stop: "cut_off" };
  if ("unoffered" in step) return { calls: [call(step.unoffered.name, step.unoffered.input)] };
  if ("refusal" in step) return { text: step.refusal, stop: "refused" };
  const calls = callsOf(step, conversation);
  if (calls.length === 0) throw new Error(`Unknown step ${JSON.stringify(step)}`);
  const offered = conversation.tools.map(({ name }) => name);
  const missing = calls.find(({ name }) => !offered.includes(name));
  if (missing) throw new Error(`The tool ${missing.name} was not offered, only: ${offered.join(", ")}`);
  return { calls };
}
