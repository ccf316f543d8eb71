// The workflow of the stored runs. Their fingerprints rest on it, so it must not change: add another beside it.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  AgentError,
  Approval,
  defineTool,
  defineWorkflow,
  Loop,
  Memory,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { z } from "zod";
import { complete, delegate, node, parallel, sequence } from "../../test-support/replies.mjs";

/** Gives the workflow, and the lists in which its agents note their calls and its tool its effects. */
export function storedWorkflow() {
  const [calls, effects] = [[], []];
  const post = defineTool({
    name: "post",
    description: "Posts a message.",
    input: z.object({ text: z.string() }),
    sideEffect: true,
    execute: ({ text }) => effects.push(text),
  });

  async function plain({ task, prompt, tools, onProgress }) {
    if (task.id === "cached") return "Four";
    if (task.attempt === 1) throw new AgentError({ kind: "transient", message: "Busy.", retryAfterMs: 0 });
    onProgress("Reading");
    await tools.post.execute({ text: "Starting" });
    await tools.recall.execute({ query: "lockfile" });
    await tools.remember.execute({ content: `A note of the run ${task.runId}.` });
    return prompt.includes("Garbled") ? { summary: "Sums are in sum.txt. 合計 ✓" } : "Garbled";
  }

  async function trellis({ task, tools, workspace }) {
    const meta = task.meta.trellis;
    if (meta.phase === "initial" && meta.depth === 0) {
      await tools.ask.execute({ question: "In cents?", fallback: "Yes" });
      const edits = parallel(node("sum", "luna", "execute"), node("docs", "fable", "plan"));
      return delegate(sequence(edits, node("review", "terra", "review", { inputs: ["sum"] })));
    }
    if (meta.phase === "initial") return delegate(node("notes", "luna", "execute"));
    if (meta.work === "execute") writeFileSync(join(await workspace(), `${meta.node}.txt`), "Right\n");
    return complete(meta, { lessons: [`A lesson of ${meta.node} in the run ${task.runId}.`] });
  }

  async function generate(request) {
    calls.push(request.task.id);
    const usage = { inputTokens: 100, cachedInputTokens: 20, outputTokens: 10, usd: 0.25 };
    request.onUsage(usage);
    const reply = await (request.task.meta.trellis ? trellis : plain)(request);
    return { [typeof reply === "string" ? "text" : "output"]: reply, usage };
  }
  const enforcement = () => ({ by: "its script", enforced: ["budget", "writes"], advisory: [] });
  const agents = Object.fromEntries(
    ["sol", "fable", "terra", "luna"].map((id) => [id, { id, priced: true, enforcement, generate }]),
  );

  const steps = [
    Task({ id: "cached", agent: agents.luna, cache: true, memory: false, children: "Count the files" }),
    Task({
      id: "scope",
      agent: agents.terra,
      tools: [post],
      output: z.object({ summary: z.string() }),
      children: "Where are the sums?",
    }),
    Loop({ maxIterations: 2, children: Task({ id: "count", run: (scope) => scope.iteration }) }),
    Trellis({ prompt: "Mend the sums", agents, checks: ["grep Right sum.txt"] }),
    Approval({ id: "gate", children: "Ship it?" }),
    Task({ id: "ship", run: (scope) => [scope.output("scope").summary, scope.output("trellis").status] }),
  ];
  const policy = { bank: "shop", tags: ["team:a"], primers: ["rules", "absent"], retain: "on-complete", tools: true };
  return { workflow: defineWorkflow({ name: "stored" }, () => Memory({ ...policy, children: steps })), calls, effects };
}
