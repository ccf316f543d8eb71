import { type FinishReason, jsonSchema, type LanguageModel, type ModelMessage, streamText, type ToolSet } from "ai";
import { MAX_REPLY_LENGTH } from "../failures.js";
import type { TokenCounts } from "../price.js";
import { AnswerTooLarge } from "./failures.js";
import { providerOptions, takesCacheMarks } from "./provider-options.js";
import type { ToolDeclaration } from "./tools.js";
import { countsOf, openingCounts } from "./usage.js";

export interface ToolCall {
  id: string;
  name: string;
  input: unknown;
  /** False when the input was not JSON, or no such tool was offered. */
  isValid: boolean;
}

/** The model's answer to one request. */
export interface ModelStep {
  text: string;
  /** The input of the last tool call as it was written, which is all there is of one that was cut off. */
  rawInput: string;
  calls: ToolCall[];
  finishReason: FinishReason;
  /** Absent when the provider gave no final figures. */
  counts?: TokenCounts;
  isOllama?: boolean;
  /** The answer as it goes back into the conversation, reasoning included. */
  messages: ModelMessage[];
}

export interface StepRequest {
  model: LanguageModel;
  system?: string;
  messages: ModelMessage[];
  effort: string | undefined;
  tools: Record<string, ToolDeclaration>;
  /** Forbids tool calls. */
  textOnly: boolean;
  maxOutputTokens: number | undefined;
  signal: AbortSignal;
  /** Called once for a request that the model began to answer, with what the provider has reported of it. */
  onUsage(counts: TokenCounts | undefined, known: { isFinal: boolean }): void;
}

/** The SDK holds every part of a stream until its end, and makes two of each event. */
const MAX_EVENTS = 400_000;
const MAX_BROKEN_EVENTS = 100;

/** Reasons for which compatible servers end an answer, and that the SDK does not know. */
const BROKE_OFF = ["error", "abort", "network_error", "insufficient_system_resource"];
const RAN_OUT = ["model_length", "max_tokens"];

const CACHED = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Marks the prompt and the newest message, so that each request reads all of the previous one from the cache. */
const withCachePoints = (messages: ModelMessage[]): ModelMessage[] =>
  messages.map((message, index) =>
    index === 0 || index === messages.length - 1 ? { ...message, providerOptions: CACHED } : message,
  );

function toToolSet({ tools, model }: StepRequest): ToolSet {
  // The Responses API takes a tool to be strict unless told otherwise.
  const mustSay = typeof model !== "string" && model.provider.endsWith(".responses");
  return Object.fromEntries(
    Object.entries(tools).map(([name, { description, schema, strict = false }]) => [
      name,
      { description, inputSchema: jsonSchema(schema as object), ...((strict || mustSay) && { strict }) },
    ]),
  );
}

/** Sends one request, with no retry. It streams, since a long answer would outlast Node's wait for headers. */
export async function requestStep(request: StepRequest): Promise<ModelStep> {
  // Left unset, the SDK announces its warnings on standard output, which belongs to the result of a run.
  globalThis.AI_SDK_LOG_WARNINGS ??= false;
  const stop = new AbortController();
  const result = streamText({
    model: request.model,
    system: request.system,
    messages: takesCacheMarks(request.model) ? withCachePoints(request.messages) : request.messages,
    tools: toToolSet(request),
    toolChoice: request.textOnly ? "none" : "auto",
    maxOutputTokens: request.maxOutputTokens,
    providerOptions: providerOptions(request.model, request.effort),
    abortSignal: AbortSignal.any([request.signal, stop.signal]),
    maxRetries: 0,
    includeRawChunks: true,
    // Errors are read from the stream. Without a handler the SDK also prints them.
    onError: () => {},
  });
  const step: ModelStep = { text: "", rawInput: "", calls: [], finishReason: "other", messages: [] };
  const errors: unknown[] = [];
  let hasEnding = false;
  let [parts, events, length] = [0, 0, 0];
  let opening: TokenCounts | undefined;
  try {
    for await (const part of result.fullStream) {
      if (part.type === "raw") {
        events++;
        opening ??= openingCounts(part.rawValue);
        step.isOllama ||= Object(part.rawValue).system_fingerprint === "fp_ollama";
      }
      if (part.type === "error" && errors.push(part.error) > MAX_BROKEN_EVENTS) break;
      length += "text" in part ? part.text.length : "delta" in part ? part.delta.length : 0;
      if (++parts > 2 * MAX_EVENTS || length > MAX_REPLY_LENGTH) throw new AnswerTooLarge();
      if (part.type === "text-delta") step.text += part.text;
      if (part.type === "tool-input-start") step.rawInput = "";
      if (part.type === "tool-input-delta") step.rawInput += part.delta;
      if (part.type === "tool-call" && !part.providerExecuted) {
        step.calls.push({ id: part.toolCallId, name: part.toolName, input: part.input, isValid: !part.invalid });
      }
      if (part.type === "finish-step") {
        const { finishReason, rawFinishReason: raw } = part;
        step.finishReason = RAN_OUT.includes(raw ?? "") ? "length" : finishReason;
        hasEnding = raw === undefined ? !["other", "error"].includes(finishReason) : !BROKE_OFF.includes(raw);
        step.counts = countsOf(part.usage);
      }
    }
  } finally {
    if (!hasEnding) stop.abort();
    const counts = step.counts ?? opening;
    // An error as the first event means that nothing was generated.
    const hasBegun = counts || hasEnding || events > errors.length;
    if (hasBegun) request.onUsage(counts, { isFinal: hasEnding && step.counts !== undefined });
  }
  request.signal.throwIfAborted();
  if (errors.length > 0) throw errors[0];
  if (!hasEnding) throw Object.assign(new Error("the answer ended before it was complete"), { code: "ECONNRESET" });
  const { messages } = await result.response;
  return { ...step, messages: messages.filter(({ role }) => role === "assistant") };
}
