// Agents for a Solve. In plan.json, `edits` has the files of each worker, and under `revision` those that follow feedback.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { complete } from "../../../test-support/replies.mjs";

const inScript = (name) => join(process.env.SCRIPT_DIR, name);

async function generate({ task, prompt, workspace, onProgress, signal }) {
  const { edits, findings } = JSON.parse(readFileSync(inScript("plan.json"), "utf8"));
  const meta = task.meta.trellis;
  const usage = { inputTokens: 1000, outputTokens: 200, usd: 0.05 };
  if (meta.work === "review")
    return { output: complete(meta, { summary: "It does what was asked.", findings }), usage };
  const isRevision = prompt.includes("Feedback on an earlier result");
  onProgress("reading cart.js");
  while (isRevision && !existsSync(inScript("revision"))) await sleep(50, undefined, { signal });
  for (const [path, text] of Object.entries(edits[isRevision ? "revision" : meta.node])) {
    const file = join(await workspace(), path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  return { output: complete(meta, { summary: `The total now counts every item, says ${meta.node}.` }), usage };
}

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate }]));
