// The project and the agents of the stored Trellis runs. The runs' fingerprints rest on them, so they must not change.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { blocked, complete, delegate, node } from "../../test-support/replies.mjs";

const sumTest = `const assert = require("node:assert");
const test = require("node:test");
const sum = require("./sum.js");
test("adds zero", () => assert.equal(sum(2, 0), 2));
test("adds", () => assert.equal(sum(2, 3), 5));
`;

export const projectFiles = {
  ".gitignore": "espalier.config.mjs\n",
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.js": sumTest,
  "left.txt": "Wrong\n",
  "right.txt": "Wrong\n",
  "experiment.mjs": `export default {
  name: "sums",
  trellis: { maxConcurrency: 1, checks: ["grep Right left.txt"] },
  arms: { baseline: {}, brief: { instructions: "Be brief." } },
  cases: [{ id: "left", prompt: "Mend the left side" }],
  repetitions: 2,
  maxConcurrency: 1,
};
`,
};

const fix = { "sum.js": "module.exports = (a, b) => a + b;\n" };

/** What each worker writes, by the id of its node or task. */
const edits = {
  fix,
  wrong: { "sum.js": "module.exports = (a, b) => a * b;\n" },
  tested: { ...fix, "sum.test.js": `${sumTest}test("adds a negative", () => assert.equal(sum(2, -3), -1));\n` },
  left: { "left.txt": "Right\n" },
  right: { "right.txt": "Right\n" },
  notes: { "notes.md": "Sums add now.\n" },
};

/** The node that the root delegates in each generation. In any other generation it says `complete`. */
function planOf({ runId, id }) {
  if (runId === "merged") return [id.split(/[:/]/)[0]];
  if (runId.startsWith("half")) return ["left"];
  if (runId === "refused") return ["wrong", undefined, "fix"];
  if (runId === "original-tests") return ["tested"];
  return ["unproven", "blocked", "budget"].includes(runId) ? ["wrong"] : ["fix"];
}

async function replyTo({ task, workspace }) {
  const meta = task.meta.trellis;
  if (meta?.phase === "review") return complete(meta);
  if (!meta || meta.phase === "worker") {
    const dir = await workspace();
    for (const [path, text] of Object.entries(edits[meta?.node ?? task.id])) writeFileSync(join(dir, path), text);
    return meta ? complete(meta) : "Written";
  }
  const next = planOf(task)[meta.generation];
  if (next) return delegate(node(next, "luna", "execute"));
  if (task.runId === "blocked") return blocked();
  return complete(meta, { lessons: [`A lesson of the run ${task.runId}.`] });
}

/** `onCall` is told of each call before it is answered. */
export function storedAgents(onCall) {
  async function generate(request) {
    const { runId, id, meta } = request.task;
    await onCall({ runId, id, phase: meta.trellis?.phase });
    const usage = { inputTokens: 100, outputTokens: 10, usd: 0.25 };
    request.onUsage(usage);
    const reply = await replyTo(request);
    return { [typeof reply === "string" ? "text" : "output"]: reply, usage };
  }
  const enforcement = () => ({ by: "its script", enforced: ["budget", "writes"], advisory: [] });
  return Object.fromEntries(
    ["sol", "fable", "terra", "luna"].map((id) => [id, { id, priced: true, enforcement, generate }]),
  );
}

/** A config for the command. It notes each call in `log`, and sends itself `signal` in the worker of the run `stopIn`. */
export const configText = ({ log, stopIn = "", signal = "" }) => `import { appendFileSync } from "node:fs";
import { storedAgents } from ${JSON.stringify(import.meta.url)};
async function onCall(call) {
  appendFileSync(${JSON.stringify(log)}, JSON.stringify(call) + "\\n");
  if (call.runId !== "${stopIn}" || call.phase !== "worker") return;
  process.kill(process.pid, "${signal}");
  await new Promise(() => {});
}
export default { agents: storedAgents(onCall), sandbox: false };
`;
