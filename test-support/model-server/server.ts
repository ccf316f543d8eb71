import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { geminiRoute } from "./gemini.js";
import { protocols } from "./protocols.js";
import { schemaProblems } from "./schema-rules.js";
import { messageFor, replyTarget, unscripted } from "./steps.js";
import type { Conversation, HttpFailure, Json, Protocol, Script, Step, TokenCounts, Turn } from "./types.js";

export interface ModelServer {
  /** `http://127.0.0.1:PORT`, without `/v1`. */
  url: string;
  /** Every model request, in the order of arrival. */
  requests: Turn[];
  /** Refused schemas, tools that were not offered and errors of the script. Each was answered with a 400. */
  problems: string[];
  close(): Promise<void>;
}

/** What each answer reports unless its step says otherwise. */
export const usagePerStep: TokenCounts = { input: 100, cached: 40, output: 10 };

const errorTypes: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

function fail(response: ServerResponse, failure: HttpFailure, protocol?: Protocol): void {
  const { status, message = "Scripted failure", headers, fields } = failure;
  const shared = { type: "error", error: { type: errorTypes[status] ?? "api_error", message, ...fields } };
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(protocol?.error?.({ ...failure, message }) ?? shared));
}

const frame = (event: Json): string =>
  `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;

function toTurn(conversation: Conversation, body: Json, headers: Turn["headers"]): Turn {
  return {
    client: conversation.client,
    model: body.model,
    prompt: conversation.prompt,
    results: conversation.results.filter(({ id }) => !id.startsWith(unscripted)).map(({ text }) => text),
    tools: conversation.tools.map(({ name }) => name),
    schema: replyTarget(conversation)?.schema,
    headers,
    body,
  };
}

/** Serves Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini on loopback, from one script. */
export async function startModelServer(script: Script): Promise<ModelServer> {
  const requests: Turn[] = [];
  const problems: string[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const path = request.url?.split("?")[0] ?? "";
    const { protocol, inPath } = geminiRoute(path) ?? { protocol: protocols[path], inPath: {} };
    if (!protocol || request.method !== "POST") return fail(response, { status: 404 });
    const body: Json = { ...((await json(request)) as Json), ...inPath };
    const conversation = protocol.read(body);
    const turn = toTurn(conversation, body, request.headers);
    requests.push(turn);
    const { tools, format } = conversation;
    const refusals = [...tools, ...(format ? [format] : [])].flatMap((tool) => schemaProblems(protocol.provider, tool));
    if (refusals.length > 0) throw new Error(refusals.join("\n"));

    const step = await script(turn);
    if ("hang" in step) return;
    if ("error" in step) return fail(response, step.error, protocol);
    const said = messageFor("drop" in step ? { text: "Lost" } : step, conversation);
    const message = { ...said, usage: { ...usagePerStep, ...step.usage } };
    const parts = body.stream
      ? protocol.events(message, body.model).map(frame)
      : [JSON.stringify(protocol.whole?.(message, body.model))];
    response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
    return "drop" in step ? response.write(parts[0], () => response.destroy()) : response.end(parts.join(""));
  }

  const server = createServer((request, response) => {
    answer(request, response).catch((error: Error) => {
      if (request.complete) problems.push(error.message);
      fail(response, { status: 400, message: error.message });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    problems,
    async close() {
      if (!server.listening) return;
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}

/** A script that takes one step for each tool result, and then repeats the last. */
export const inOrder =
  (...steps: Step[]): Script =>
  ({ results }) =>
    steps[Math.min(results.length, steps.length - 1)] as Step;
