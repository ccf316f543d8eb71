// Agents whose work is spelt out in the request, so that each request of a queue can go its own way. A line such as
// `write a.txt: one` makes that edit, and the last one for a file counts. The other words are tested for below.

import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentError } from "../../packages/tool-context/dist/index.js";
import { blocked, complete, delegate, node } from "../replies.mjs";

const folder = process.env.SCRIPT_DIR;
const price = 0.05;
const usage = (usd) => ({ inputTokens: usd && 1000, outputTokens: usd && 200, usd });

function answer({ prompt, task }) {
  const meta = task.meta.trellis;
  if (meta.work === "review") return complete(meta);
  if (prompt.includes("ASK") && meta.node !== "fix" && !prompt.includes("Use blue"))
    return blocked("Which colour, @stranger? Fixes #1");
  if (meta.phase === "worker") return complete(meta, { summary: "Done, @stranger. Closes #1" });
  const planned = existsSync(join(folder, `planned-${task.runId}`)) || prompt.includes("HOPELESS");
  writeFileSync(join(folder, `planned-${task.runId}`), "");
  return planned ? complete(meta) : delegate(node("fix", "luna", "execute"));
}

async function generate(request) {
  const { task, budget, signal } = request;
  // Memory may recall other requests, whose words are no orders.
  const prompt = request.prompt.replace(/<memory_context>.*?<\/memory_context>/s, "");
  const log = (event) => {
    const tokens = Object.keys(process.env).filter((name) => /^(GH|GITHUB|GITEA)_.*TOKEN$/.test(name));
    const entry = { event, runId: task.runId, id: task.id, at: Date.now(), tokens, prompt: request.prompt };
    appendFileSync(join(folder, "calls.jsonl"), `${JSON.stringify(entry)}\n`);
  };
  if (budget?.usd < price)
    throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Too little", usage: usage(0) });
  log("began");
  if (prompt.includes("CRASH")) process.kill(process.pid, "SIGKILL");
  if (prompt.includes("STRAY")) setImmediate(() => Promise.reject(new Error("Outside any task")));
  if (prompt.includes("QUOTA") && !existsSync(join(folder, "quota-met"))) {
    writeFileSync(join(folder, "quota-met"), "");
    throw new AgentError({ kind: "quota", message: "Used up", retryAfterMs: 3000, usage: usage(0) });
  }
  request.onUsage(usage(0));
  while (prompt.includes("HOLD") && !existsSync(join(folder, "release"))) await sleep(50, undefined, { signal });
  const output = answer({ prompt, task });
  if (task.meta.trellis.phase === "worker" && output.outcome.tag === "complete") {
    const edits = [
      ...prompt.matchAll(/\bwrite ([\w./-]+): (\w+)/g),
      ...(prompt.includes("HOPELESS") ? [["", "BROKEN", "x"]] : []),
    ];
    for (const [, path, text] of edits) {
      const file = join(await request.workspace(), path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, `${text}\n`);
    }
  }
  log("ended");
  return { output, usage: usage(price) };
}

export const agents = Object.fromEntries(
  ["sol", "fable", "terra", "luna"].map((id) => [id, { id, priced: true, generate }]),
);
