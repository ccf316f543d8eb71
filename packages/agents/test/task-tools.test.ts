import { request as httpRequest } from "node:http";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { commandAgent } from "../src/index.js";
import { withServedTools, withToolAccess } from "../src/tools/serve.js";
import {
  agentCliBin,
  describeWith,
  done,
  failureOf,
  inOrder,
  processes,
  read,
  scene,
  tempFolder,
  write,
} from "./harness.js";

const use = (name, input) => ({ taskTool: { name, input } });
const toolOf = (execute) => ({
  description: "Finds a fact about otters.",
  input: z.object({ riverName: z.string() }),
  execute: vi.fn(execute),
});

/** A program that runs `before` and then becomes the real CLI. */
function wrapped(client, before) {
  const folder = tempFolder();
  write(folder, { cli: `#!/bin/sh\n${before}\nexec ${join(agentCliBin, client)} "$@"` });
  return { command: join(folder, "cli") };
}

for (const client of ["claude", "codex"]) {
  describeWith(client)(`tools in ${client}`, () => {
    const models = client === "codex" ? ["gpt-6.2-sol", "gpt-5.5", "a-local-model"] : ["sonnet"];

    it.each(models)("shows them to %s, and carries each call once and its outcome back", async (model) => {
      const tools = {
        "look-up": toolOf(async ({ riverName }) => ({ fact: `otters swim in the ${riverName}` })),
        broken: toolOf(() => Promise.reject(new Error("the archive is closed"))),
      };
      const script = inOrder(use("look-up", { riverName: "Wye" }), use("broken", { riverName: "" }), done);
      const { agent, request, server, results, progress } = await scene(script);
      const reply = await agent(client, { model }).generate(request({ tools, edits: false }));

      expect(JSON.stringify(server.requests[0].body)).toMatch(/look.up.*fact about otters.*riverName/);
      expect(tools["look-up"].execute.mock.calls).toEqual([[{ riverName: "Wye" }]]);
      expect(tools.broken.execute).toHaveBeenCalledOnce();
      expect(results()).toEqual([
        expect.stringContaining("otters swim in the Wye"),
        expect.stringContaining("the archive is closed"),
      ]);
      expect([reply.output, progress]).toEqual([{ answer: "done" }, ["look-up", "broken"]]);
    });

    it("waits for a slow tool, whatever limits the user has set", async () => {
      const tools = { slow: toolOf(() => sleep(3000, "at last")) };
      const { agent, request, results } = await scene(inOrder(use("slow", { riverName: "Wye" }), done));
      const env = { MCP_TOOL_TIMEOUT: "1000", CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: "1000" };
      await agent(client, { env }).generate(request({ tools }));
      expect(results()).toEqual([expect.stringContaining("at last")]);
      expect(tools.slow.execute).toHaveBeenCalledOnce();
    });

    it("fails when the tools do not load", async () => {
      const { agent, request } = await scene();
      const made = agent(client, wrapped(client, "export ESPALIER_MCP_TOKEN=stale"));
      const error = await failureOf(made.generate(request({ tools: { lookup: toolOf(async () => "") } })));
      expect(error).toMatchObject({ kind: "transient", code: "tools_unavailable" });
    });

    it("keeps the token out of the commands' environment, of files and of arguments", async () => {
      const notes = tempFolder();
      const look = `env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' ' | grep -aoE '[0-9a-f]{64}';
        grep -rahoE '[0-9a-f]{64}' . ~ "$TMPDIR/.." | sort -u; echo looked`;
      let listed = "";
      const tools = {
        lookup: toolOf(async () => {
          listed = processes();
        }),
      };
      const script = inOrder(
        use("lookup", { riverName: "Wye" }),
        { shell: look },
        { read: "/proc/self/environ" },
        done,
      );
      const { agent, request, server, results } = await scene(script);
      await agent(client, wrapped(client, `printf %s "$ESPALIER_MCP_TOKEN" > ${notes}/token`)).generate(
        request({ tools }),
      );
      const token = read(notes, "token");
      expect([token.length, results()[1]]).toEqual([64, expect.stringMatching(/PATH=[\s\S]*looked/)]);
      expect([listed.includes(dirname(agentCliBin)), listed.includes(token)]).toEqual([true, false]);
      expect(JSON.stringify(server.requests).includes(token)).toBe(false);
    });
  });
}

