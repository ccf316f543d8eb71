// The workflows of the stored Trellis runs. The runs' fingerprints rest on them, so they must not change.

import { Approval, defineWorkflow, Memory, Parallel, Task, Trellis } from "@espalier/trellis-runtime";

function stepsOf(runId, agents, budget = { usd: 0.5 }) {
  const sums = (more) => Trellis({ prompt: "Mend the sums", agents, checks: ["node --test"], ...more });
  const side = (id) => Trellis({ id, prompt: `Mend the ${id} side`, agents, checks: [`grep Right ${id}.txt`] });
  const gate = Approval({ id: "gate", children: "Go on?" });
  if (runId === "approval")
    return [sums(), gate, Task({ id: "notes", agent: agents.luna, edits: true, children: "Write the notes" })];
  if (runId === "merged")
    return [
      Parallel({ children: [side("left"), side("right")] }),
      gate,
      Task({ id: "ship", run: (scope) => [scope.output("left").status, scope.output("right").status] }),
    ];
  if (runId === "unproven") return sums({ limits: { maxAuthorGenerations: 2 } });
  if (runId === "budget") return sums({ budget });
  return sums();
}

export const workflowOf = (runId, agents, budget) =>
  defineWorkflow({ name: runId }, () =>
    Memory({ bank: "shop", primers: ["rules"], retain: "on-complete", children: stepsOf(runId, agents, budget) }),
  );
