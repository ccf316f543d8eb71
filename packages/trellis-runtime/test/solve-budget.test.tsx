import { AgentError, defineWorkflow, resumeWorkflow, runWorkflow, Solve } from "@espalier/trellis-runtime";
import { expect, it } from "vitest";
import { fix, project, writeFiles } from "../../../test-support/project.js";
import { complete, delegate } from "../../../test-support/replies.mjs";
import { inspect } from "./harness.js";
import { work } from "./proof-harness.js";

const checks = ["grep -q 'a + b' sum.js"];
const nameOf = ({ node, phase, parent }) => {
  if (node === "root") return `planner ${phase}`;
  return node === "proof" ? `review of ${parent.split("/").at(-1)}` : node;
};

/** A call whose cap is below its price stops before it spends. The run is resumed with each next limit until it succeeds. */
async function solveWithin(measure, limits, { priceOf, edits, failedReviews, ...props }) {
  const repo = project();
  const paid = [];
  const stops = [];
  async function generate({ task, budget, workspace }) {
    const meta = task.meta.trellis;
    const price = priceOf(nameOf(meta));
    if (budget[measure] < price) {
      const usage = { inputTokens: 0, outputTokens: 0, usd: 0 };
      throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Over its cap.", usage });
    }
    paid.push(nameOf(meta));
    if (edits[meta.node]) writeFiles(await workspace(), edits[meta.node]);
    const verdict = failedReviews.includes(nameOf(meta)) && { verdict: "fail", findings: ["No"] };
    const output = meta.phase === "initial" ? delegate(work) : complete(meta, { ...verdict });
    return { output, usage: { inputTokens: price, outputTokens: 0, usd: price } };
  }
  const agents = { terra: { id: "terra", priced: true, generate } };
  const workflow = defineWorkflow({ name: "test" }, () => <Solve prompt="Add" {...{ agents, checks, ...props }} />);
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false, runId: "one" };
  for (const [turn, limit] of limits.entries()) {
    const budget = { [measure]: limit };
    const { status, output } = await (turn === 0 ? runWorkflow : resumeWorkflow)(workflow, { ...where, budget });
    if (status === "succeeded") {
      const commits = repo.git("log", "--format=%H", "main..espalier/one").trim();
      expect([output.proof.level, commits]).toEqual(["demonstrated", output.proof.commit]);
      return { paid, stops };
    }
    const { run, tasks } = await inspect(repo, "one");
    expect([output.status, run.error.code]).toEqual(["budget_exhausted", "budget_exhausted"]);
    const unpaid = tasks.filter(({ descriptor, status }) => descriptor.kind === "agent" && status === "failed");
    stops.push(unpaid.map(({ descriptor }) => nameOf(descriptor.meta.trellis)));
  }
  throw new Error(`It never succeeded. It paid ${paid}, and stopped at ${stops.join("; ")}.`);
}

it("money runs out at each step of the ladder, and each resume pays only for the next", async () => {
  const planned = ["planner initial", "fix", "planner continuation", "review of plan"];
  const steps = ["terra", "terra-again", "review of terra-again", ...planned];
  // A budget of one step's price pays for all before it, even with half of it held back.
  const priceOf = (name) => 4 ** steps.indexOf(name);
  const { paid, stops } = await solveWithin("usd", [0.5, ...steps.slice(1).map(priceOf), 10_000], {
    priceOf,
    edits: { terra: { "stray.txt": "" }, "terra-again": fix, fix },
    failedReviews: ["review of terra-again"],
  });
  expect([paid, stops.map(([first]) => first)]).toEqual([steps, steps]);
});

it("tokens run out at each rival and each of their reviews, and no finished call is paid twice", async () => {
  const steps = ["rival-1", "review of rival-1", "rival-2", "rival-3", "review of rival-2", "review of rival-3"];
  const priceOf = (name) => 1000 * 4 ** steps.indexOf(name);
  const { paid, stops } = await solveWithin("tokens", [500, ...steps.slice(1).map(priceOf), 1e7], {
    priceOf,
    rivals: 3,
    edits: { "rival-1": fix, "rival-2": { ...fix, "two.txt": "2\n" }, "rival-3": { ...fix, "three.txt": "1\n2\n3\n" } },
    failedReviews: ["review of rival-1", "review of rival-2"],
  });
  expect(paid).toEqual(steps);
  expect(new Set(stops.flat())).toEqual(new Set(steps));
});
