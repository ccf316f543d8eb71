// Smithers' Trellis, on Bun, with scripted agents that give the shortest replies that it accepts.

import * as Effect from "effect/Effect";
import { createElement } from "react";
import { createSmithers, delegationV2Schemas, runWorkflow, Trellis } from "smithers-orchestrator";
import { concurrency, perform, programsFor, task } from "./work.mjs";

const goal = { objective: "Survey the field", context: [], constraints: [], nonGoals: [] };
const acceptance = [{ id: "done", requirement: "It is done", verification: "Look" }];

const node = (number) => ({
  tag: "agent",
  id: `worker-${number}`,
  role: "luna",
  work: "research",
  goal,
  prompt: { instructions: `Do worker-${number}`, contextRefs: [] },
  inputs: [],
  acceptance,
  outputContract: "work_product",
});

const delegate = (groups, index) => ({
  tag: "subworkflow",
  value: {
    schemaVersion: 1,
    registryVersion: "delegation-v2.registry-2",
    id: `program-${index}`,
    objective: goal,
    rationale: "Because",
    root: {
      tag: "sequence",
      id: "all",
      steps: groups.map((numbers) => ({ tag: "parallel", id: `from-${numbers[0]}`, branches: numbers.map(node) })),
    },
    outputs: [{ from: `worker-${groups.at(-1).at(-1)}`, contract: "work_product" }],
  },
});

const complete = (work, summary, details) => ({
  tag: "complete",
  value: {
    work,
    summary,
    acceptance: [{ criterionId: "done", status: "passed", evidenceIds: ["seen"], explanation: "Seen" }],
    evidence: [{ id: "seen", kind: "observation", summary: "Seen" }],
    artifacts: [],
    assumptions: [],
    openRisks: [],
    details: { conclusion: "Finished", ...details },
  },
});

const scripted = (id, reply) => ({
  id,
  supportsNativeStructuredOutput: true,
  generate: async () => ({ output: { protocolVersion: 2, ...reply() } }),
});

async function trellis(size) {
  const programs = programsFor(size).map(delegate);
  const author = scripted("author", () => ({
    outcome: programs.shift() ?? complete("synthesize", "Finished", { disagreements: [] }),
    state: { summary: "None", retainedFacts: [], openRisks: [] },
  }));
  const worker = scripted("worker", () => ({ outcome: complete("research", task(1).text, { findings: [] }) }));
  const { Workflow, smithers, outputs, db, tables } = createSmithers(delegationV2Schemas, { dbPath: "smithers.db" });
  const props = {
    prompt: goal.objective,
    acceptance,
    agents: { sol: author, fable: author, terra: worker, luna: worker },
    outputs,
    maxConcurrency: concurrency,
    limits: { maxNodesPerProgram: 256, maxFanout: 32, maxAuthorGenerations: 12 },
  };
  const workflow = smithers(() => createElement(Workflow, { name: "bench" }, createElement(Trellis, props)));
  const options = { input: {}, maxConcurrency: concurrency, logDir: null };
  const { status, error } = await Effect.runPromise(runWorkflow(workflow, options));
  if (status !== "finished") throw new Error(`The run is ${status}: ${JSON.stringify(error)}`);
  const outcomes = db.select().from(tables.dv2Outcome).all();
  return outcomes.filter((outcome) => outcome.role === "luna" && outcome.status === "complete").length;
}

await perform({ trellis });
process.exit();
