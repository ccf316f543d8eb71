// Scripted agents and tools. What one does depends on the seed, its task and what the runtime shows it, never on timing.

import { execFileSync } from "node:child_process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { AgentError, defineTool } from "@espalier/trellis-runtime";
import { z } from "zod";
import { seeded } from "../random.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../replies.mjs";
import { appendTo, randomEdit } from "./checks.js";
import { keyOf } from "./life.js";
import { drawing } from "./odds.js";

/** The cost of one request. A call makes one or two. */
export const request = { tokens: 100, usd: 0.125 };
/** What the bank knows at the start. A goal finds the first, and only the `recall` tool finds the second. */
export const known = ["Sums are kept in cents.", "Deploys need a frozen lockfile."];

export function toolsFor(life) {
  const tool = (name, kind) =>
    defineTool({
      name,
      description: name,
      input: z.object({ text: z.string() }),
      ...kind,
      async execute({ text }, { idempotencyKey }) {
        if (kind.sideEffect) life.caused({ name, text, key: idempotencyKey });
        await nextTurn();
        return text.length;
      },
    });
  return [tool("look", {}), tool("put", { sideEffect: true, idempotent: true }), tool("post", { sideEffect: true })];
}

function randomProgram(random, { git, proofs, happens, generation }) {
  let count = 0;
  const newId = () => `n${generation}-${count++}`;
  const worker = () => node(newId(), random.pick(["terra", "luna"]), git ? "execute" : "research");
  const rival = () => ({ ...worker(), id: `${newId()}-rival` });
  const author = () => node(newId(), random.pick(["sol", "fable"]), "plan");
  const reviewed = (work) => sequence(work, node(newId(), "terra", "review", { inputs: [work.id] }));
  const critical = { category: "data_integrity", invariant: "Sums add up", estimatedLines: 5 };
  if (proofs && happens("smallProgram")) return happens("reviewNode") ? reviewed(worker()) : worker();
  const step = () =>
    random.pick([
      worker,
      worker,
      worker,
      author,
      author,
      () => reviewed(worker()),
      () => reviewed(git ? node(newId(), "fable", "execute", { critical, paths: ["core"] }) : worker()),
    ])();
  return random.pick([
    step,
    () => sequence(step(), step()),
    () => parallel(step(), step()),
    () => parallel(rival(), step(), rival()),
  ])();
}

function authorReply({ task, prompt }, { random, happens, git, proofs, words }) {
  const meta = task.meta.trellis;
  const { fuel, generation, depth, limits } = meta;
  const mustMend = proofs && prompt.includes("The proof does not hold");
  const mayDelegate = fuel.remaining > 1 && generation < (mustMend ? 3 : 2) && depth < limits.maxAuthorDepth - 1;
  if (meta.phase !== "repair" && random.chance(0.1)) return "Let me think.";
  if (mayDelegate && random.chance(generation === 0 || mustMend ? 0.95 - 0.3 * depth : 0.2)) {
    const reply = delegate(randomProgram(random, { git, proofs, happens, generation }), `Notes of ${task.id}`);
    if (proofs && depth === 0 && happens("final")) reply.outcome.final = true;
    return reply;
  }
  if (!prompt.includes("Answer: ") && random.chance(0.25)) return blocked(`a password for ${task.id}`);
  return complete(meta, words);
}

/**
 * An agent that is told of an earlier attempt's edits takes them back, and makes its own. So the result differs if the
 * runtime carries edits without saying so, or says so without carrying them as one commit.
 */
async function cleanWorkspace({ prompt, workspace }) {
  const cwd = await workspace();
  if (prompt.includes("has left its edits in place"))
    execFileSync("git", ["reset", "-q", "--hard", "HEAD~1"], { cwd, env: { PATH: process.env.PATH } });
  return cwd;
}

async function workerReply(call, { random, happens, git, proofs, words }) {
  const { task } = call;
  const meta = task.meta.trellis;
  if (meta.correction) return complete(meta, words);
  if (git && meta.work === "execute") {
    const own = `${meta.key.replace(/\W+/g, "-")}.txt`;
    const paths = meta.node.endsWith("rival") ? ["shared.txt"] : [own, own, own, "shared.txt", "sums.test.js"];
    const path = meta.fuel ? `core/${own}` : random.pick(paths);
    const dir = await cleanWorkspace(call);
    words.summary += ` ${path} has ${appendTo(dir, path, task.id)} lines.`;
    if (proofs && !meta.fuel) randomEdit(dir, `${own.slice(0, -4)}-${task.iteration}`, happens);
    if (meta.strategy === "solve" && !meta.node.endsWith("-again") && happens("firstTryBreaks"))
      appendTo(dir, "broken.txt", "Broken");
  }
  const mishap = random.int(0, 19);
  if (mishap === 0) throw new Error("The agent fell over.");
  if (mishap === 1) return blocked();
  if (mishap === 2) return complete(meta, { ...words, status: "failed" });
  if (mishap < 5) return "All done!";
  const finding = meta.work === "review" &&
    happens("reviewNodeFails") && { verdict: "fail", findings: [`Fault in ${task.id}`] };
  return complete(meta, { ...words, ...finding });
}

