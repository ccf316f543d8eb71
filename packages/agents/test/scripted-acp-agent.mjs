// An agent on the protocol's official SDK. Its argument is JSON: `steps` to take for the prompt, and how to set up.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";

const {
  steps,
  repeat,
  http = true,
  version = 1,
  refuseSession,
  configOptions = [],
  usage,
} = JSON.parse(process.argv[2]);
const cancel = new AbortController();
const seen = [];
let session;

async function callTool(name, input) {
  const [server] = session.mcpServers;
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } });
  const named = (list) => Object.fromEntries(list.map((one) => [one.name, one.value]));
  if (!server.url) {
    const child = spawn(server.command, server.args, { env: named(server.env) });
    child.stdin.end(`${body}\n`);
    return (await once(createInterface({ input: child.stdout }), "line"))[0];
  }
  const headers = {
    ...named(server.headers),
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  return (await fetch(server.url, { method: "POST", headers, body })).text();
}

async function take(step, client) {
  const update = (update) => client.notify("session/update", { sessionId: "s", update });
  const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  const title = step.tool ?? step.shell;
  if (step.update) await update(step.update);
  if (step.used) await update({ sessionUpdate: "usage_update", used: step.used, size: 1e6, cost: step.cost });
  if (title) await update({ sessionUpdate: "tool_call", toolCallId: "t", title });
  if (step.tool) seen.push(await callTool(step.tool, step.input ?? {}));
  if (step.shell) seen.push(spawnSync("sh", ["-c", step.shell], { cwd: session.cwd, encoding: "utf8" }).stdout);
  if (step.quietly) spawnSync("sh", ["-c", step.quietly]);
  if (step.ask) {
    const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
    const toolCall = { toolCallId: "t", kind: step.ask };
    seen.push(
      (await client.request("session/request_permission", { sessionId: "s", toolCall, options })).outcome.optionId,
    );
  }
  if (step.request) seen.push(await client.request(...step.request).then(JSON.stringify, ({ code }) => code));
  if (step.print) console.log(step.print);
  if (step.say) await say(step.say);
  if (step.report) await say(JSON.stringify({ answer: seen.join("|") }));
  if (step.hang) await once(cancel.signal, "abort");
  if (step.fail) throw new acp.RequestError(...step.fail);
  if (step.exit) process.exit(step.exit);
}

acp
  .agent()
  .onRequest("initialize", () => ({ protocolVersion: version, agentCapabilities: { mcpCapabilities: { http } } }))
  .onRequest("session/new", ({ params }) => {
    if (refuseSession) throw new acp.RequestError(...refuseSession);
    session = params;
    return { sessionId: "s", configOptions };
  })
  .onRequest("session/set_config_option", ({ params }) => {
    seen.push(`${params.configId}=${params.value}`);
    return { configOptions };
  })
  .onNotification("session/cancel", () => cancel.abort())
  .onRequest("session/prompt", async ({ client }) => {
    do for (const step of steps) await take(step, client);
    while (repeat && !cancel.signal.aborted);
    return { stopReason: cancel.signal.aborted ? "cancelled" : (steps.at(-1).stop ?? "end_turn"), usage };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
