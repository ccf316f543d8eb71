import type { AgentReply, AgentRequest } from "@espalier/tool-context";
import type { AssistantContent, LanguageModel, ModelMessage, ToolResultPart } from "ai";
import { flatTool, openaiStrict, plainTool } from "../schema/dialects.js";
import { toWire, type WireSchema } from "../schema/wire.js";
import type { ToolResult } from "../tools/task-tools.js";
import type { ModelStep, ToolCall } from "./model-step.js";
import { modelIdOf, providerOf } from "./provider-options.js";
import { REPLY_TOOL } from "./tools.js";

export type ReplyFormat = WireSchema & { strict: boolean };

/** The reply's schema, as a tool that this provider accepts. Undefined when it has to go in the prompt. */
export function replyFormat(model: LanguageModel, schema: AgentRequest["schema"]): ReplyFormat | undefined {
  const [provider, modelId] = [providerOf(model), modelIdOf(model)];
  // Behind a gateway, only the model's name tells whose rules hold.
  const isOpenai = /^(openai|azure)\b/.test(provider) || /^(openai\/)?(gpt-|o)\d/.test(modelId);
  const isAnthropic = provider.includes("anthropic") || modelId.includes("claude");
  const strict = isOpenai && !isAnthropic ? toWire(schema, openaiStrict) : undefined;
  if (strict) return { ...strict, strict: true };
  // Anthropic's strict mode cannot express recursion, so it gets a plain tool.
  const plain = toWire(schema, isOpenai || isAnthropic ? plainTool : flatTool);
  return plain && { ...plain, strict: false };
}

/** The reply that a step gives, or undefined when the model only called other tools. */
export function replyOf(step: ModelStep, format: ReplyFormat | undefined): AgentReply | undefined {
  const raw = [step.text, step.rawInput].filter(Boolean).join("\n");
  if (step.finishReason === "length") return { text: raw, stopped: "cut_off" };
  if (step.finishReason === "content-filter") return { text: raw, stopped: "refused" };
  // A server without a reasoning parser leaves the model's drafts before its answer.
  if (step.calls.length === 0) return { text: step.text.replace(/^\s*<think>.*?<\/think>\s*/s, "") };
  const call = format && step.calls.findLast(({ name }) => name === REPLY_TOOL);
  if (!call) return undefined;
  if (call.isValid) return { output: format.unwrap(call.input), text: step.text };
  return { text: typeof call.input === "string" ? call.input : raw };
}

export const resultPart = ({ id, name }: ToolCall, { text, isError }: ToolResult): ToolResultPart => ({
  type: "tool-result",
  toolCallId: id,
  toolName: name,
  output: { type: isError ? "error-text" : "text", value: text },
});

/**
 * Claude's thinking is signed for the tools and messages before it, and is refused once those have changed. Other
 * providers need theirs back whatever has changed.
 */
export const withoutSignedThinking = (messages: ModelMessage[]): ModelMessage[] =>
  messages.map((message) => {
    if (message.role !== "assistant" || typeof message.content === "string") return message;
    const content = message.content.flatMap((part): Exclude<AssistantContent, string> => {
      const { anthropic, bedrock, openrouter } = ("providerOptions" in part && part.providerOptions) || {};
      // OpenRouter's provider keeps a copy of the thinking with each tool call.
      const isRouted = JSON.stringify(openrouter?.reasoning_details)?.includes('"format":"anthropic-claude');
      if (part.type === "reasoning") return anthropic || bedrock || isRouted ? [] : [part];
      return [isRouted && part.type === "tool-call" ? { ...part, providerOptions: undefined } : part];
    });
    return { ...message, content };
  });

const DROPPED = { type: "text", value: "[dropped to make room]" } as const;

/** The conversation without the older half of the tool results that it still has. Undefined when it has none. */
export function withoutOldResults(messages: ModelMessage[]): ModelMessage[] | undefined {
  const results = messages
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .filter((part) => part.type === "tool-result" && part.output !== DROPPED);
  if (results.length === 0) return undefined;
  const old = new Set(results.slice(0, Math.ceil(results.length / 2)));
  return withoutSignedThinking(messages).map((message) =>
    message.role === "tool"
      ? { ...message, content: message.content.map((part) => (old.has(part) ? { ...part, output: DROPPED } : part)) }
      : message,
  );
}
