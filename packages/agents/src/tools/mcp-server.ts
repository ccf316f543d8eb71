import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { AgentRequest, Tool } from "@espalier/tool-context";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { reportProgress } from "../request.js";
import { type Refusal, refusalOf, TOOLS_PATH } from "./admission.js";
import { type DeclaredTool, declareTool, runTaskTool, type ToolResult, toolResult } from "./task-tools.js";

export interface ToolServer {
  url: string;
  token: string;
  /** Drops every connection. It does not wait for a tool that is still running. */
  close(): Promise<void>;
}

type Offer = Map<string, DeclaredTool & { tool: Tool }>;

async function callTool(
  { request, offer }: { request: AgentRequest; offer: Offer },
  { name, input }: { name: string; input: unknown },
): Promise<ToolResult> {
  const offered = offer.get(name);
  if (!offered) return toolResult(`There is no tool named ${name}.`, { isError: true });
  if (request.signal.aborted) return toolResult("The task has ended.", { isError: true });
  reportProgress(request, name);
  return runTaskTool(offered.tool, offered.unwrap(input)).then(
    (text) => toolResult(text, { isError: false }),
    (problem: Error) => toolResult(problem.message, { isError: true }),
  );
}

/** The protocol's side of one HTTP request. With no session, there is nothing for a client to lose or replay. */
function protocolServer(request: AgentRequest, offer: Offer): Server {
  const server = new Server({ name: "espalier", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [...offer].map(([name, { description, schema }]) => ({ name, description, inputSchema: schema })),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const { text, isError } = await callTool({ request, offer }, { name: params.name, input: params.arguments ?? {} });
    return { content: [{ type: "text", text }], isError };
  });
  return server;
}

function refuse(response: ServerResponse, { status, message }: Refusal): void {
  response.writeHead(status, { "content-type": "application/json", ...(status === 405 && { allow: "POST" }) });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}

/** Serves the task's tools over MCP's streamable HTTP, on a loopback port and with a token of their own. */
export async function startToolServer(request: AgentRequest): Promise<ToolServer> {
  const offer: Offer = new Map(
    Object.entries(request.tools).map(([name, tool]) => [name, { ...declareTool(tool), tool }]),
  );
  const token = randomBytes(32).toString("hex");
  const http = createServer();
  await once(http.listen(0, "127.0.0.1"), "listening");
  const { port } = http.address() as AddressInfo;

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const refusal = refusalOf(incoming, { port, token });
    if (refusal) return refuse(response, refusal);
    const server = protocolServer(request, offer);
    response.once("close", () => void server.close());
    // It answers with an event stream, whose keep-alive comments carry a slow tool past a client's idle limit.
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(incoming, response);
  }
  http.on("request", (incoming, response) => void serve(incoming, response).catch(() => response.destroy()));

  return {
    url: `http://127.0.0.1:${port}${TOOLS_PATH}`,
    token,
    async close() {
      const closed = once(http.close(), "close");
      http.closeAllConnections();
      await closed;
    },
  };
}
