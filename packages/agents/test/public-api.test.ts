import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { z } from "zod";
import * as api from "../src/index.js";
import { scene } from "./harness.js";

const loaded = vi.hoisted(() => []);
vi.mock("ai", (original) => {
  loaded.push("ai");
  return original();
});

vi.mock("@modelcontextprotocol/server", (original) => {
  loaded.push("mcp");
  return original();
});

it("loads the AI SDK only for a call", async () => {
  const { agent, request } = await scene();
  const made = agent("anthropic");
  await made.preflight({ sandbox: false });
  expect(loaded).toEqual([]);
  await made.generate(request());
  expect(loaded).toEqual(["ai"]);
});

it("loads the MCP SDK only for a task with tools", async () => {
  const { request } = await scene();
  const call = (tools) => api.commandAgent({ command: "cat" }).generate(request({ tools, sandbox: false }));
  await call({});
  expect(loaded).not.toContain("mcp");
  await call({ recall: { description: "Recalls.", input: z.object({}), execute: async () => "" } });
  expect(loaded).toContain("mcp");
});

it.each([
  ["claudeCode", undefined, "claudeCode(): options"],
  ["claudeCode", { model: "m", baseURL: "x" }, "unknown option baseURL (the options are model, effort, command, env)"],
  ["codex", { model: " " }, "model: must not be empty"],
  ["codex", { model: "m", baseURL: "localhost:80" }, "baseURL: must be an http or https URL"],
  ["codex", { model: "m", env: { A: 1 } }, "env: must map names to strings"],
  ["httpAgent", { model: {} }, "model: must be an AI SDK language model"],
  ["anthropic", { model: "m", maxSteps: 0 }, "maxSteps"],
  ["openaiCompatible", { model: "m", price: { input: 1 } }, "price.output"],
  ["commandAgent", { command: "sh", writable: ["cache"] }, "writable.0: must be absolute"],
])("%s rejects %j", (factory, options, message) => {
  expect(() => ({ ...api })[factory](options)).toThrow(message);
});

it("tells commands apart by their arguments, without showing them", () => {
  const [a, b] = ["a", "b"].map((model) => api.commandAgent({ command: "/bin/tool", args: ["--model", model] }).id);
  expect([a === b, a]).toEqual([false, expect.stringMatching(/^command:tool:\w{8}$/)]);
});

/** Runs the one code example of a page, with its imports in scope, and gives its config. */
function runExample(page) {
  const [, code] = /```ts\n([\s\S]*?)```/.exec(readFileSync(join(import.meta.dirname, page), "utf8"));
  const body = code
    .replace(/^import (\{.*\}) from (".*");$/gm, "const $1 = modules[$2];")
    .replace("export default", "const config =");
  const AsyncFunction = (async () => {}).constructor;
  return new AsyncFunction("modules", `${body}\nreturn config;`)({ "@espalier/agents": api });
}

it("runs the example of the docs", async () => {
  const { agents } = await runExample("../../../docs/agents.md");
  for (const name of agents.sol) api.checkAgentName(name);
  expect(new Set([agents.fable.id, agents.terra.id, agents.luna.id]).size).toBe(3);
});

it("runs the example of the ACP page", async () => {
  await scene();
  const { agents } = await runExample("../../../docs/acp.md");
  expect(Object.values(agents).map(({ id }) => id.split(":")[0])).toEqual(["gemini-cli", "opencode", "acp"]);
});
