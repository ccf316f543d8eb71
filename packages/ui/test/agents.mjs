// Agents for the built command. plan.json says what they do, and a node in its `hold` waits for a file of its name.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";

const inScript = (name) => join(process.env.SCRIPT_DIR, name);

const program = sequence(
  parallel(node("fix", "luna", "execute"), node("survey", "fable", "research")),
  node("review", "terra", "review", { inputs: ["fix"] }),
);

function reply(meta, prompt, plan) {
  if (meta.node === "survey" && meta.phase === "initial") return delegate(node("callers", "luna", "research"));
  if (meta.node !== "root") return complete(meta, plan.answers?.[meta.node]);
  if (plan.blockedUntil && !prompt.includes(plan.blockedUntil)) return blocked("Which currency?");
  if (plan.stumble && meta.phase === "initial") return delegate(node("never", "luna", "plan"));
  return prompt.includes("review: complete") ? complete(meta, plan.answers?.root) : delegate(program);
}

async function generate({ task, prompt, tools, workspace, onProgress, signal }) {
  const plan = JSON.parse(readFileSync(inScript("plan.json"), "utf8"));
  const meta = task.meta.trellis;
  if (plan.ask && meta.node === "root" && meta.phase === "initial")
    await tools.ask.execute({ question: plan.ask, fallback: "Keep it as it is" });
  onProgress(plan.progress ?? `working on ${meta.node}`);
  while (plan.hold?.includes(meta.node) && !existsSync(inScript(meta.node))) await sleep(50, undefined, { signal });
  if (meta.node === "fix") {
    const edits = plan.edits ?? { "sum.js": "module.exports = (a, b) => a + b;\n" };
    for (const [path, text] of Object.entries(edits)) writeFileSync(join(await workspace(), path), text);
  }
  return { output: reply(meta, prompt, plan), usage: { inputTokens: 1000, outputTokens: 200, usd: 0.05 } };
}

export const agents = Object.fromEntries(
  ["sol", "fable", "terra", "luna"].map((role) => [role, { id: `scripted:${role}`, generate }]),
);
