import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, ProtocolError, ProtocolErrorCode, Server, type Tool } from "@modelcontextprotocol/server";
import type { Toolbox } from "../http/tools.js";
import { type Refusal, refusalOf, TOOLS_PATH } from "./admission.js";

export interface ToolServer {
  url: string;
  token: string;
  /** True once a client has asked what the tools are. */
  wasListed(): boolean;
  /** Drops every connection. It does not wait for a tool that is still running. */
  close(): Promise<void>;
}

type Service = Toolbox & { maxLength: number; onList(): void };

/** The protocol's side of one HTTP request. With no session, there is nothing for a client to lose or replay. */
function protocolServer(service: Service): Server {
  const server = new Server({ name: "espalier", version: "1" }, { capabilities: { tools: {} } });
  // Without this, Claude Code also limits a result by its tokens.
  const _meta = { "anthropic/maxResultSizeChars": service.maxLength };
  server.setRequestHandler("tools/list", () => {
    service.onList();
    const declared = Object.entries(service.declarations);
    return {
      tools: declared.map(([name, { description, schema }]) => ({
        name,
        description,
        inputSchema: schema as Tool["inputSchema"],
        _meta,
      })),
    };
  });
  server.setRequestHandler("tools/call", async ({ params }) => {
    if (!Object.hasOwn(service.declarations, params.name)) {
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool named ${params.name.slice(0, 100)}.`);
    }
    const { text, isError } = await service.run(params.name, params.arguments ?? {});
    return { content: [{ type: "text", text }], isError };
  });
  return server;
}

function refuse(response: ServerResponse, { status, message }: Refusal): void {
  const required = { 401: { "www-authenticate": "Bearer" }, 405: { allow: "POST" } }[status];
  response.writeHead(status, { "content-type": "application/json", ...required });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}

/** Serves the tools over MCP's streamable HTTP, on a loopback port and with a token of their own. */
export async function startToolServer(toolbox: Toolbox, maxLength: number): Promise<ToolServer> {
  let wasListed = false;
  const token = randomBytes(32).toString("hex");
  const http = createServer();
  await once(http.listen(0, "127.0.0.1"), "listening");
  const { port } = http.address() as AddressInfo;

  // It answers with an event stream, whose keep-alive comments carry a slow tool past a client's idle limit.
  const service = { ...toolbox, maxLength, onList: () => (wasListed = true) };
  const handler = createMcpHandler(() => protocolServer(service), { responseMode: "sse" });
  const serve = getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false });
  http.on("request", (incoming, response) => {
    const refusal = refusalOf(incoming, { port, token });
    if (refusal) refuse(response, refusal);
    else serve(incoming, response).catch(() => response.destroy());
  });

  return {
    url: `http://127.0.0.1:${port}${TOOLS_PATH}`,
    token,
    wasListed: () => wasListed,
    async close() {
      const closed = once(http.close(), "close");
      http.closeAllConnections();
      await Promise.all([closed, handler.close()]);
    },
  };
}