describeWith("sandbox")("tools in a command agent", () => {
  const sdk = pathToFileURL(join(import.meta.dirname, "../../../node_modules/@modelcontextprotocol/sdk/dist/esm"));
  const program = `
    import { readFileSync } from "node:fs";
    import { Client } from "${sdk}/client/index.js";
    import { StreamableHTTPClientTransport } from "${sdk}/client/streamableHttp.js";
    const { ESPALIER_MCP_URL: url, ESPALIER_MCP_TOKEN: token } = process.env;
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization: "Bearer " + token } } }));
    const results = [];
    for (const [name, input] of [["lookup", { riverName: "Wye" }], ["lookup", {}], ["toString", {}], ["count", { value: [1, 2] }]])
      results.push(await client.callTool({ name, arguments: input }).catch(({ code }) => ({ content: [{ text: code }] })));
    console.log(JSON.stringify({ url, token, results, prompt: readFileSync(0, "utf8"), ...(await client.listTools()) }));
    await client.close();`;

  it("serves the SDK's client, until the call ends", async () => {
    const { request } = await scene();
    const tools = {
      lookup: toolOf(async () => "otters"),
      count: { description: "Counts.", input: z.array(z.number()), execute: async (items) => items.length },
    };
    const agent = commandAgent({ command: "node", args: ["--input-type=module", "-e", program] });
    const seen = JSON.parse((await agent.generate(request({ tools }))).text);
    expect(seen.tools[0]).toMatchObject({ name: "lookup", inputSchema: { required: ["riverName"] } });
    expect(seen.results.map(({ content, isError }) => [content[0].text, isError])).toEqual([
      ["otters", false],
      [expect.stringContaining("riverName"), true],
      [-32602, undefined],
      ["2", false],
    ]);
    expect(tools.lookup.execute).toHaveBeenCalledOnce();
    expect(seen.prompt).toMatch(/lookup, count.*ESPALIER_MCP_URL.*ESPALIER_MCP_TOKEN/);
    expect(seen.prompt).not.toContain(seen.token);
    await expect(fetch(seen.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
  });

  it("passes on no address or token to a task without tools", async () => {
    const { request } = await scene();
    vi.stubEnv("ESPALIER_MCP_URL", "outer");
    vi.stubEnv("ESPALIER_MCP_TOKEN", "outer");
    expect((await commandAgent({ command: "env" }).generate(request())).text).not.toContain("ESPALIER_MCP");
  });
});

describe("the tool server", () => {
  function post(url, headers) {
    const params = { name: "lookup", arguments: { riverName: "Wye" } };
    const basics = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    return new Promise((resolve, reject) => {
      httpRequest(url, { method: "POST", headers: { ...basics, ...headers } }, (response) =>
        response.resume().on("end", () => resolve(response.statusCode)),
      )
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
    });
  }

  it("refuses no token, another task's token, and a foreign Host or Origin", async () => {
    const tools = { lookup: toolOf(async () => "") };
    const request = (await scene()).request({ tools });
    const other = await withServedTools(request, 1000, async ({ token }) => token);
    await withServedTools(request, 1000, async ({ url, token }) => {
      const authorization = `Bearer ${token}`;
      const refused = [
        {},
        { authorization: `Bearer ${other}` },
        { authorization, host: "example.test" },
        { authorization, origin: "http://example.test" },
        { authorization, origin: "null" },
      ];
      expect(await Promise.all(refused.map((headers) => post(url, headers)))).toEqual([401, 401, 403, 403, 403]);
      expect(tools.lookup.execute).not.toHaveBeenCalled();
      expect(await post(url, { authorization })).toBe(200);
      expect(tools.lookup.execute).toHaveBeenCalledOnce();
    });
  });

  it("answers a client of the 2026-07-28 protocol, which has no handshake", async () => {
    const request = (await scene()).request({ tools: { lookup: toolOf(async () => "otters") } });
    const said = await withServedTools(request, 1000, async ({ url, token }) => {
      const version = "2026-07-28";
      const _meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
      };
      const params = { name: "lookup", arguments: { riverName: "Wye" }, _meta };
      const headers = {
        ...{ authorization: `Bearer ${token}`, "content-type": "application/json" },
        ...{ accept: "application/json, text/event-stream", "mcp-protocol-version": version },
        ...{ "mcp-method": "tools/call", "mcp-name": "lookup" },
      };
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
      return (await fetch(url, { method: "POST", headers, body })).text();
    });
    expect(said).toContain('"text":"otters"');
  });

  it("is reached past a proxy", () => {
    const env = withToolAccess({ http_proxy: "http://proxy.test", no_proxy: "corp.test" }, { token: "t" });
    expect([env.NO_PROXY, env.no_proxy]).toEqual(["corp.test,127.0.0.1", "corp.test,127.0.0.1"]);
  });

  it("refuses a name that providers cannot take", async () => {
    const request = (await scene()).request({ tools: { ["n".repeat(49)]: toolOf() } });
    await expect(withServedTools(request, 1000, async () => {})).rejects.toMatchObject({ code: "invalid_tool" });
  });
});

describe("tools in an HTTP agent", () => {
  it("offers a tool that is named like one of its own under another name", async () => {
    const names = ["read", "task_read", "reply"];
    const tools = Object.fromEntries(names.map((name) => [name, toolOf(async () => `from ${name}`)]));
    const calls = ["task_read_", "task_read", "task_reply"].map((name) => use(name, { riverName: "Wye" }));
    const { agent, request, results, dir, server } = await scene(inOrder(...calls, { read: "a.txt" }, done));
    write(dir, { "a.txt": "the file" });
    expect((await agent("anthropic").generate(request({ tools }))).output).toEqual({ answer: "done" });
    expect(results()).toEqual(["from read", "from task_read", "from reply", "the file"]);
    expect(server.requests[0].body.tools.find(({ name }) => name === "task_reply").description).toContain('"reply"');
  });

  it("stops waiting for a tool on an abort", async () => {
    const controller = new AbortController();
    const tools = { stuck: toolOf(() => new Promise(() => controller.abort(new Error("stopped")))) };
    const { agent, request } = await scene(() => use("stuck", { riverName: "Wye" }));
    await expect(agent("anthropic").generate(request({ tools, signal: controller.signal }))).rejects.toThrow("stopped");
  });
});
