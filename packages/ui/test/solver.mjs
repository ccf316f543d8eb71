// Agents for a Solve of the shop. Words in the request say how it goes.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { blocked, complete } from "../../../test-support/replies.mjs";
import { fixWithTest } from "../../../test-support/shop.mjs";

const usage = { inputTokens: 90_000, outputTokens: 4000, usd: 0.21 };

async function generate({ task, prompt, workspace }) {
  const meta = task.meta.trellis;
  if (prompt.includes("[block]")) return { output: blocked("Which currency do refunds use?"), usage };
  const edits = prompt.includes("[break]") ? { "cart.js": "exports.total = () => 1;\n" } : fixWithTest;
  for (const [path, text] of Object.entries(meta.work === "execute" ? edits : {})) {
    const file = join(await workspace(), path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  return { output: complete(meta), usage };
}

export const agents = { terra: { id: "scripted:terra", priced: true, generate } };
