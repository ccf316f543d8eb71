import { randomUUID } from "node:crypto";
import type { Json, ModelMessage, OfferedTool, Protocol } from "./types.js";

const textOf = (content: Json): string =>
  typeof content === "string" ? content : (content ?? []).flatMap((part: Json) => part.text ?? []).join("\n");

const userText = (messages: Json[]): string =>
  messages
    .filter((message) => message.role === "user")
    .map((message) => textOf(message.content))
    .filter(Boolean)
    .join("\n");

function anthropicMessage({ text, calls = [], stop, usage }: ModelMessage, model: string): Json {
  const ending = calls.length > 0 ? "tool_use" : "end_turn";
  return {
    id: `msg_${randomUUID()}`,
    type: "message",
    role: "assistant",
    model,
    content: [...(text ? [{ type: "text", text }] : []), ...calls.map((call) => ({ type: "tool_use", ...call }))],
    stop_reason: stop ? { cut_off: "max_tokens", refused: "refusal" }[stop] : ending,
    usage: {
      input_tokens: usage.input,
      cache_read_input_tokens: usage.cached,
      cache_creation_input_tokens: 0,
      output_tokens: usage.output,
    },
  };
}

function anthropicBlockEvents(block: Json, index: number): Json[] {
  const [empty, delta] =
    block.type === "text"
      ? [{ text: "" }, { type: "text_delta", text: block.text }]
      : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    { type: "content_block_delta", index, delta },
    { type: "content_block_stop", index },
  ];
}

const anthropicMessages: Protocol = {
  provider: "anthropic",
  read(body) {
    const tools = (body.tools ?? []).map((tool: Json) => ({ ...tool, schema: tool.input_schema }));
    const schema = body.output_config?.format?.schema;
    return {
      client: tools.some((tool: OfferedTool) => tool.name === "Read") ? "claude" : "anthropic",
      prompt: userText(body.messages),
      results: body.messages
        .flatMap((message: Json) => message.content)
        .filter((block: Json) => block.type === "tool_result")
        .map((block: Json) => ({ id: block.tool_use_id, text: textOf(block.content) })),
      tools,
      format: schema && { name: "output_config", schema, strict: true },
    };
  },
  whole: anthropicMessage,
  events(message, model) {
    const { content, stop_reason, usage, ...head } = anthropicMessage(message, model);
    return [
      { type: "message_start", message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } } },
      ...content.flatMap(anthropicBlockEvents),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
      { type: "message_stop" },
    ];
  },
};

/** Flattens namespaces, and lists the tools that Codex's code mode declares in the description of `exec`. */
function responsesTools(tool: Json): OfferedTool[] {
  if (tool.tools) {
    const namespace = tool.type === "namespace" ? tool.name : undefined;
    return tool.tools
      .flatMap(responsesTools)
      .map((inner: OfferedTool) => ({ ...inner, namespace: inner.namespace ?? namespace }));
  }
  const nested = tool.name === "exec" ? [...tool.description.matchAll(/^#+ `(\w+)`/gm)] : [];
  return [
    { name: tool.name ?? tool.type, schema: tool.parameters, strict: tool.strict },
    ...nested.map((match) => ({ name: match[1] })),
  ];
}

function responsesItems({ text, calls = [] }: ModelMessage): Json[] {
  const content = [{ type: "output_text", text, annotations: [] }];
  const items = [
    ...(text ? [{ type: "message", role: "assistant", content }] : []),
    ...calls.map(({ id, name, namespace, input }) =>
      typeof input === "string"
        ? { type: "custom_tool_call", call_id: id, name, input }
        : { type: "function_call", call_id: id, name, namespace, arguments: JSON.stringify(input) },
    ),
  ];
  return items.map((item) => ({ ...item, id: `item_${randomUUID()}`, status: "completed" }));
}

function responsesItemEvents(item: Json, output_index: number): Json[] {
  const deltas = (item.content ?? []).map(({ text }: Json) => ({ type: "response.output_text.delta", delta: text }));
  return [
    { type: "response.output_item.added", item: { ...item, ...(item.content && { content: [] }) } },
    ...deltas.map((delta: Json) => ({ ...delta, item_id: item.id })),
    { type: "response.output_item.done", item },
  ].map((event) => ({ ...event, output_index }));
}

const openaiResponses: Protocol = {
  provider: "openai",
  read(body) {
    const declared = [...(body.tools ?? []), ...body.input.filter((item: Json) => item.type === "additional_tools")];
    const tools = declared.flatMap(responsesTools);
    return {
      client: tools.some(({ name }) => name === "exec_command") ? "codex" : "openaiCompatible",
      prompt: userText(body.input),
      results: body.input
        .filter((item: Json) => item.type?.endsWith("_output"))
        .map((item: Json) => ({ id: item.call_id, text: textOf(item.output) })),
      tools,
      format: body.text?.format?.schema && body.text.format,
    };
  },
  events(message, model) {
    const { input, cached, output } = message.usage;
    const response = {
      id: `resp_${randomUUID()}`,
      usage: {
        input_tokens: input + cached,
        input_tokens_details: { cached_tokens: cached },
        output_tokens: output,
        total_tokens: input + cached + output,
      },
    };
    const reason = message.stop && { cut_off: "max_output_tokens", refused: "content_filter" }[message.stop];
    return [
      { type: "response.created", response: { id: response.id, created_at: 0, model } },
      ...responsesItems(message).flatMap(responsesItemEvents),
      reason
        ? { type: "response.incomplete", response: { ...response, incomplete_details: { reason } } }
        : { type: "response.completed", response },
    ];
  },
};

function chatParts({ text, calls = [], stop, usage }: ModelMessage, model: string): Json {
  const toolCalls = calls.map(({ id, name, input }, index) => ({
    index,
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return {
    head: { id: `chatcmpl-${randomUUID()}`, model },
    message: {
      role: "assistant",
      [stop === "refused" ? "refusal" : "content"]: text,
      ...(calls.length > 0 && { tool_calls: toolCalls }),
    },
    finish_reason: stop === "cut_off" ? "length" : calls.length > 0 ? "tool_calls" : "stop",
    usage: {
      prompt_tokens: usage.input + usage.cached,
      prompt_tokens_details: { cached_tokens: usage.cached },
      completion_tokens: usage.output,
    },
  };
}

const openaiChat: Protocol = {
  provider: "openai",
  read: (body) => ({
    client: body.tools?.some((tool: Json) => tool.function.name === "espalier_read") ? "opencode" : "openaiCompatible",
    prompt: userText(body.messages),
    results: body.messages
      .filter((message: Json) => message.role === "tool")
      .map((message: Json) => ({ id: message.tool_call_id, text: textOf(message.content) })),
    tools: (body.tools ?? []).map((tool: Json) => ({ ...tool.function, schema: tool.function.parameters })),
    format: body.response_format?.json_schema,
  }),
  whole(answer, model) {
    const { head, message, finish_reason, usage } = chatParts(answer, model);
    return { ...head, choices: [{ index: 0, message, finish_reason }], usage };
  },
  events(answer, model) {
    const { head, message, finish_reason, usage } = chatParts(answer, model);
    return [
      { ...head, choices: [{ index: 0, delta: message }] },
      { ...head, choices: [{ index: 0, delta: {}, finish_reason }], usage },
    ];
  },
};

export const protocols: Record<string, Protocol> = {
  "/v1/messages": anthropicMessages,
  "/v1/responses": openaiResponses,
  "/v1/chat/completions": openaiChat,
};
