// Agents for the built command. They follow plan.json, which a test may change between runs, and log every call.

import { spawn } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";

const plan = JSON.parse(readFileSync(join(process.env.SCRIPT_DIR, "plan.json"), "utf8"));
const log = (entry) => appendFileSync(join(process.env.SCRIPT_DIR, "calls.jsonl"), `${JSON.stringify(entry)}\n`);

const edits = {
  fix: { "sum.js": "module.exports = (a, b) => a + b;\n" },
  docs: { "NOTES.md": "Sums add.\n" },
  ...plan.edits,
};
const fix = node("fix", "luna", "execute", { paths: plan.paths });
const work = plan.parallel ? parallel(fix, node("docs", "luna", "execute")) : fix;
const program = plan.review === false ? work : sequence(work, node("review", "terra", "review", { inputs: ["fix"] }));

/** Leaves a process in a session of its own, as a careless agent would, and goes on chattering. */
async function hang(request) {
  const { pid } = spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  log({ id: request.task.id, pid, worktree: plan.holdWorktree && (await request.workspace()) });
  for (;;) {
    request.onProgress("waiting");
    await sleep(100, undefined, { signal: request.signal });
  }
}

/** The proof's review fails only if its prompt shows it the text `plan.objection.to`. */
function answerOf({ node: name }, prompt) {
  const { to, finding } = plan.objection ?? {};
  return name === "proof" && to && prompt.includes(to)
    ? { verdict: "fail", findings: [finding] }
    : plan.answers?.[name];
}

async function generate(request) {
  const meta = request.task.meta.trellis;
  if (plan.hang === meta.node) await hang(request);
  log({ id: request.task.id });
  console.log("An agent's own chatter");
  await sleep(plan.delayMs ?? 0);
  for (const [path, text] of Object.entries(edits[meta.node] ?? {}))
    writeFileSync(join(await request.workspace(), path), text);
  if (meta.phase === "continuation" && plan.blockedUntil && !request.prompt.includes(plan.blockedUntil))
    return { output: blocked() };
  const output = meta.phase === "initial" ? delegate(program) : complete(meta, answerOf(meta, request.prompt));
  return { output, usage: { inputTokens: 1000, outputTokens: 200, usd: 0.05 } };
}

export const agents = Object.fromEntries(
  ["sol", "fable", "terra", "luna"].map((role) => [role, { id: plan.ids?.[role] ?? role, generate }]),
);
