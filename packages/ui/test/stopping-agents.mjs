// Agents that stop a run in the way that its id names. A fork has another id, and so meets none of that.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { blocked, complete, delegate, node, parallel } from "../../../test-support/replies.mjs";
import { AgentError } from "../../tool-context/dist/index.js";

export const need = "Which currency?";
export const quotaMs = 5 * 3_600_000;

const surveys = Array.from({ length: 30 }, (_, index) => node(`survey${index + 1}`, "luna", "research"));

async function rootReply({ task: { runId, meta }, prompt, tools }) {
  const isFirst = meta.trellis.phase === "initial";
  if (runId === "rejected") return delegate(node("never", "luna", "plan"));
  if (runId === "asks" && isFirst) await tools.ask.execute({ question: need, fallback: "Dollars" });
  if ((runId === "asks" || runId === "blocked") && !prompt.includes("In euros")) return blocked(need);
  if (isFirst)
    return delegate(
      runId === "crashed"
        ? parallel(parallel(...surveys.slice(0, 15)), parallel(...surveys.slice(15)))
        : node("fix", "luna", "execute"),
    );
  return complete(meta.trellis, { status: prompt.includes("survey17: runtime_failed") ? "failed" : "passed" });
}

/** `during` is awaited in each call, and can hold it or make it fail. */
export function agentsWith(during = () => {}) {
  async function generate(request) {
    const { runId, meta } = request.task;
    await during(request, meta.trellis.node);
    if (runId === "quota")
      throw new AgentError({ kind: "quota", message: "Usage limit reached", retryAfterMs: quotaMs });
    if (meta.trellis.work === "execute")
      writeFileSync(join(await request.workspace(), "sum.js"), "module.exports = (a, b) => a + b;\n");
    const output = meta.trellis.node === "root" ? await rootReply(request) : complete(meta.trellis);
    return { output, usage: { inputTokens: 1000, outputTokens: 200, usd: 0.3 } };
  }
  return Object.fromEntries(["sol", "fable", "terra", "luna"].map((role) => [role, { id: role, generate }]));
}
