// Agents for workers. Two writers each append a line, so that work which is merged twice shows in the files.

import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { blocked, complete, delegate, node, parallel, sequence } from "../replies.mjs";

const folder = process.env.SCRIPT_DIR;
const log = (entry) => appendFileSync(join(folder, "calls.jsonl"), `${JSON.stringify(entry)}\n`);
const writers = parallel(node("fix", "luna", "execute"), node("docs", "luna", "execute"));
const program = sequence(writers, node("review", "terra", "review", { inputs: ["fix"] }));

async function work({ task, prompt, signal, workspace }) {
  const meta = task.meta.trellis;
  await sleep(Number(process.env.CALL_MS ?? 0), undefined, { signal });
  // A test holds a node's calls for as long as it keeps this file.
  while (existsSync(join(folder, `hold-${meta.node}`))) await sleep(50, undefined, { signal });
  // An attempt that was cut short may have written the line already.
  if (meta.work === "execute" && !prompt.includes("has left its edits in place"))
    appendFileSync(join(await workspace(), `${meta.node}.txt`), `${task.runId}\n`);
  if (meta.node === "fix") writeFileSync(join(await workspace(), "sum.js"), "module.exports = (a, b) => a + b;\n");
  if (meta.phase === "initial") return delegate(program);
  return meta.node === "root" && prompt.includes("Ask me") && !prompt.includes("Go ahead") ? blocked() : complete(meta);
}

async function generate(request) {
  const { runId, id, attempt, meta } = request.task;
  const call = { runId, id, attempt, node: meta.trellis.node, pid: process.pid, worker: process.ppid };
  log({ ...call, step: "start" });
  const usage = { inputTokens: 1000, outputTokens: 200, usd: 0.05 };
  request.onUsage(usage);
  try {
    return { output: await work(request), usage };
  } finally {
    log({ ...call, step: "end" });
  }
}

export const agents = Object.fromEntries(
  ["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate, priced: true }]),
);
