import { z } from "zod";
import { lenient, tokenCount } from "../json.js";
import { SERVER_NAME } from "../tools/serve.js";

/**
 * The source of a plugin for OpenCode, which through the protocol tells only of its last request, and of no retry. The
 * plugin sends a line to the socket for each, and before each request it waits for a byte in return.
 */
export const pluginSource = (socketPath: string): string => `
import { connect } from "node:net";

export const Espalier = async () => {
  const socket = connect(${JSON.stringify(socketPath)}).unref();
  const waiting = [];
  socket.on("data", (bytes) => bytes.forEach(() => waiting.shift()?.()));
  socket.on("error", () => process.exit(1));
  const send = (report) => socket.write(JSON.stringify(report) + "\\n");

  const plainFetch = globalThis.fetch;
  globalThis.fetch = Object.assign(async (...args) => {
    const response = await plainFetch(...args);
    if (response.ok || new URL(response.url || "x:").pathname === "/mcp") return response;
    const responseBody = (await response.clone().text().catch(() => "")).slice(0, 20000);
    send({ type: "refusal", statusCode: response.status, responseHeaders: Object.fromEntries(response.headers), responseBody });
    return response;
  }, plainFetch);

  return {
    config: async (config) => void (config.mcp = {}),
    "chat.params": ({ model }) =>
      new Promise((resolve) => {
        waiting.push(resolve);
        send({ type: "request", model: model.providerID + "/" + model.id });
      }),
    "tool.execute.before": async ({ tool }) => {
      if (tool !== "invalid" && !tool.startsWith("${SERVER_NAME}_")) throw new Error("There is no tool named " + tool);
    },
    event: async ({ event: { type, properties } }) => {
      const { part, status } = properties ?? {};
      if (type === "message.part.updated" && part.type === "step-finish") send({ ...part, type: "step" });
      if (type === "session.status" && status.type === "retry") send(status);
    },
  };
};
`;

const count = tokenCount.catch(0);

export const reportSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("request"), model: z.string() }),
  z.object({
    type: z.literal("step"),
    reason: lenient(z.string()),
    /** The input is without the cache, and the output without the reasoning. */
    tokens: z.object({ input: count, output: count, reasoning: count, cache: z.object({ read: count, write: count }) }),
  }),
  z.object({
    type: z.literal("refusal"),
    statusCode: z.number(),
    responseHeaders: z.record(z.string(), z.unknown()),
    responseBody: z.string(),
  }),
  /** `next` is the time of the next try, in milliseconds since the epoch. */
  z.object({ type: z.literal("retry"), message: z.string().catch(""), next: z.number().catch(0) }),
]);
export type Report = z.infer<typeof reportSchema>;
