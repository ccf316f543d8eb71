import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { AgentRequest, Tool } from "@espalier/tool-context";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";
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

interface Service {
  request: AgentRequest;
  offer: Offer;
  maxLength: number;
}

async function callTool({ request, offer, maxLength }: Service, name: string, input: unknown): Promise<ToolResult> {
  const offered = offer.get(name);
  if (!offered) throw new McpError(ErrorCode.InvalidParams, `There is no tool named ${name.slice(0, 100)}.`);
  if (request.signal.aborted) return { text: "The task has ended.", isError: true };
  reportProgress(request, name);
  return runTaskTool(offered.tool, offered.unwrap(input)).then(
    (text) => toolResult(text, { isError: false, maxLength }),
    (problem: Error) => toolResult(problem.message, { isError: true, maxLength }),
  );
}

/** The protocol's side of one HTTP request. With no session, there is nothing for a client to lose or replay. */
function protocolServer(service: Service): Server {
  const server = new Server({ name: "espalier", version: "1" }, { capabilities: { tools: {} } });
  // Without this, Claude Code also limits a result by its tokens.
  const _meta = { "anthropic/maxResultSizeChars": service.maxLength };
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [...service.offer].map(([name, { description, schema }]) => ({
      name,
      description,
      inputSchema: schema,
      _meta,
    })),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const { text, isError } = await callTool(service, params.name, params.arguments ?? {});
    return { content: [{ type: "text", text }], isError };
  });
  return server;
}

function refuse(response: ServerResponse, { status, message }: Refusal): void {
  const required = { 401: { "www-authenticate": "Bearer" }, 405: { allow: "POST" } }[status];
  response.writeHead(status, { "content-type": "application/json", ...required });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}

/** Serves the task's tools over MCP's streamable HTTP, on a loopback port and with a token of their own. */
export async function startToolServer(request: AgentRequest, maxLength: number): Promise<ToolServer> {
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
    const server = protocolServer({ request, offer, maxLength });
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
