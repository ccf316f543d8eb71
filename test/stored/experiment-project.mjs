// The project of the stored experiments. Their fingerprints rest on it, so it must not change.

const config = `import { appendFileSync, writeFileSync } from "node:fs";
const usage = (outputTokens) => ({ inputTokens: 100, outputTokens, usd: outputTokens / 1000 });
const done = (meta, more) => ({
  tag: "complete",
  summary: "Painted the fence.",
  acceptance: meta.acceptance.map((id) => ({ id, status: "passed", evidence: ["Seen"] })),
  ...more,
});
const paint = { tag: "agent", id: "paint", role: "luna", work: "execute", goal: "Paint the fence" };
async function generate({ task, prompt, workspace }) {
  appendFileSync(process.env.CALLS, task.runId + "\\n");
  const meta = task.meta.trellis;
  const cost = usage(10 * Number(task.runId.at(-1)) + (prompt.includes("<memory_context>") ? 5 : 0));
  if (!meta) return { output: { reason: "Neat.", score: 0.75 }, usage: cost };
  if (meta.phase === "worker") writeFileSync((await workspace()) + "/fence.txt", prompt.includes("green") ? "green" : "red");
  const root = { ...paint, acceptance: [{ id: "done", requirement: "It is painted" }] };
  const outcome = meta.phase === "initial" ? { tag: "subworkflow", rationale: "Delegate", root } : done(meta);
  return { output: { outcome }, usage: cost };
}
export const agent = { id: "painter", priced: true, generate };
export default { agents: { sol: agent, fable: agent, terra: agent, luna: agent }, sandbox: false };
`;

const experiment = (fields) => `import { commandScorer, judgeScorer } from "@espalier/evals";
import { agent } from "./espalier.config.mjs";
const judge = judgeScorer({ name: "neat", agent, rubric: "1 if it is neat." });
const cases = (...ids) => ids.map((id) => ({ id, prompt: "Paint the fence " + id }));
export default { trellis: { maxConcurrency: 1 }, repetitions: 1, maxConcurrency: 1, ${fields} };
`;

export const projectFiles = {
  ".gitignore": "hidden\n",
  "fence.txt": "bare\n",
  "hidden/colour.sh": "grep --quiet --line-regexp green fence.txt\n",
  "espalier.config.mjs": config,
  "finished.mjs": experiment(`name: "finished",
  arms: { baseline: {}, recall: { memory: { bank: "shop" } } },
  memories: ["Paint each fence green."],
  cases: cases("a", "b", "c"),
  scorers: [commandScorer({ name: "hidden tests", command: "sh colour.sh", hidden: "hidden" }), judge],`),
  "paused.mjs": experiment(`name: "paused",
  arms: { baseline: {}, learn: { memory: { bank: "shop", retain: "on-complete" } } },
  cases: cases("a", "b"),
  trialBudget: { usd: 0.5 },
  scorers: [commandScorer({ name: "painted", command: "grep red fence.txt" }), judge],`),
};
