import { agentConformance } from "@espalier/tool-context/testing";
import { it } from "vitest";
import { commandAgent } from "../src/index.js";
import { describeWith, inOrder, scene, write } from "./harness.js";

const price = { input: 3, output: 15 };
const sandbox = { network: false };
const use = (name, input = {}) => ({ taskTool: { name, input } });

const errors = {
  transient: { status: 500, headers: { "retry-after-ms": "1" } },
  fatal: { status: 401, headers: { "retry-after-ms": "1" } },
  anthropicQuota: { status: 400, message: "Your credit balance is too low to access the Anthropic API." },
  openaiQuota: { status: 429, fields: { type: "usage_limit_reached" } },
  googleQuota: {
    status: 429,
    fields: {
      details: [
        { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId: "RequestsPerDay" }] },
      ],
    },
  },
};
const quotas = { claude: errors.anthropicQuota, anthropic: errors.anthropicQuota, gemini: errors.googleQuota };

function scriptFor(behaviour) {
  switch (behaviour.kind) {
    case "reply":
      return () => ({ reply: behaviour.output });
    case "call-tool":
      return ({ results: [answer] }) => (answer ? { reply: { answer } } : use(behaviour.name, behaviour.input));
    case "edit-file":
      return inOrder({ write: { path: behaviour.path, text: behaviour.text } }, { reply: behaviour.output });
    case "hang":
      return inOrder(use(behaviour.afterTool), { hang: true });
    case "spend":
      // Offered nothing but the reply, this model still does not give one.
      // Near its budget, each step of Gemini CLI takes a second.
      return ({ tools, client }) => ({
        ...(tools.some((name) => name.endsWith(behaviour.tool)) ? use(behaviour.tool) : { text: " " }),
        usage: { input: client === "gemini" ? 6000 : 2000 },
      });
    case "fail":
      return ({ client }) => ({
        error: errors[behaviour.as] ?? quotas[client] ?? errors.openaiQuota,
      });
  }
}

for (const [client, service, options] of [
  ["claude", "claude", { env: { CLAUDE_CODE_MAX_RETRIES: "0" } }],
  ["codex", "codex", { price }],
  ["gemini", "gemini", { price }],
  ["opencode", "opencode", { price }],
  ["anthropic", "sandbox", { price }],
  ["openaiCompatible", "sandbox", {}],
]) {
  describeWith(service)(client, () => {
    async function create(behaviour) {
      const { agent, home } = await scene(scriptFor(behaviour));
      write(home, { ".gemini/settings.json": JSON.stringify({ general: { maxAttempts: 1 } }) });
      return agent(client, options);
    }
    for (const { name, run } of agentConformance(create, { sandbox })) it(name, run);
  });
}

const PROGRAM = `
  const { kind, ...told } = JSON.parse(process.argv[1]);
  async function use(name, input) {
    const response = await fetch(process.env.ESPALIER_MCP_URL, {
      method: "POST",
      headers: {
        authorization: "Bearer " + process.env.ESPALIER_MCP_TOKEN,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
    });
    return response.text();
  }
  if (kind === "fail") process.exit(told.as === "transient" ? 75 : 77);
  if (kind === "edit-file") require("fs").writeFileSync(told.path, told.text);
  if (kind === "hang") use(told.afterTool, {}).then(() => setInterval(() => {}, 1000));
  if (kind === "call-tool") use(told.name, told.input).then((answer) => console.log(JSON.stringify({ answer })));
  if (told.output) console.log(JSON.stringify(told.output));`;

describeWith("sandbox")("commandAgent", () => {
  async function create(behaviour) {
    await scene();
    return commandAgent({ command: "node", args: ["-e", PROGRAM, JSON.stringify(behaviour)] });
  }
  // A command reports no usage, and has no exit code for a quota.
  for (const { name, run } of agentConformance(create, { sandbox, omit: ["spend", "fail-quota"] })) it(name, run);
});
