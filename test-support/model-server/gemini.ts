import type { Json, ModelMessage, Protocol } from "./types.js";

const statuses: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
};

function answer({ text, calls = [], stop, usage }: ModelMessage, model: string): Json {
  const { input, cached, output, thoughts = 0 } = usage;
  const parts = [
    ...(text ? [{ text }] : []),
    ...calls.map(({ id, name, input: args }) => ({ functionCall: { id, name, args } })),
  ];
  const finishReason = stop ? { cut_off: "MAX_TOKENS", refused: "SAFETY" }[stop] : "STOP";
  return {
    candidates: [{ content: { role: "model", parts }, finishReason }],
    modelVersion: model,
    usageMetadata: {
      promptTokenCount: input + cached,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output - thoughts,
      thoughtsTokenCount: thoughts,
      totalTokenCount: input + cached + output,
    },
  };
}

const gemini: Protocol = {
  provider: "google",
  read({ contents, tools = [] }) {
    const parts = contents.filter(({ role }: Json) => role === "user").flatMap((content: Json) => content.parts);
    return {
      client: "gemini",
      prompt: parts.flatMap((part: Json) => part.text ?? []).join("\n"),
      results: parts
        .flatMap((part: Json) => part.functionResponse ?? [])
        .map(({ id = "", response }: Json) => ({ id, text: response.output ?? response.error })),
      tools: tools
        .flatMap((tool: Json) => tool.functionDeclarations ?? [])
        .map((tool: Json) => ({ name: tool.name, schema: tool.parametersJsonSchema })),
    };
  },
  whole: answer,
  events: (message, model) => [answer(message, model)],
  error: ({ status, message, fields }) => ({
    error: { code: status, message, status: statuses[status] ?? "INTERNAL", ...fields },
  }),
};

/** Gemini's path has what the other protocols put in the body. */
export function geminiRoute(path: string): { protocol: Protocol; inPath: Json } | undefined {
  const [, model, method] = /^\/v1beta\/models\/([^:]+):(generateContent|streamGenerateContent)$/.exec(path) ?? [];
  return model ? { protocol: gemini, inPath: { model, stream: method !== "generateContent" } } : undefined;
}
