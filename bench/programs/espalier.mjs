// The product as a library, with its defaults. With DATABASE_URL set, its journal is in Postgres.

import { defineWorkflow, runWorkflow, Trellis } from "@espalier/trellis-runtime";
import { complete, delegate, node, parallel, sequence } from "../../test-support/replies.mjs";
import { chain, fanout } from "./shapes.mjs";
import { concurrency, perform, programsFor, task } from "./work.mjs";

async function run(tree, options) {
  const url = process.env.DATABASE_URL;
  const journal = url && (await (await import("@espalier/trellis-runtime/postgres")).openPostgresJournal({ url }));
  const workflow = defineWorkflow({ name: "bench" }, () => tree);
  const result = await runWorkflow(workflow, { maxConcurrency: concurrency, journal, ...options });
  await journal?.close();
  if (result.status !== "succeeded") throw new Error(`The run ${result.status}: ${result.error?.message}`);
  return result.output;
}

async function trellis(size) {
  const workers = (numbers) => parallel(...numbers.map((number) => node(`worker-${number}`, "luna", "research")));
  const programs = programsFor(size).map((groups) => delegate(sequence(...groups.map(workers))));
  const author = {
    id: "author",
    generate: async ({ task: { meta } }) => ({ output: programs.shift() ?? complete(meta.trellis) }),
  };
  const worker = {
    id: "worker",
    generate: async ({ task: { meta } }) => ({ output: complete(meta.trellis, { summary: task(1).text }) }),
  };
  let settled = 0;
  const onEvent = ({ type, output }) => {
    if (type === "task.finished" && output?.role === "luna" && output.status === "complete") settled++;
  };
  const agents = { sol: author, fable: author, terra: worker, luna: worker };
  const limits = { maxNodes: 256, maxFanout: 32, maxAuthorGenerations: 12 };
  await run(Trellis({ prompt: "Survey the field", agents, limits, maxConcurrency: concurrency }), { onEvent });
  return settled;
}

await perform({ fanout: (size) => run(fanout(size)), chain: (size) => run(chain(size)), trellis });
