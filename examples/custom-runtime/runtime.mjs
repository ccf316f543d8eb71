// A whole Trellis runtime on the pure protocol. It keeps no journal, runs one agent at a time and edits `cwd` in place.

import { AgentError } from "@espalier/tool-context";
import {
  agentNodes,
  allocateFuel,
  authorPrompt,
  isNestedAuthor,
  limitsSchema,
  outcomeEntry,
  readReply,
  runtimeFailure,
  schemaFor,
  settle,
  workEdits,
  workerPrompt,
} from "@espalier/trellis-ir";

export function grow({ goal, agents, cwd, limits: given = {}, signal = new AbortController().signal }) {
  const limits = limitsSchema.parse(given);
  const agentIds = Object.fromEntries(Object.entries(agents).map(([role, agent]) => [role, [agent.id]]));

  async function ask(turn, prompt, edits, attempt = 1) {
    const { id, role } = turn.assignment;
    const task = { runId: "custom", id, iteration: 0, attempt, meta: {} };
    const request = { prompt, schema: schemaFor(turn), tools: {}, task, workspace: async () => cwd, signal, edits };
    try {
      return readReply(await agents[role].generate(request), turn);
    } catch (error) {
      if (AgentError.is(error) && error.kind === "transient" && attempt < 3)
        return ask(turn, prompt, edits, attempt + 1);
      throw error;
    }
  }

  async function work(assignment, inputs) {
    let reading = await ask({ assignment }, workerPrompt({ assignment, inputs }), workEdits(assignment.work));
    if (!reading.ok) reading = await ask({ assignment }, workerPrompt({ assignment, rejected: reading }), false);
    if (!reading.ok) return runtimeFailure("invalid_return", reading.diagnostics[0].message);
    return settle({ assignment, answer: reading.reply.outcome });
  }

  async function author(assignment, { inputs, fuel, depth }) {
    const outcomes = [];
    let [spent, notes] = [0, undefined];

    /** Gives whether every node below ended complete. */
    async function run(node, generation, allocations) {
      const record = ({ id, role, work }, settlement) =>
        outcomes.push({ node: id, generation, role, work, ...settlement });
      if (node.tag === "agent") {
        const inputs = (node.inputs ?? []).map((id) => ({ outcome: outcomes.findLast((done) => done.node === id) }));
        const nested =
          isNestedAuthor(node) && (await author(node, { inputs, fuel: allocations.get(node.id), depth: depth + 1 }));
        spent += nested ? nested.spent : 0;
        record(node, nested ? nested.settlement : await work(node, inputs));
        return outcomes.at(-1).status === "complete";
      }
      let completed = true;
      for (const child of node.steps ?? node.branches) {
        if (completed || node.tag === "parallel") completed = (await run(child, generation, allocations)) && completed;
        else
          for (const left of agentNodes(child)) record(left, { status: "skipped", summary: "An earlier step failed." });
      }
      return completed;
    }

    for (let generation = 0, rejected = null; spent < fuel; ) {
      const earlierIds = outcomes.map((outcome) => outcome.node);
      const rules = { limits, maxConcurrency: 1, depth, generation, remaining: fuel - ++spent, earlierIds, agentIds };
      const packet = [
        ...(notes ? [{ head: "Your notes", details: [notes] }] : []),
        ...outcomes.map((one) => outcomeEntry(one)),
      ];
      const reading = await ask(
        { assignment, rules },
        authorPrompt({ assignment, inputs, rules, packet, rejected }),
        false,
      );
      if (!reading.ok && rejected)
        return { settlement: runtimeFailure("invalid_subworkflow", reading.diagnostics[0].message), spent };
      rejected = reading.ok ? null : reading;
      if (rejected) continue;
      const { outcome: answer } = reading.reply;
      if (answer.tag !== "subworkflow") return { settlement: settle({ assignment, answer }), spent };
      notes = reading.reply.notes;
      await run(answer.root, generation++, allocateFuel(answer.root, rules));
    }
    return { settlement: runtimeFailure("fuel_exhausted", "No turn was left."), spent };
  }

  const acceptance = [{ id: "goal", requirement: "The goal is fully met." }];
  const root = { id: "root", role: "sol", work: "synthesize", goal, acceptance };
  return author(root, { inputs: [], fuel: limits.maxTotalAuthorTurns, depth: 0 });
}