async function reviewReply({ task, prompt, workspace }, { happens, world, words }) {
  const [reads, crashes, garbles, fails] = ["reviewReadsFiles", "reviewCrashes", "reviewGarbles", "reviewFails"].map(
    happens,
  );
  if (reads) await workspace();
  if (crashes && !world.mendedReviews.has(keyOf(task))) throw new Error("The reviewer fell over.");
  if (garbles && !prompt.includes("Garbled")) return "Garbled";
  return complete(task.meta.trellis, {
    ...words,
    ...(fails && { verdict: "fail", findings: [`Fault in ${task.id}`] }),
  });
}

async function plainReply(call, { random, happens, git, words }) {
  const { task, prompt } = call;
  const { habit } = task.meta;
  if (habit === "fails") throw new Error("The agent fell over.");
  // A correction finds the edits of the first attempt in place.
  if (habit === "garbles" && prompt.includes("Garbled")) return words;
  if (habit === "edits") randomEdit(await cleanWorkspace(call), `${task.id}-${task.iteration}`, happens);
  else if (git && random.chance(0.7))
    appendTo(await cleanWorkspace(call), `${task.id}.txt`, `Iteration ${task.iteration}`);
  return habit === "garbles" ? "Garbled" : words;
}

/** Uses some of its tools, and gives the lessons that it then claims. Some only repeat what memory has told it. */
async function useTools({ tools, task, prompt }, random) {
  const text = `${task.id} in round ${task.iteration}`;
  const lessons = [`Lesson of ${text}`];
  for (const name of ["look", "put", "post", "post"]) if (random.chance(0.5)) await tools[name]?.execute({ text });
  if (random.chance(0.2)) await tools.ask?.execute({ question: `May ${text} go on?`, fallback: "It does" });
  if (random.chance(0.2)) await tools.remember?.execute({ content: `Note of ${text}` });
  const shown = [prompt, random.chance(0.2) && (await tools.recall?.execute({ query: "frozen lockfile" }))].join();
  return [...lessons, ...known.filter((sentence) => shown.includes(sentence))];
}

export function castFor(scenario, life) {
  const { seed, git, proofs } = scenario;
  async function generate(call) {
    const { task, budget = {}, onUsage, onProgress } = call;
    life.called(task);
    const random = seeded(`${seed} ${task.id} ${task.iteration}`);
    const happens = drawing(random, scenario);
    const [blips, needsQuota] = [random.chance(0.08), random.chance(0.03)];
    if (needsQuota && !life.world.quotaIsBack) throw new AgentError({ kind: "quota", message: "Out of quota." });
    if (blips && !life.hasSetback(task)) throw new AgentError({ kind: "transient", message: "Busy.", retryAfterMs: 0 });

    const usage = { inputTokens: 0, outputTokens: 0, usd: 0 };
    const meta = task.meta.trellis;
    // Such a review needs more than a tight budget has, however much of that was held back for it.
    if (meta?.phase === "review" && happens("reviewIsCostly") && (budget.tokens < 5000 || budget.usd < 5))
      throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "The diff is over its cap.", usage });
    for (let left = random.pick([1, 1, 2]); left > 0; left--) {
      if (usage.inputTokens + request.tokens > budget.tokens || usage.usd + request.usd > budget.usd)
        throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Over its cap.", usage });
      life.paid();
      usage.inputTokens += request.tokens;
      usage.usd += request.usd;
      onUsage({ ...usage });
      await nextTurn();
    }
    if (random.chance(0.1)) onProgress("Working");
    const words = { summary: `Did ${task.id} in round ${task.iteration}.`, lessons: await useTools(call, random) };
    const replyOf = meta ? ({ worker: workerReply, review: reviewReply }[meta.phase] ?? authorReply) : plainReply;
    const reply = await replyOf(call, { random, happens, git, proofs, words, world: life.world });
    return { [typeof reply === "string" ? "text" : "output"]: reply, usage };
  }
  const enforcement = () => ({ by: "its script", enforced: ["budget", "writes"], advisory: [] });
  const agent = (id) => ({ id, priced: true, enforcement, generate });
  const broken = {
    ...agent("broken"),
    async generate({ task }) {
      life.called(task);
      throw new AgentError({ kind: "fatal", code: "refused", message: "Not this." });
    },
  };
  return { ...Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, agent(id)])), broken };
}
